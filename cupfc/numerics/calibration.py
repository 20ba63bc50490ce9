"""The null distribution of a likelihood ratio from an averaged likelihood.

Each ratio is, to second order, a sum of q quadratic forms eᵀMe in errors whose variances are the
diagonal of H. A scaled χ² with the same mean and variance needs only t₁ = tr(MH) and
t₂ = tr(MHMH). For a projection and H = I it is the classical χ².
"""

from dataclasses import dataclass

import numpy as np
import scipy

from cupfc.numerics.quadratic import ChiSquared


@dataclass(frozen=True)
class Test:
    """A likelihood ratio with its calibrated degrees of freedom and p-value."""

    lr: float
    lr_df: float
    pvalue: float
    statistic: float = np.nan  # the ratio, rescaled to be χ² on `lr_df`

    @property
    def rescaled(self) -> ChiSquared:
        return ChiSquared(self.statistic, self.lr_df, self.pvalue)


NOTHING_TO_TEST = Test(0.0, 0.0, np.nan)


def scaled_chi2(lr: float, q: float, t1: float, t2: float, correction: float) -> Test:
    """Refer ``correction * lr`` to the scaled χ² of q quadratic forms with these traces."""
    if not (q > 0 and t1 > 0 and t2 > 0):
        return Test(lr, 0.0, np.nan)
    df = q * t1 * t1 / t2
    statistic = float(max(correction, 0.0) * lr * t1 / t2)
    return Test(lr, df, float(scipy.special.chdtrc(df, statistic)), statistic)


def as_ratio_test(lr: float, found: ChiSquared) -> Test:
    """A likelihood ratio, with the test of its quadratic form."""
    return Test(lr, float(np.nan_to_num(found.df)), found.pvalue, found.statistic)


def critical_z(alpha: float) -> float:
    """The standard errors on each side of a normal interval of level 1 - alpha."""
    return float(-scipy.special.ndtri(alpha / 2))

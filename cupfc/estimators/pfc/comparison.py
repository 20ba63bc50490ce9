"""Compare the error structures, on residuals about a flexible mean curve.

Δ̂ would not do: it keeps some signal, and so looks unstructured whatever the errors are.
"""

from functools import reduce

import numpy as np
import scipy

from cupfc.errors import DataError
from cupfc.estimators.pfc.likelihood import Criteria, Likelihood
from cupfc.estimators.pfc.reduction import STRUCTURES
from cupfc.estimators.pfc.unstructured import Unstructured
from cupfc.numerics.arrays import Array
from cupfc.numerics.calibration import NOTHING_TO_TEST, Test, scaled_chi2
from cupfc.numerics.threads import blocks
from cupfc.smoothing.curve import mean_curve
from cupfc.smoothing.smoothers import Smoother


def compare(fit: Likelihood, robust: bool) -> dict[str, dict[str, float]]:
    """Compare the structures; the unstructured one only if the residuals can determine it."""
    curve = mean_curve(fit.sample.ties, fit.basis.ordered, on_values=True)
    explained = curve.fitted_root(fit.sample)
    log_dets = _log_dets(fit, explained[:, fit.moments.kept], curve.rank)
    pooled = np.exp(log_dets["isotropic"] / fit.p)
    cross, own = _kurtosis(fit, curve, explained, pooled) if robust else (1.0, 1.0)
    n, p = fit.size, fit.p
    m = n - 1 - curve.rank  # residual degrees of freedom
    sizes = {name: STRUCTURES[name](fit.moments).n_params for name in log_dets}

    def test(small: str, large: str) -> Test:
        # The ratio is a χ² for unequal variances plus a χ² for correlations. Each has its own
        # inflation under heavy tails, and its own exact mean under normal errors.
        dfs = np.array([(p - 1) * (small == "isotropic"), (sizes[large] - p)], dtype=float)
        if small == large or not dfs.any():
            return NOTHING_TO_TEST
        means = np.array([_equal_variance_mean(p, m), _correlation_mean(p, m) if dfs[1] else 0])
        scales = np.array([own, cross]) * means / np.maximum(dfs, 1)
        lr = n * max(log_dets[small] - log_dets[large], 0.0)
        t1, t2 = scales @ dfs, scales**2 @ dfs
        if dfs[1]:  # with p near m the ratio is more variable than a χ² of its mean
            t2 += cross**2 * (_correlation_variance(p, m) / 2 - means[1] ** 2 / dfs[1])
        return scaled_chi2(lr, 1.0, float(t1), float(t2), 1 / n)

    result = {}
    largest = list(log_dets)[-1]
    for name, log_det in log_dets.items():
        df = p * (1 + curve.rank) + sizes[name]
        criteria = Criteria.of(fit.llf_at(log_det), df, n)
        diagonal = test(name, "diagonal") if name == "isotropic" else NOTHING_TO_TEST
        result[name] = vars(criteria) | vars(test(name, largest))
        result[name]["pvalue_vs_diagonal"] = diagonal.pvalue
    return result


def _log_dets(fit: Likelihood, explained: Array, rank: int) -> dict[str, float]:
    moments = fit.moments
    variances = moments.variances - np.einsum("kp,kp->p", explained, explained)
    if (variances <= 1e-13 * moments.variances).any():
        raise DataError(
            "A predictor is an exact function of the response, so it has no error to compare. "
            "Leave it out."
        )
    result = {"isotropic": fit.p * np.log(variances.mean()), "diagonal": np.log(variances).sum()}
    if len(moments.rho) and fit.size - 1 - rank > fit.p:
        shares = np.linalg.svd(explained @ moments.eigenvectors, compute_uv=False) ** 2
        left = np.log1p(-shares.clip(0, 1 - 1e-15)).sum()
        result["unstructured"] = Unstructured(moments).null_log_det + left
    return result


def _kurtosis(
    fit: Likelihood, curve: Smoother, explained: Array, pooled: float
) -> tuple[float, float]:
    """How much heavy tails inflate the variance of correlations, and of contrasts in variance."""
    sample, runs, n, p = fit.sample, curve.runs, fit.sample.nobs, fit.p

    def powers(some: slice) -> Array:
        columns = fit.moments.kept[some]
        mean = runs.spread(curve.expand(explained[:, columns].T * np.sqrt(n)))
        squares = (sample.x[columns] - mean) ** 2
        # Each null has its own scale: one variance for each predictor, or one for them all.
        own = squares / (sample.weigh(squares).sum(axis=1, keepdims=True) / n)
        both = np.array([own, squares / pooled])
        return np.array([both.sum(axis=1), np.einsum("skn,skn->sn", both, both)])

    second, fourth = reduce(np.add, map(powers, blocks(slice(0, p), len(sample.y))))
    cross = sample.weigh(second**2 - fourth).sum(axis=1) / (n * p * max(p - 1, 1))
    contrast = (sample.weigh(fourth[1]).sum() / (n * p) - cross[1]) / 2
    return max(cross[0], 1.0), max(contrast, 1.0)


def _equal_variance_mean(p: int, m: float) -> float:
    """E[p log(mean s²) - Σ log s²] for p independent variances on m degrees of freedom."""
    return float(p * (scipy.special.digamma(m * p / 2) - np.log(p) - scipy.special.digamma(m / 2)))


def _correlation_mean(p: int, m: float) -> float:
    """E[-log|R|] for the correlation matrix of p independent normal errors."""
    return float(
        np.sum(scipy.special.digamma(m / 2) - scipy.special.digamma((m - np.arange(p)) / 2))
    )


def _correlation_variance(p: int, m: float) -> float:
    """Var[log|R|] for the same."""
    return float(
        np.sum(
            scipy.special.polygamma(1, (m - np.arange(p)) / 2) - scipy.special.polygamma(1, m / 2)
        )
    )

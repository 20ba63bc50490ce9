"""Whether one more direction is worth its coefficients.

The search tries many directions and keeps the best, so an idle one lowers the criterion by far more
than its coefficients' count, and no χ² applies. It has to beat a price that was set by simulation.
"""

import numpy as np

from cupfc.estimators.base import Worth
from cupfc.estimators.refined.link import Link
from cupfc.estimators.refined.rows import Batch
from cupfc.numerics.arrays import Array

_PRICE = 6.0  # a coefficient, with four targets; less finds weaker directions, and false ones
_TRIFLE = 0.01  # share of the earlier gains below which a direction is ignored, even if it is real
_SPARE_ROWS = 5  # beyond one for each coefficient, on which a gain must rest


def beside(found: Worth, last: Link) -> Worth:
    """With many rows, even patching the last smooth's own error would beat a fixed price."""
    explained = -2 * last.rows.total * float(np.log(last.spread).sum())
    return Worth(found.gain, max(found.price, _TRIFLE * explained))


def worth(link: Link, last: Link | None) -> Worth:
    """Compare a link with the one of a direction fewer, on the same rows."""
    rows, coefficients = link.rows, len(link.rows.x) - len(link.z) + 1
    price = _PRICE * (coefficients + 2) * ((1 + len(link.turn)) / 5) ** 0.75  # 2 for the link
    if last is None:
        before, criterion = _centred(rows), null_criterion(rows)
    else:
        before, criterion = last.turn.T @ last.fit.residuals, last.criterion
        price *= np.sqrt(_dispersion(last))
    if _support(link, before) < coefficients + _SPARE_ROWS:
        price *= rows.mean(rows.targets**4).max()  # a smooth can single out a rare class's few rows
    return Worth(float(criterion - link.criterion), float(price))


def null_criterion(rows: Batch) -> float:
    """That of a link with no direction."""
    return float((rows.total - 1) * np.linalg.slogdet(_scatter(rows, _centred(rows)))[1])


def _centred(rows: Batch) -> Array:
    return rows.targets - rows.mean(rows.targets)[:, None]


def _dispersion(link: Link) -> float:
    """How much larger the errors are where the smooth is steep, which inflates idle gains."""
    equations = link.equations(link.slopes, link.slopes)
    expected = link.rows.mean(np.trace(equations.stiffness)) + 1e-12
    return max(1.0, float(link.rows.mean((equations.pulls**2).sum(axis=0)) / expected))


def _support(link: Link, before: Array) -> float:
    """The effective number of observations on which the gain over (k, m) residuals rests."""
    rows, change = link.rows, before - link.turn.T @ link.fit.residuals
    parts = np.einsum("km,km->m", np.linalg.solve(_scatter(rows, before), change), before)
    return float((parts @ rows.weights) ** 2 / (parts**2 @ rows.weights + 1e-300))


def _scatter(rows: Batch, residuals: Array) -> Array:
    return residuals * rows.weights @ residuals.T + 1e-9 * np.eye(len(residuals))

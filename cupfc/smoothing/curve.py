"""A flexible mean curve in the response.

With the cumulative basis, Δ̂ keeps the signal that Σ_cu leaves, so it is not the covariance of
the errors. Residuals about this curve are.
"""

import numpy as np
import scipy

from cupfc.data.runs import Runs
from cupfc.numerics.arrays import Array
from cupfc.smoothing.levels import LevelMeans
from cupfc.smoothing.smoothers import Projection, Smoother


def mean_curve(ties: Runs, ordered: bool, *, on_values: bool = False) -> Smoother:
    """Project on splines with about 2n^⅓ quantile knots, or on level means if those are fewer.

    The splines are in the normal scores of the ranks, so a monotone map of y changes nothing.
    Ranks miss the gaps between extreme responses, which matters to a test under a very strong
    signal; `on_values` adds splines in y itself.
    """
    n = ties.nobs
    pieces = int(2 * n ** (1 / 3)) + 1
    size = max(1, min(pieces + 2, int(n) // (8 if on_values else 4)))
    if not ordered or len(ties) <= size + 1:
        return LevelMeans.on(ties)
    runs = ties.merged(ties.graded_cuts())
    scales = [scipy.special.ndtri(runs.ranks)]
    if on_values:
        scales.append(ties.average(ties.values, runs))
    functions = np.vstack([splines(scale, runs.ranks, size) for scale in scales])
    return Projection.on(runs, functions, np.arange(len(functions)))


def splines(points: Array, ranks: Array, size: int) -> Array:
    """(size, L) B-splines at increasing points, with knots at even ranks and no constant."""
    degree = min(3, size)
    knots = np.interp(np.linspace(0, 1, size - degree + 2), ranks, points)
    knots = np.pad(np.unique(knots), degree, mode="edge")
    return (
        scipy.interpolate.BSpline.design_matrix(points, knots, degree, extrapolate=True)
        .toarray()
        .T[1:]
    )

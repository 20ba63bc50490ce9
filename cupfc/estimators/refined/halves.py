"""The errors that refits to halves of the rows show.

Where columns are dummies or counts, a smooth on two or more scores can part their cells in many
ways, and spans far apart fit about equally well. The curvature at one of them cannot show that.
An estimate from half of the rows differs from the whole one about as much as that does from the
truth, and is free to land on another span.
"""

import numpy as np
import scipy

from cupfc.estimators.base import Reduction
from cupfc.numerics.arrays import Array
from cupfc.numerics.repetition import progress

_HALVES = (0, 2), (1, 3), (0, 1), (2, 3)  # of four folds; more would be steadier, at a refit each
_MOST_ROWS = 5_000  # that are halved; with more, the refits would take seconds


def half_sample_errors(fit: Reduction, d: int) -> Array:
    """(p, d) root mean square changes in the directions, or zeros if the rows are not halved."""
    sampling, rows, result = fit.source.sampling, fit.source.kept, np.zeros((fit.p, d))
    canonical = sampling.canonical(rows, fit.directions(d)[:, 0])
    if len(canonical.y) > _MOST_ROWS or (folds := sampling.folds(canonical, 4)).count < 4:
        return result
    whole = fit.coefficients(d)
    for first, second in progress(_HALVES, "halves"):
        half = folds.sample.reweighted(folds.held(first) + folds.held(second))
        if len(half.y) < fit.fewest_rows:
            return np.zeros((fit.p, d))
        found = fit.refit(half).directions(d)[fit.kept]
        overlap = (fit.root @ whole).T @ fit.root @ found
        order = scipy.optimize.linear_sum_assignment(-np.abs(overlap))[1]
        result += (found[:, order] * np.sign(overlap[:, order].diagonal()) - whole) ** 2
    return np.sqrt(result / len(_HALVES))

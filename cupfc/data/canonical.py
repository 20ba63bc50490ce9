"""A canonical form of the sample, so that resampling ignores how the rows were written down.

Identical rows merge into one weight, and ties in the response are ordered by their predictors.
A shuffled sample, or one with rows repeated in place of weights, then gives the same folds,
bootstrap draws and permutations.
"""

from dataclasses import replace

import numpy as np

from cupfc.data.sample import Sample
from cupfc.numerics.arrays import Array


def canonical(sample: Sample, leading: Array) -> Sample:
    """Order ties by their score on the (p,) `leading` direction, which does not depend on units."""
    if sample.ties.single_rows:
        return sample
    score, other = sample.scores(leading[:, None])[0], fingerprints(sample)
    order = np.lexsort((other, score.round(7), sample.y))
    same = (np.diff(sample.y) == 0) & (np.abs(np.diff(other[order])) < 1e-9)
    pairs = np.flatnonzero(same)
    same[pairs] = (sample.x[:, order[pairs]] == sample.x[:, order[pairs + 1]]).all(axis=0)
    first = np.flatnonzero(np.append(True, ~same))
    weights = np.add.reduceat(sample.frequencies[order], first)
    rows = order[first]
    x = sample.x.take(rows, axis=1)
    return replace(sample, x=x, y=sample.y[rows], weights=weights, order=sample.order[rows])


def fingerprints(sample: Sample) -> Array:
    """(n,) scores on an arbitrary mix of the columns, which part rows with other predictors."""
    spread = np.sqrt(sample.variances())
    mix = np.random.default_rng(0).normal(size=len(spread)) / np.where(spread > 0, spread, 1.0)
    return sample.scores(mix[:, None])[0]


def dealt(counts: Array, fold: int, folds: int) -> Array:
    """How many of each row's observations fall in a fold when they are dealt out in turn."""
    ends = (np.append(0, counts.cumsum()).astype(np.int64) + folds - 1 - fold) // folds
    return np.diff(ends).astype(float)


def thinned(sample: Sample, most: int) -> Sample:
    """At most `most` observations of a canonical sample, evenly spread over the responses."""
    step = int(np.ceil(sample.nobs / most))
    if step == 1:
        return sample
    return sample.reweighted(dealt(sample.frequencies, step // 2, step))

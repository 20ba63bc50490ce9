"""Functions of the response that stand for its whole distribution in a forward smooth.

Each set is orthonormal over the observations: every target has mean zero and variance one, and
any two are uncorrelated. Rows may come in any order.
"""

import numpy as np

from cupfc.numerics.arrays import Array

DEGREE = 4  # a lower one misses a mean that oscillates; a higher one adds mostly noise


def rank_polynomials(y: Array, weights: Array, degree: int = DEGREE) -> Array:
    """(k, n) polynomials in the mid-ranks of y, of degrees 1 to k, each rising at the top.

    They are the leading eigenvectors of the cumulative smoother. k is `degree`, or one less than
    the number of distinct responses if that is smaller.
    """
    level, shares = _levels(y, weights)
    ranks = shares.cumsum() - shares / 2 - 0.5
    basis = np.ones((min(degree + 1, len(shares)), len(shares)))
    for k in range(1, len(basis)):
        new = basis[k - 1] * ranks
        for _ in range(2):  # once leaves rounding error when one value holds nearly all the rows
            overlap = basis[:k] @ (new * shares)
            new -= overlap @ basis[:k]
            if (size := new**2 @ shares) > 1e-4 * overlap @ overlap:
                break
        np.multiply(new, size**-0.5, out=basis[k])
    return basis[1:].take(level, axis=1)


def class_indicators(y: Array, weights: Array) -> Array:
    """(classes - 1, n) contrasts of each class with those before it.

    Another order of the classes rotates them, so a sum of squares over all of them is unchanged.
    """
    level, shares = _levels(y, weights)
    return _successive_contrasts(shares).take(level, axis=1)


def _successive_contrasts(counts: Array) -> Array:
    """(L - 1, L) orthonormal contrasts of each level with those before it, given their counts."""
    own, before = counts[1:, None], counts.cumsum()[:-1, None]
    contrasts = np.eye(len(counts))[1:] / own - np.tri(len(counts) - 1, len(counts)) / before
    return contrasts / np.sqrt(1 / own + 1 / before)


def _levels(y: Array, weights: Array) -> tuple[Array, Array]:
    """The (n,) position of each response among the distinct ones, and their (L,) shares."""
    if (y[1:] > y[:-1]).all():
        return np.arange(len(y)), weights / weights.sum()
    level = np.unique(y, return_inverse=True)[1]
    counts = np.bincount(level, weights)
    return level, counts / counts.sum()

"""Guesses at the next direction. Each sees links that the others can miss."""

import numpy as np

from cupfc.estimators.refined.link import Link, Span
from cupfc.estimators.refined.rows import Batch
from cupfc.numerics.arrays import Array
from cupfc.numerics.downdating import leading
from cupfc.smoothing.kernels import Matern

_CENTRES = 100  # of the smooth on all columns; more see finer links, at a cubic cost
_ROWS = 5_000  # for that smooth; more steady it, and take memory
_SCALE = 1.5  # kernel lengths in the length of a typical row; less is nearer to a quadratic
ALIKE = 0.95  # cosine beyond which two guesses count as one, to save time
_LONG = 1.5  # times the mean square, beyond which rows shrink; more lets outliers steer the moments


def outer_gradients(rows: Batch) -> Array:
    """(p, p) outer product of the gradients of one rough smooth on all the columns.

    Unlike moments, a regression allows for columns that are nonlinear in one another.
    """
    some = slice(None, None, -(-len(rows.weights) // _ROWS))
    rows = Batch(rows.x[:, some].copy(), rows.targets[:, some].copy(), rows.weights[some])
    p, m = rows.x.shape
    scale = np.full((p, 1), _SCALE / np.sqrt(p))
    centres = rows.x[:, np.linspace(0, m - 1, min(m, _CENTRES)).astype(int)] * scale
    slopes = Link(rows, Span(np.eye(p), scale, Matern(centres, 2.5))).slopes
    return (slopes * rows.weights @ slopes.swapaxes(1, 2)).sum(axis=0)


def guesses(rows: Batch, last: Link | None, known: int, outer: Array) -> Array:
    """(s, p) directions outside the last link's span.

    They come from the first and second moments of what it leaves unexplained, from the first
    `known` coordinates, which are the first fit's directions, and from `outer_gradients`.
    """
    ones = np.ones((1, len(rows.weights)))
    if last is None:
        complement, left, factors = np.eye(len(rows.x)), rows, ones
    else:
        complement, factors = last.span.complement, np.vstack([ones, last.z])
        left = Batch(last.others, last.errors, rows.weights)
    first, second = _moments(left, factors)
    inverse = complement[: min(len(factors), known)]
    matrices = first, second, inverse.T @ inverse, complement.T @ outer @ complement
    counts = 1, min(2, len(second)), 1, 1
    found = np.hstack([leading(*each)[1] for each in zip(matrices, counts, strict=True)]).T
    repeated = np.tril(np.abs(found @ found.T) > ALIKE, -1).any(axis=1)
    return found[~repeated] @ complement.T


def spread_guesses(rows: Batch) -> Array:
    """(2, p) directions along which one target rises most, and bends most."""
    return np.hstack([leading(each, 1)[1] for each in _moments(rows, np.ones((1, 1)))]).T


def _moments(rows: Batch, factors: Array) -> tuple[Array, Array]:
    """(p, p) squares of the targets' sums with x times some (f, m) factors, and with xxᵀ."""
    lengths = np.einsum("pm,pm->m", rows.x, rows.x)
    x = rows.x / np.sqrt((lengths / (_LONG * rows.mean(lengths) + 1e-12)).clip(1))
    targets = rows.targets * rows.weights
    first = (targets[:, None] * factors).reshape(-1, len(lengths)) @ x.T
    seconds = np.array([x * target @ x.T for target in targets])
    return first.T @ first, (seconds @ seconds).sum(axis=0)

"""The leading eigenvectors of a diagonal matrix that has lost something in a few directions.

If the loss lies along the s columns of W, an eigenvector with value μ is (D - μ)⁻¹Wc for some c.
So the first d lie in a small space: the first d + s axes, and on the other axes (D - μ)⁻¹W for
each of their μ. Solving there gives better μ, and the digits that are right at least double.
Each round takes time in proportion to the order of the matrix, in place of its cube.
"""

from collections.abc import Callable

import numpy as np
import scipy

from cupfc.numerics.arrays import Array

Loss = Callable[[Array, Array], Array]

_SMALL = 60  # order up to which one dense solution is quicker
_TOLERANCE = 1e-9  # of the largest value; the error that remains is about its square
_MAX_ROUNDS = 20  # a guard; three or four are usual


def leading_after(diagonal: Array, along: Array, count: int, lose: Loss) -> tuple[Array, Array]:
    """(g, count) values and (g, r, count) vectors of ``lose(D, W)``, for each of (g, r, s) W.

    The (r,) D decreases. `lose` takes a stack of W, and must give the same result in any
    orthonormal coordinates that span one.
    """
    s = along.shape[2]
    if len(diagonal) <= max(_SMALL, 2 * (count + s) + 2 * (count + 1) * s) or not count:
        found = [leading(each, count) for each in lose(np.diag(diagonal), along)]
    else:
        found = [_by_rounds(diagonal, each, count, lose) for each in along]
    values, vectors = map(np.array, zip(*found, strict=True))
    return values, vectors


def less_square(matrix: Array, along: Array) -> Array:
    """The loss WWᵀ."""
    return matrix - along @ along.swapaxes(-1, -2)


def _by_rounds(diagonal: Array, along: Array, count: int, lose: Loss) -> tuple[Array, Array]:
    head = count + along.shape[1]
    values, tail, rest = diagonal[:count], diagonal[head:, None], along[head:]
    least = _TOLERANCE * diagonal[0] + np.finfo(float).tiny
    for _ in range(_MAX_ROUNDS):
        pulled = (rest * (least / (value - tail).clip(least)) for value in values)
        axes = np.linalg.qr(np.hstack([rest, *pulled]))[0]
        small = np.diag(diagonal[: head + axes.shape[1]])
        small[head:, head:] = axes.T @ (tail * axes)
        last = values
        values, vectors = leading(lose(small, np.vstack([along[:head], axes.T @ rest])), count)
        if np.abs(values - last).max() <= least:
            break
    return values, np.vstack([vectors[:head], axes @ vectors[head:]])


def leading(matrix: Array, count: int) -> tuple[Array, Array]:
    """The largest values of a symmetric matrix, and their vectors."""
    size = len(matrix)
    if not count:
        return np.empty(0), np.empty((size, 0))
    values, vectors, *_ = scipy.linalg.lapack.dsyevr(
        matrix, range="I", il=size - count + 1, iu=size
    )
    return values[count - 1 :: -1], vectors[:, ::-1]

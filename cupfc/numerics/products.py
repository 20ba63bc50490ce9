"""Symmetric rank updates over blocks of a long axis."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from cupfc.numerics.arrays import Array
from cupfc.numerics.threads import blocks, spans, sum_spans

LEAST_BLOCK = 512  # a rank update on a shorter block is bound by its square output
_THIN = 11  # rows up to which products with each are quicker than a rank update's edge cases


def product_spans(size: int, length: int) -> list[slice]:
    """Spans of a (size, length) array, each long enough to be worth a square sum of its own."""
    return spans(length, size, least=16 * size)


def product_blocks(size: int, span: slice) -> Iterator[slice]:
    """The blocks of one such span."""
    return blocks(span, size, max(LEAST_BLOCK, size))


def sum_products(task: Callable[[slice], Array], size: int, length: int) -> Array:
    """The sum of a task's square results over those blocks."""
    return sum_spans(task, product_spans(size, length), partial(product_blocks, size))


def square(part: Array) -> Array:
    """part @ part.T. Unlike @, dot releases the GIL even for a small result."""
    part = part if part.flags.forc else part.copy(order="K")
    if len(part) > _THIN or part.shape[1] < 4 * LEAST_BLOCK or not part.flags.c_contiguous:
        return part.dot(part.T)
    result = np.empty((len(part), len(part)))
    for k, row in enumerate(part):
        result[k, : k + 1] = result[: k + 1, k] = part[: k + 1].dot(row)
    return result


def cross(values: Array, x: Array) -> Array:
    """(..., p) sums of products of (..., n) values with (p, n) ones, with the GIL released."""
    if values.ndim == 1:
        return np.einsum("n,pn->p", values, x)
    return values.dot(x.T)


def row_sums(x: Array, weights: Array | None) -> Array:
    """(p,) weighted sums of (p, n) values."""
    return np.einsum("pn->p", x) if weights is None else cross(weights, x)


def sum_of_squares(block: Callable[[slice], Array], size: int, length: int) -> Array:
    """M @ M.T for a (size, length) matrix that is made a block at a time."""
    return sum_products(lambda some: square(block(some)), size, length)


def squared_lengths(values: Array) -> Array:
    """(n,) squared length of each column of (k, n) values."""
    return np.einsum("kn,kn->n", values, values)

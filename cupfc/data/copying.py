"""Copy a design into one array, in the order of the response, and centre it.

One of each variable's own values comes off before its mean does, so a constant becomes exactly zero
and a large offset costs no digits.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from cupfc.numerics.arrays import Array, Block
from cupfc.numerics.products import LEAST_BLOCK, row_sums
from cupfc.numerics.threads import blocks, map_items

_COLUMNS_EACH = 4  # for each thread beyond two; a thread's buffer is as large as a column


def sorted_copy(
    design: Sequence[Block], y: Array, order: Array, weights: Array | None
) -> tuple[Array, Array, Array]:
    """The (p, n) centred predictors in this order, their (p,) means, and the responses.

    The weights are in that order already.
    """
    n = len(order)
    x = np.empty((sum(block.width for block in design), n))
    mean = np.empty(len(x))
    copies: list[Callable[[], None]] = []
    uncentred: list[slice] = []

    def finish(own: slice) -> None:
        mean[own] += centre(x[own], weights)

    def copy_columns(values: Array, source: Array, own: slice) -> None:
        # Reading a column in order first brings it into cache for the reads out of order.
        part = np.subtract(values.T, mean[own, None], order="C", dtype=float)
        part.take(source, axis=1, out=x[own], mode="wrap")  # "raise" would buffer
        finish(own)

    def copy_rows(values: Array, source: Array, own: slice, rows: slice) -> None:
        whole = values.flags.c_contiguous  # or take would copy all the values first
        part = values.take(source[rows], axis=0) if whole else values[source[rows]]
        np.subtract(part.T, mean[own, None], out=x[own, rows])

    start, sources = 0, {id(None): order}
    for values, index in design:
        if index is not None and id(index) not in sources:
            sources[id(index)] = index.take(order).astype(np.intp, copy=False)
        width, source = values.shape[1], sources[id(index)]
        own = slice(start, start + width)
        mean[own] = values[source[n // 2]]
        is_contrast = 8 * len(values) <= n  # so small that its layout does not matter
        if width > 1 and values.strides[1] < values.strides[0] and not is_contrast:
            uncentred += blocks(own, n)
            each = blocks(slice(0, n), width, LEAST_BLOCK)
            copies += [partial(copy_rows, values, source, own, rows) for rows in each]
        else:
            for some in blocks(own, n):
                part = values[:, some.start - start : some.stop - start]
                copies.append(partial(copy_columns, part, source, some))
        start = own.stop

    # The responses come last, and so take the room of a buffer.
    tasks: list[Callable[[], Any]] = [*copies, partial(y.take, order, mode="wrap")]
    threads = max(2, len(x) // _COLUMNS_EACH)
    y = map_items(lambda task: task(), tasks, x.size, threads)[-1]
    map_items(finish, uncentred, x.size)
    return x, mean, y


def centre(x: Array, weights: Array | None) -> Array:
    """Centre each variable in place, and return the means."""
    mean = row_sums(x, weights) / (x.shape[1] if weights is None else weights.sum())
    x -= mean[:, None]
    return mean

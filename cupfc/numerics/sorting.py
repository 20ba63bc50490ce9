"""Sort numbers and keep their order, at the speed of a plain sort.

``np.sort`` is over three times as fast as ``np.argsort``. So each value becomes an integer key that
rises with it, whose last bits are replaced by its position, and the keys are sorted. The few values
that differed only in those bits are then put right.
"""

import numpy as np

from cupfc.numerics.arrays import Array, joined_ranges
from cupfc.numerics.threads import SHARED, map_blocks, parallel

_FEW = 2_000  # values below which making keys costs more than it saves
_MAGNITUDE = np.iinfo(np.int64).max  # every bit but the sign


def sort(values: Array) -> tuple[Array, Array]:
    """The order of (n,) finite numbers, and the numbers in that order."""
    n = len(values)
    if n < _FEW:
        order = values.argsort()
        return order, values.take(order)
    keys, position = np.empty(n, np.int64), (1 << n.bit_length()) - 1
    order, result = np.empty(n, np.intp), np.empty(n, values.dtype)

    def pack(some: slice) -> None:
        own = keys[some]
        with np.errstate(over="ignore"):  # less one of the values, a large offset takes no bits
            np.subtract(values[some], values[n // 2], out=own.view(float), dtype=float)
        own ^= (own >> 63) & _MAGNITUDE  # the bits of a negative float fall as it rises
        own &= ~position
        own |= np.arange(some.start, some.stop)

    def unpack(some: slice) -> None:
        keys[some].sort()
        np.bitwise_and(keys[some], position, out=order[some])
        values.take(order[some], out=result[some], mode="wrap")  # "raise" would buffer

    values = np.ascontiguousarray(values)
    map_blocks(pack, n, 4)
    halves = [slice(0, n)]
    if 4 * n >= SHARED:
        keys.partition(n // 2)
        halves = [slice(0, n // 2), slice(n // 2, n)]
    parallel(unpack, halves)

    if len(falls := np.flatnonzero(result[1:] < result[:-1])):
        alike = np.unique(keys[falls] | position)
        starts, stops = keys.searchsorted(alike - position), keys.searchsorted(alike, "right")
        places = joined_ranges(starts, stops - starts)
        moved = places[result[places].argsort()]
        order[places], result[places] = order[moved], result[moved]
    return order, result

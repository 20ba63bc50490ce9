"""Running sums at the speed of a matrix product."""

import numpy as np

from cupfc.numerics.arrays import Array

_GROUP = 16  # values; more take longer products, and fewer a longer serial sum
_WORTHWHILE = 2_500  # values from which the product saves more than its calls cost
_TRIANGLE = np.triu(np.ones((_GROUP, _GROUP)))
_ONES = np.ones(_GROUP)


def running_sum(values: Array, start: Array | float = 0.0) -> Array:
    """Running sums along the last axis: element 0 is `start`, and element k adds k values.

    ``np.cumsum`` waits for each addition before it begins the next. Here groups of 16 are
    summed by one product with a triangle of ones, each group seeded by the sum before it.
    """
    *lead, length = values.shape
    is_short = values.size < _WORTHWHILE or length < 4 * _GROUP
    padded = np.empty((*lead, length + 1 if is_short else (length // _GROUP + 1) * _GROUP))
    padded[..., 0] = start
    padded[..., 1 : length + 1] = values
    if is_short:
        return np.add.accumulate(padded, axis=-1, out=padded)
    padded[..., length + 1 :] = 0.0
    groups = padded.reshape(-1, _GROUP)
    totals = groups.dot(_ONES).reshape(*lead, -1)
    padded[..., _GROUP::_GROUP] += np.add.accumulate(totals, axis=-1, out=totals)[..., :-1]
    return (groups @ _TRIANGLE).reshape(padded.shape)[..., : length + 1]

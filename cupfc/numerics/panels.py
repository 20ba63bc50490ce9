"""A few scores of each row, and the squared length of its many others, in the least time."""

import numpy as np
import scipy

from cupfc.numerics.arrays import Array
from cupfc.numerics.products import squared_lengths

_PANEL = 64  # rows of a triangular product that are computed together; more multiply its zeros
_SINGLE = 8  # scores from which single precision saves more than the conversion costs


class Panels:
    """Of a (p, width) whitener, whose first `top` scores are wanted one by one.

    Given the (width,) `sds` of the columns, it may round the scores to five digits.
    """

    def __init__(self, whitener: Array, top: int, sds: Array | None) -> None:
        is_single = sds is not None and len(whitener) >= _SINGLE and _keeps_digits(whitener, sds)
        self._top, self._precision = top, np.float32 if is_single else float
        self._later: list[tuple[int, Array]] = []  # each with its first column
        if len(whitener) > _PANEL + top:
            # Any rotation of the later scores has the same length; a triangular one costs half.
            rest = scipy.linalg.qr(whitener[top:], mode="r", check_finite=False)[0]
            whitener = np.vstack([whitener[:top], rest[:_PANEL]])
            for k in range(_PANEL, len(rest), _PANEL):
                self._later.append((k, rest[k : k + _PANEL, k:].astype(self._precision)))
        self._first = np.ascontiguousarray(whitener, self._precision)

    def scores(self, x: Array, lengths: Array) -> Array:
        """The (top, m) scores of (width, m) rows. It fills the (m,) `lengths` of the others."""
        x = x.astype(self._precision, copy=False)
        scores = self._first @ x
        lengths[:] = squared_lengths(scores[self._top :])
        for first, panel in self._later:
            lengths += squared_lengths(panel @ x[first:])
        return scores[: self._top]


def _keeps_digits(whitener: Array, sds: Array) -> bool:
    """Whether single precision would keep five."""
    return bool(sds.min() > 1e-18 and sds.max() < 1e18 and np.abs(whitener * sds).max() < 100)

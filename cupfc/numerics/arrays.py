"""The array types that pass between the parts of the package, and arrays of positions."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def joined_ranges(starts: Array, sizes: Array) -> Array:
    """Ranges of these sizes, one after another: starts (7, 2) and sizes (2, 1) give 7, 8, 2."""
    shifts = np.repeat(starts + sizes - sizes.cumsum(), sizes)
    return np.arange(len(shifts)) + shifts


class Counting:
    """The numbers 0 to `last`, as an array whose elements are made only when they are asked for."""

    def __init__(self, last: int, dtype: type) -> None:
        self._last, self._dtype = last, dtype

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return np.arange(*index.indices(self._last + 1), dtype=self._dtype)
        return np.asarray(index + (index < 0) * (self._last + 1), dtype=self._dtype)[()]

    def searchsorted(self, values: Any, side: str = "left") -> Any:
        found = np.ceil(values) if side == "left" else np.floor(values) + 1
        return np.minimum(np.maximum(found, 0), self._last + 1).astype(np.intp)


class Block(NamedTuple):
    """Adjacent design columns, not yet copied: row i is ``values[rows[i]]``.

    Plain columns are a view of the caller's data indexed by the complete rows, and a factor is
    its contrast matrix indexed by its codes. The only copy is then the one sorted by response.
    """

    values: Array  # (any, width), of any numeric type and layout
    rows: Array | None = None  # (n,); None stands for 0, 1, 2, ...

    @property
    def width(self) -> int:
        return self.values.shape[1]

    def dense(self) -> Array:
        """The columns as a (rows, width) array."""
        return self.values if self.rows is None else self.values[self.rows]

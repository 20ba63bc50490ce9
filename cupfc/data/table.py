"""The user's data frame, read by cleaned column name and by row position."""

import math
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import as_strided

from cupfc.data.columns import Column, normalise
from cupfc.data.frames import clean_name
from cupfc.errors import DataError, listing, plural
from cupfc.numerics.arrays import Array
from cupfc.numerics.threads import parallel, spans

_SMALL = 2**17  # elements; below this, one copy is quicker than finding views


def _is_finite(values: Array) -> bool:
    """Whether the sum is finite, which it almost always is if every value is."""
    lines = values if values.strides[0] > values.strides[1] else values.T
    parts = parallel(lambda span: np.einsum("ij->", lines[span]), spans(*lines.shape))
    return math.isfinite(sum(map(float, parts)))


class Table:
    """Reads each column once. Plain numeric columns are read together, as views if large."""

    def __init__(self, frame: pd.DataFrame) -> None:
        self.frame = frame
        self._labels, self._dtypes = frame.columns.tolist(), frame.dtypes.tolist()
        self.names = [clean_name(label) for label in self._labels]
        self.positions = dict(zip(self.names, range(len(self.names)), strict=True))
        self._plain = [isinstance(x, np.dtype) and x.kind in "fiu" for x in self._dtypes]
        self._length = len(frame)
        self._taken: dict[str, tuple[Array, Column]] = {}
        self._columns: dict[str, Column] = {}
        self._places: dict[str, tuple[Array, int]] = {}
        self._infinite: dict[str, Array] = {}

    def __len__(self) -> int:
        return self._length

    def __contains__(self, name: str) -> bool:
        return name in self.positions

    def is_plain(self, name: str) -> bool:
        """Whether a column is stored as NumPy numbers."""
        return self._plain[self.positions[name]]

    def column(self, name: str, verbatim: bool = False) -> Column:
        """A column, with its text in composed Unicode unless it is wanted `verbatim`."""
        if name in self._places and self._dtypes[self.positions[name]] == np.float64:
            values, j = self._places[name]
            return Column("number", values[:, j])
        if verbatim:
            self.check_unique([name])
            return normalise(self.frame[self._labels[self.positions[name]]], name)
        if name not in self._columns:
            self._columns[name] = self.column(name, verbatim=True).composed()
        return self._columns[name]

    def column_in(self, name: str, rows: Array | None) -> Column:
        """A column in some rows, which are taken once however often they are asked for."""
        if rows is None:
            return self.column(name)
        if self._taken.get(name, [None])[0] is not rows:
            self._taken[name] = rows, self.column(name).take(rows)
        return self._taken[name][1]

    def is_number(self, name: str) -> bool:
        return self.is_plain(name) or self.column(name).kind == "number"

    def place(self, name: str) -> tuple[Array, int]:
        """A 2-d array that holds a numeric column that `scan` has seen, and its position there."""
        if name not in self._places:
            self._places[name] = self.column(name).values[:, None], 0
        return self._places[name]

    def scan(self, names: Iterable[str]) -> dict[str, Array]:
        """For each of these columns that misses a value, a mask of the rows where it does."""
        names = list(dict.fromkeys(names))
        self.check_unique(names)
        holes: dict[str, Array] = {}
        plain = {name: None for name in names if self._plain[self.positions[name]]}
        groups = self._read(list(plain)) if plain else []
        for name in (name for name in names if name not in plain):
            if self.is_number(name):
                groups.append(([name], self.place(name)[0]))
            elif (own := self.column(name).missing).any():
                holes[name] = own
        for group, values in groups:
            if _is_finite(values):
                continue
            with np.errstate(all="ignore"):
                suspects = np.flatnonzero(~np.isfinite(np.einsum("ij->j", values)))
            for j in suspects:
                if (own := np.isnan(values[:, j])).any():
                    holes[group[j]] = own
                self._infinite[group[j]] = np.flatnonzero(np.isinf(values[:, j]))
        return holes

    def check_finite(self, used: Array) -> None:
        """Refuse an infinity in these rows of the columns that `scan` has seen."""
        for name, rows in self._infinite.items():
            if count := np.count_nonzero(used[rows]):
                raise DataError(
                    f"Column {name!r} is infinite in {plural(count, 'row')}. Correct these "
                    "non-finite values, or replace them with NaN to drop those rows."
                )

    def check_unique(self, names: Sequence[str]) -> None:
        """Refuse to read a name that two columns have."""
        if len(self.positions) < len(self.names):
            twice = {name for k, name in enumerate(self.names) if self.positions[name] != k}
            if used := [name for name in names if name in twice]:
                raise DataError(
                    f"The data have duplicate column names: {listing(used)}. Rename or drop one "
                    "of each."
                )

    def _read(self, names: list[str]) -> list[tuple[list[str], Array]]:
        """Plain columns as a few 2-d arrays: views, unless the table is small or short."""
        frame, positions = self.frame, [self.positions[name] for name in names]
        if len(self) * len(self.names) <= _SMALL and all(self._plain):  # pandas is slow to select
            groups = [(names, frame.to_numpy(dtype=float).T[positions].T)]
        elif len(self) * len(names) <= _SMALL or len(self) < 2_000:
            groups = [(names, frame.take(positions, axis=1).to_numpy(dtype=float))]
        else:
            columns = [frame[self._labels[k]].to_numpy() for k in positions]
            groups = [(names[run], values) for run, values in _joined(columns)]
        for group, values in groups:
            self._places.update((name, (values, j)) for j, name in enumerate(group))
        return groups


def _joined(columns: Sequence[Array]) -> Iterator[tuple[slice, Array]]:
    """Each run of columns that lie evenly spaced in one array, as one 2-d view.

    pandas gives a view of a single column, but may copy several. A row-major array would be
    slow to read a column at a time.
    """
    starts = [column.ctypes.data for column in columns]
    owners = [(id(x if x.base is None else x.base), x.dtype, x.strides) for x in columns]
    first = 0
    while first < len(columns):
        stop, step = first + 1, starts[min(first + 1, len(columns) - 1)] - starts[first]
        while (
            stop < len(columns)
            and owners[stop] == owners[first]
            and starts[stop] - starts[stop - 1] == step > 0
        ):
            stop += 1
        column = columns[first]
        strides = column.strides[0], step if stop - first > 1 else column.nbytes
        view = as_strided(column, (len(column), stop - first), strides, writeable=False)
        yield slice(first, stop), view
        first = stop

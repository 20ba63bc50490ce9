"""Values that have an entry for each row, whether pandas, NumPy or a list holds them."""

from typing import Any

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray
from pandas.api.types import infer_dtype, is_scalar

from cupfc.data.columns import normalise, null_values
from cupfc.numerics.arrays import Array


def by_row(data: Any, index: pd.Index) -> Any:
    """The data in the order of these rows, or None if they are not one entry for each."""
    if isinstance(data, list) and data and is_scalar(data[0]):
        data = pd.Series(data)
    if not isinstance(data, pd.Series | pd.DataFrame | pd.Index | np.ndarray | ExtensionArray):
        return None
    if data.shape[:1] != (len(index),):
        return None
    if not isinstance(data, pd.Series | pd.DataFrame) or data.index.equals(index):
        return data
    if isinstance(data.index, pd.RangeIndex) and data.index.equals(pd.RangeIndex(len(index))):
        return data.set_axis(index)
    alike = data.index.nlevels == index.nlevels and data.index.is_unique and index.is_unique
    return data.reindex(index) if alike and index.isin(data.index).all() else None


def as_vector(data: Any, index: pd.Index) -> Any:
    """One column as a Series of the types that the operators know, and several as an array."""
    if data.ndim != 1:
        return np.asarray(data)
    series = data if isinstance(data, pd.Series) else pd.Series(data, index, copy=False)
    if series.dtype == object:
        known = infer_dtype(series) == "string"
    else:
        known = isinstance(series.dtype, np.dtype | pd.CategoricalDtype | pd.BooleanDtype)
    return series if known else normalise(series, "a value").series(index, series.name)


def take(data: Any, rows: Array | None) -> Any:
    """Some rows, by a mask or by position."""
    if data is None or rows is None or (rows.dtype == bool and rows.all()):
        return data
    return getattr(data, "iloc", data)[rows]


def spread(data: Any, rows: Array, index: pd.Index) -> Any:
    """The values of a mask of rows among all of them, with the others missing."""
    if rows.all():
        return as_vector(data, index)
    if data.ndim != 1 or data.dtype == np.float64:
        whole = np.full((len(index), *data.shape[1:]), np.nan)
        whole[rows] = data
        return as_vector(whole, index)
    series = as_vector(data, pd.RangeIndex(len(data)))
    values = series.astype("boolean").array if series.dtype == bool else series.array
    places = np.where(rows, rows.cumsum() - 1, -1)
    return pd.Series(values.take(places, allow_fill=True), index, name=series.name)


def null_rows(data: Any) -> Array:
    """A mask of the rows that hold NaN or NA."""
    found = null_values(data.to_flat_index() if isinstance(data, pd.Index) else data)
    return any_in_row(found)


def any_in_row(mask: Array) -> Array:
    """A mask of the rows that hold a True. `any(axis=1)` is slow along short rows."""
    if mask.ndim == 1:
        return mask
    rows = np.zeros(len(mask), dtype=bool)
    rows[np.flatnonzero(mask) // mask[0].size] = True
    return rows


def agree(first: Any, second: Any) -> bool:
    """Whether two values are the same in every row, but for rounding."""
    null = null_rows(first)
    if first.shape != second.shape or (null != null_rows(second)).any():
        return False
    a, b = (np.asarray(take(data, ~null)) for data in (first, second))
    if a.dtype.kind == b.dtype.kind == "f":
        size = np.abs(a[np.isfinite(a)]).max(initial=0)
        return np.allclose(a, b, rtol=0, atol=1e-9 * size)
    return bool((a.astype(object) == b.astype(object)).all())

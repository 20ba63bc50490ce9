"""Read a column of new rows as its training column was read."""

from typing import Any

import numpy as np
import pandas as pd

from cupfc.data.advice import numbers_as_text
from cupfc.data.columns import Column, as_booleans, codes_among
from cupfc.data.unseen import Unseen
from cupfc.errors import DataError, listing


def conform(column: Column, name: str, unseen: Unseen, kind: str, detail: Any) -> Column:
    """Give a column the type that it had in training, as `Column.form` described it."""
    if kind == "category":
        codes = unseen.codes(column.categories(), detail.categories.tolist(), name)
        return Column(
            "category", pd.Categorical.from_codes(codes, dtype=detail.dtype, validate=False)
        )
    if kind == "date" and column.missing.all():
        return Column("date", pd.array([None] * len(column.values), dtype=detail.dtype))
    if kind == column.kind == "date":
        return Column("date", column.values.astype(detail.dtype))
    if kind == column.kind:
        return Column("number", column.values.astype(detail, copy=False)) if detail else column
    values = column.categories()
    levels = values.categories.tolist()
    if kind == "number" and all(isinstance(level, int | float) for level in levels):
        return Column("number", np.array([*levels, np.nan], dtype=detail or float)[values.codes])
    if kind == "bool" and set(levels) <= {False, True, "False", "True"}:
        codes = codes_among(values, [False, True])
        return Column("bool", as_booleans(codes))
    if kind == "text" and all(isinstance(level, str | bool) for level in levels):
        return Column("text", values.rename_categories(str))
    held = {"number": "numbers", "bool": "booleans", "date": "dates"}.get(kind, kind)
    raise DataError(
        numbers_as_text(name, column)
        or f"Column {name!r} held {held} in training, but now holds {listing(levels)}. Convert it."
    )

"""R's operators on pandas' types.

A number is missing as NaN. A condition with a missing value has pandas' nullable dtype, whose
logic is R's: NA & FALSE is FALSE, and NA | TRUE is TRUE.
"""

import operator
import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype, is_scalar

from cupfc.data.columns import null_values
from cupfc.errors import listing
from cupfc.numerics.arrays import Array

Operator = Callable[..., Any]

_EXACT = (operator.mod, operator.floordiv, operator.sub)  # these keep a large integer's digits


def operand(value: Any) -> Any:
    """Ready a value for arithmetic: True + True is 2, and text is not repeated or joined."""
    if isinstance(value, pd.Series | np.ndarray | np.bool_):
        if value.dtype.kind in "biu" or infer_dtype(value) == "integer":
            return value.astype(float)
        if _holds_labels(value):
            raise ValueError(
                "arithmetic on text or a factor is not defined; compare it, as in g == 'a', or "
                "write a:b to cross two factors"
            )
    return value


def arithmetic(function: Operator, *values: Any) -> Any:
    """Apply an operator to numbers."""
    exact = function in _EXACT
    return function(*(x if exact and _dtype(x) == "Int64" else operand(x) for x in values))


def truth(value: Any) -> Any:
    """Ready a value to be a condition."""
    return value if _is_logical(value) else compare(operator.ne, operand(value), 0)


def logic(function: Operator, *values: Any) -> Any:
    """Apply and, or or not."""
    conditions = map(truth, values)
    return function(*(np.bool_(x) if isinstance(x, bool) else x for x in conditions))


def compare(function: Operator, left: Any, right: Any) -> Any:
    """Compare row by row. The answer is missing where either side is."""
    left, right = _like(left, right), _like(right, left)
    columns = isinstance(left, pd.Series) and isinstance(right, pd.Series)
    labels = columns and (_holds_labels(left) or _holds_labels(right))
    if labels and function in (operator.eq, operator.ne):
        left, right = (x.astype(object).map(_spelling, "ignore") for x in (left, right))
    unknown = null_values(left) | null_values(right)
    found = pd.isna(left) | pd.isna(right) if unknown.all() else function(left, right)
    if not unknown.any():
        return found.astype(bool) if isinstance(found, pd.Series) and found.dtype != bool else found
    if isinstance(found, pd.Series):
        return found.astype("boolean").mask(unknown)
    return np.where(unknown, np.nan, found) if np.ndim(found) else pd.NA


def member(value: Any, choices: Any) -> Any:
    """R's %in%, which is never missing."""
    values = value if isinstance(value, pd.Series) else pd.Series(np.ravel(value))
    choices = [_like(x, values) for x in np.ravel(np.asarray(choices, dtype=object))]
    if values.dtype.kind == "f" and all(isinstance(x, int | float) for x in choices):
        choices = list(np.array(choices, dtype=values.dtype))
    found = values.isin(choices).astype(bool)
    return found if values is value else found.to_numpy().reshape(np.shape(value))[()]


def ifelse(test: Any, yes: Any, no: Any) -> Any:
    """Choose row by row. A factor gives its labels."""
    test = truth(test)
    if not isinstance(test, pd.Series):
        return np.where(test, yes, no) if np.ndim(test) else yes if test else no
    branches = [
        np.asarray(x, dtype=object) if isinstance(x, str) or _holds_labels(x) else operand(x)
        for x in (yes, no)
    ]
    found = pd.Series(np.where(holds(test), *map(np.asarray, branches)), test.index, copy=False)
    found = found.mask(unknown) if (unknown := null_values(test)).any() else found
    logical = all(_is_logical(x) or x is np.nan for x in (yes, no))
    return truth(found) if logical else found


def holds(condition: pd.Series) -> Array:
    """A mask of the rows in which a condition is known to be true."""
    values = condition.values
    return values if values.dtype == bool else values.to_numpy(bool, na_value=False)


def to_labels(values: Any) -> pd.Series:
    """Text in which a whole number has no ".0", since a term holds integers as floats."""
    values = pd.Series(values)
    text = values.astype(str).astype(object).mask(values.isna())
    return text.map(lambda x: x.removesuffix(".0"), "ignore") if values.dtype.kind == "f" else text


def _like(constant: Any, column: Any) -> Any:
    """A constant as the column that it meets would hold it: 2 for "2", or the reverse."""
    if not isinstance(column, pd.Series) or not is_scalar(constant) or pd.isna(constant):
        return constant
    text, factor = isinstance(constant, str), isinstance(column.dtype, pd.CategoricalDtype)
    held = infer_dtype(column.cat.categories if factor else column)
    if text == (held == "string") or column.isna().all():
        return constant
    if held.startswith("datetime"):
        return pd.Timestamp(constant, tz=getattr(column.dtype, "tz", None))
    if held in ("floating", "integer") and not factor:
        return pd.to_numeric(constant).item() if not constant.isdigit() else int(constant)
    levels = column.cat.categories if factor else column.dropna().unique()
    found = [level for level in levels if _spelling(level) == _spelling(constant)]
    if held == "interval" and not found:
        raise ValueError(f"{constant!r} is not one of the intervals {listing(map(str, levels))}")
    return found[0] if found else constant


def _spelling(value: Any) -> str:
    """Text that is the same for 2.0 and "2", True and "TRUE", or an interval and R's label."""
    text = str(value)
    if text in ("True", "False"):
        return text.upper()
    if isinstance(value, str) and not text.startswith(("(", "[")):
        return text
    return re.sub(r"\.0\b|(?<=,) ", "", text).replace("inf", "Inf")


def _dtype(value: Any) -> str:
    return getattr(getattr(value, "dtype", None), "name", type(value).__name__)


def _is_logical(value: Any) -> bool:
    return _dtype(value) in ("bool", "boolean", "NAType")


def _holds_labels(value: Any) -> bool:
    return bool(np.ndim(value)) and infer_dtype(value) in ("string", "categorical")

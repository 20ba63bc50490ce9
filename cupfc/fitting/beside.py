"""A variable to show beside a fit, such as the colour of its points, in the rows that it keeps."""

from typing import Any

import numpy as np
import pandas as pd

from cupfc.data.columns import Column, normalise
from cupfc.data.frames import as_series, clean_name
from cupfc.data.rows import aligned
from cupfc.data.table import Table
from cupfc.errors import DataError, FormulaError, listing
from cupfc.fitting.held import held_columns
from cupfc.fitting.origin import Live
from cupfc.fitting.prepared import PreparedModel
from cupfc.formula.alone import evaluate_alone, read_alone
from cupfc.formula.scope import Scope
from cupfc.formula.source import VariableCode
from cupfc.formula.updating import names_in


def column_beside(by: Any, model: PreparedModel, live: Live | None) -> tuple[str, Column]:
    """The name and the values of a column of the data, or of a vector."""
    if isinstance(by, str):
        return by, _named(clean_name(by), model, live)
    model.source.require("training_rows")
    if np.ndim(by) != 1:
        raise TypeError(f"by must be a column's name or a value for each row, not {by!r:.60}.")
    values, index = as_series(by), model.source.index
    assert index is not None
    is_labelled = isinstance(by, pd.Series)
    if is_labelled and (by.index.is_unique or by.index.equals(index)):
        values = aligned("by", by, index)
    elif live and len(values) == live.length:
        values = values if live.positions is None else values.take(live.positions)
        values = aligned("by", values, index) if is_labelled else values
    elif is_labelled or len(values) != len(index):
        whole = (
            f", or of the {live.length:,} in the data" if live and live.length != len(index) else ""
        )
        raise DataError(
            f"by has {len(values):,} values. Give it one for each of the {len(index):,} rows "
            f"used{whole}, or pass a Series with the data's index."
        )
    name = "" if values.name is None else str(values.name)
    return name, normalise(values, "by").composed()


def _named(text: str, model: PreparedModel, live: Live | None) -> Column:
    """From the fit's own copy if it has one. Numbers that the formula codes as levels are such."""
    held = held_columns(model, {text, *names_in(text)})
    if text in held:
        column = normalise(held[text], text)
        coded = (VariableCode(x.code, x.columns).coded_column for x in model.recipe.variables)
        is_factor = text in coded
        return Column("category", column.categories()) if is_factor else column
    if live is None:
        try:
            return _evaluated(text, model, Table(pd.DataFrame(held)))
        except FormulaError:
            raise DataError(
                f"This fit does not have its frame, and holds no column {text!r}. Use one of "
                f"{listing(model.recipe.columns, 8)}, or pass the values themselves."
            ) from None
    column = _evaluated(text, model, Table(live.frame()))
    if not live.is_unchanged(model):
        raise DataError(
            "The data have changed since this fit, so their rows may not be its own. Pass by= a "
            "Series, which is matched by its index."
        )
    return column.take(live.positions)


def _evaluated(text: str, model: PreparedModel, table: Table) -> Column:
    """A column, or an expression such as ``C(month)``."""
    if text in table:
        table.check_unique([text])
        return table.column(text)
    scope = Scope(model.recipe.environment.values())
    values = evaluate_alone(read_alone(text, table, scope), scope.used, table).result.data
    if values.ndim != 1:
        raise FormulaError(f"by must give one value for each row, and {text!r} gives several.")
    return normalise(values, text)

"""Follow a recipe on rows that it did not learn from."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from cupfc.data.conform import conform
from cupfc.data.frames import new_frame
from cupfc.data.rows import Rows, choose_rows, incomplete_rows, read_weights
from cupfc.data.table import Table
from cupfc.data.unseen import Unseen
from cupfc.errors import DataError, FormulaError, listing
from cupfc.formula.expression import (
    Expression,
    column_value,
    evaluate_together,
    unless_failed,
)
from cupfc.formula.recipe import Recipe, Variable, assemble
from cupfc.formula.scope import Environment
from cupfc.formula.tokens import quote
from cupfc.numerics.arrays import Array, Block

_REMEDY = (
    'Recode them, or pass unseen="nan" to get NaN for those rows. With no argument, this method '
    "takes just the training rows that were used."
)


def new_design(
    recipe: Recipe, data: Any, unseen: str = "raise"
) -> tuple[list[Block], Array | None, pd.Index]:
    """The design of the complete rows, their positions unless that is all, and the index.

    With `unseen="nan"`, a row that has a new level counts as incomplete.
    """
    for label in recipe.not_rowwise:
        raise FormulaError(
            f"The term {quote(label)} depends on other rows, so new rows would not get the values "
            "that they had in training. Compute it as a column before fitting, or use center(), "
            "scale(), poly() or bs()."
        )
    table = Table(new_frame(data, recipe.columns, recipe.positional))
    if absent := [name for name in recipe.columns if name not in table]:
        raise DataError(f"The new rows lack the column {listing(absent)}, which the model uses.")
    values, used = _follow(
        recipe.variables, recipe.environment, table, skips_unseen=unseen == "nan"
    )
    rows = _positions(used)
    design = assemble(recipe.terms, recipe.variables, values, table, rows) if used.any() else []
    return design, rows, table.frame.index


def design_and_response(
    recipe: Recipe, table: Table, weights: str | None
) -> tuple[list[Block], Array, Rows]:
    """What training would have made of more rows, such as a partition of a Dask frame."""
    counts, variables = read_weights(weights, table), (*recipe.variables, recipe.response)
    values, used = _follow(variables, recipe.environment, table, counts is None or counts != 0)
    rows = choose_rows(table, {"any variable": ~used}, counts, "drop")
    if not rows.nobs:
        return [], np.empty(0), rows
    y = values.pop(len(recipe.variables), None)
    if y is None:
        y = column_value(table.column(recipe.response.columns[0]).take(rows.positions))
    return assemble(recipe.terms, recipe.variables, values, table, rows.positions), y.ravel(), rows


def _follow(
    variables: Sequence[Variable],
    environment: Environment,
    table: Table,
    wanted: Any = True,
    skips_unseen: bool = False,
) -> tuple[dict[int, Array], Array]:
    """The numbers or codes of each variable not plain, and which `wanted` rows have them all."""
    gaps = table.scan(name for each in variables for name in each.columns)
    whole = [x for each in variables if each.verbatim or not each.code for x in each.columns]
    used = wanted & ~incomplete_rows(table, {name: gaps[name] for name in whole if name in gaps})
    coded = {k: Expression.of(x, environment, table) for k, x in enumerate(variables) if x.code}
    outcomes, lost = evaluate_together(coded, used)
    complete = used & ~incomplete_rows(table, lost)
    table.check_finite(complete)
    unseen, found = Unseen(), {}  # each variable's values, and a mask of their rows
    for k, each in enumerate(variables if complete.any() else ()):
        if each.is_plain and table.is_number(each.columns[0]):
            continue
        rows = complete
        if each.code:
            outcome = unless_failed(outcomes[k])
            unseen.include(outcome.run.unseen)
            if not (rows := outcome.run.unseen.without(complete)).any():
                continue
            value = outcome.value(rows)
        else:
            column = table.column(each.columns[0], each.verbatim).take(_positions(rows))
            if each.is_plain:
                column = conform(column, each.label, unseen, "number", None)
            value = column_value(column)
        if each.levels is None:
            found[k] = np.asarray(value, dtype=float), rows
        else:
            value = value if isinstance(value, pd.Categorical) else pd.Categorical(value)
            found[k] = unseen.among(rows).codes(value, each.levels, each.label), rows
    if not skips_unseen:
        unseen.refuse(complete, _REMEDY)
    used = unseen.without(complete)
    return {k: x if rows is used else x[used[rows]] for k, (x, rows) in found.items()}, used


def _positions(mask: Array) -> Array | None:
    return None if mask.all() else np.flatnonzero(mask)

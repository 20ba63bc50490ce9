"""An expression in the formula's language that an option holds, such as ``"age > 30"``."""

import numpy as np

from cupfc.data.table import Table
from cupfc.formula.expression import Expression, Outcome
from cupfc.formula.parser import Parser
from cupfc.formula.recipe import Variable
from cupfc.formula.scope import Environment, Scope
from cupfc.numerics.arrays import Array


def read_alone(text: str, table: Table, scope: Scope) -> Variable:
    """The whole text as one variable."""
    source = Parser(text, table, scope, lambda _: None).expression()
    table.check_unique(source.columns)
    return Variable(text, source.columns, source.code or "_v0")


def evaluate_alone(
    variable: Variable, names: Environment, table: Table, counts: Array | None = None
) -> Outcome:
    """On every row. A summary in it heeds the rows' `counts`."""
    expression = Expression.of(variable, names, table, learning=True, weights=counts)
    return expression.outcome(np.ones(len(table), dtype=bool))

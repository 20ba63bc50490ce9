"""R's ``update.formula``: a dot is the old response on the left, and the old terms on the right."""

import re
from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd

from cupfc.data.advice import spell
from cupfc.data.frames import clean_name
from cupfc.data.table import Table
from cupfc.errors import FormulaError
from cupfc.formula.parser import Parser
from cupfc.formula.recipe import Recipe
from cupfc.formula.scope import Scope
from cupfc.formula.tokens import quote, sides, split

_CALL = re.compile(r"`[^`]*`|[\w.]+(\([^()]*\))?")  # needs no brackets inside an expression


def names_in(text: str) -> set[str]:
    """Whatever in a formula could name a column, or a variable of the caller's."""
    words = {clean_name(token.text.strip("`'\"")) for token in split(text)}
    return words | {word.partition(".")[0] for word in words}


def change_sides(change: object) -> tuple[str, str]:
    """The two sides of a change to a formula. An empty left side is a dot."""
    if not isinstance(change, str):
        raise TypeError(
            f'formula must be text such as ". ~ . - x", not {type(change).__name__}. Pass other '
            "rows as data=."
        )
    if (found := sides(change)) is None:
        raise FormulaError(f'{quote(change)} needs a ~, as in ". ~ . - x" or "~ . + z".')
    return found[0] or ".", found[1]


def new_response(left: str, old: str) -> str:
    """A left side, with the old one in place of each dot."""
    return old if left == "." else _filled(left, old if _CALL.fullmatch(old) else f"({old})")


def new_terms(right: str, old: Recipe, left_out: Collection[str]) -> str:
    """`left_out` are columns that the dot no longer brings in as main effects."""
    own = (old.variables[term.variables[0]] for term in old.terms)
    kept = [
        old.typed(term)
        for term, first in zip(old.terms, own, strict=True)
        if first.code or len(term.variables) > 1 or first.label not in left_out
    ]
    return _filled(right, f"({' + '.join(kept) or '1'})")


def simplified(
    formula: str,
    columns: Collection[str],
    reserved: Collection[str],
    variables: Mapping[str, Any],
    check_width: Callable[[int], None],
) -> str:
    """With its algebra done, so that the data need not have a column that it removes."""
    table = Table(pd.DataFrame(np.empty((0, len(columns))), columns=list(columns)))
    spec = Parser(formula, table, Scope(variables), check_width, reserved, is_update=True).model()
    terms = (
        [spec.label(x) if x.code else spell(spec.label(x)) for x in term] for term in spec.terms
    )
    return f"{change_sides(formula)[0]} ~ {' + '.join(map(':'.join, terms))}"


def _filled(text: str, dot: str) -> str:
    for token in reversed(split(text)):
        if token.text == ".":
            text = f"{text[: token.start]}{dot}{text[token.stop :]}"
    return text

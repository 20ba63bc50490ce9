"""Choose the contrasts of each term, so that the design has full rank beside a constant."""

from collections.abc import Callable, Mapping, Sequence, Set
from functools import lru_cache
from itertools import product
from math import prod
from typing import Any

import numpy as np

from cupfc.errors import FormulaError, listing
from cupfc.formula.recipe import Term, Variable
from cupfc.formula.tokens import quote
from cupfc.numerics.arrays import Array

Part = list[tuple[int, bool]]  # each variable, and whether all its levels get a column
Coding = tuple[Array | None, Sequence[str]]  # a contrast matrix, and a suffix for each column


def code_terms(
    terms: Sequence[tuple[int, ...]],
    variables: Sequence[Variable],
    shapes: Mapping[int, tuple[int, ...]],
    contrasts: Mapping[int, Any],
    check_width: Callable[[int], None],
) -> tuple[Term, ...]:
    """Code the terms, given the shape of each computed variable and each factor's contrast."""
    for term in terms:  # a design spans every cell of each interaction, however it is coded
        if len(term) > 1:
            check_width(prod(len(variables[k].levels or [0]) for k in term) - 1)
    layouts = _layouts(terms, contrasts.keys(), shapes.keys())
    known: dict[tuple[int, bool], Coding] = {}

    def coding(k: int, full: bool) -> Coding:
        if variables[k].levels is None:
            return None, [f"[{j}]" for j in range(shapes[k][0])] if shapes.get(k) else [""]
        if (k, full) not in known:
            known[k, full] = _contrast(variables[k], contrasts[k], full)
        return known[k, full]

    coded = {
        position: [[(k, *coding(k, full)) for k, full in part] for part in parts]
        for position, parts in layouts.items()
    }
    widths = (prod(len(each[2]) for each in part) for parts in coded.values() for part in parts)
    check_width(len(terms) - len(coded) + sum(widths))
    result = []
    for position, term in enumerate(terms):
        if position not in coded:
            label = variables[term[0]].label
            result.append(Term(label, term, (((term[0], None),),), (label,)))
            continue
        names = []
        for part in coded[position]:  # the first variable changes fastest, as in R
            pieces = [[variables[k].label + end for end in ends] for k, _, ends in reversed(part)]
            names += [":".join(reversed(name)) for name in product(*pieces)]
        label = ":".join(variables[k].label for k in term)
        matrices = tuple(tuple((k, matrix) for k, matrix, _ in part) for part in coded[position])
        result.append(Term(label, term, matrices, tuple(names)))
    return tuple(result)


def _layouts(
    terms: Sequence[tuple[int, ...]], factors: Set[int], computed: Set[int]
) -> dict[int, list[Part]]:
    """The parts of each term that is more than a plain column.

    Only interactions raise the question of which factors need all their levels.
    """
    layouts = {
        position: [[(k, False) for k in term]]
        for position, term in enumerate(terms)
        if len(term) > 1 or term[0] in computed
    }
    crossed = {k for term in terms if len(term) > 1 and factors & {*term} for k in term}
    if not crossed:
        return layouts
    asked = {position: term for position, term in enumerate(terms) if crossed.issuperset(term)}
    parts = _crossed_parts(tuple(asked.values()), frozenset(crossed & factors))
    return layouts | dict(zip(asked, parts, strict=True))


@lru_cache(maxsize=64)
def _crossed_parts(terms: tuple[tuple[int, ...], ...], factors: frozenset[int]) -> list[list[Part]]:
    """patsy's answer, from a stand-in with two levels for each factor."""
    import patsy

    stand_ins = {k: patsy.LookupFactor(str(k)) for term in terms for k in term}
    asked = [patsy.Term([stand_ins[k] for k in term]) for term in terms]
    data = {str(k): ["a", "b"] if k in factors else [0.0, 1.0] for k in stand_ins}
    every = [patsy.INTERCEPT, *asked]
    info = patsy.design_matrix_builders([every], lambda: iter([data]), patsy.EvalEnvironment([]))[0]

    def layout(part: Any) -> Part:
        full = {f for f, coding in part.contrast_matrices.items() if coding.matrix.shape[1] == 2}
        return [(int(f.name()), f in full) for f in part.factors]

    return [list(map(layout, info.term_codings[term])) for term in asked]


def _contrast(variable: Variable, contrast: Any, full: bool) -> Coding:
    import patsy

    levels = list(variable.levels or ())
    if len(levels) == 1:  # a constant column, which the fit reports as aliased
        return np.ones((1, 1)), [f"[{levels[0]}]"]
    try:
        contrast = patsy.Treatment if contrast is None else contrast
        contrast = contrast() if isinstance(contrast, type) else contrast
        if hasattr(contrast, "code_with_intercept"):
            code = contrast.code_with_intercept if full else contrast.code_without_intercept
            contrast = code(levels)
        elif not isinstance(contrast, patsy.ContrastMatrix):
            suffixes = [f"[custom{j}]" for j in range(np.shape(contrast)[1])]
            contrast = patsy.ContrastMatrix(contrast, suffixes)
        matrix = np.array(contrast.matrix, dtype=float)
        if len(matrix) != len(levels) or not np.isfinite(matrix).all():
            raise ValueError
    except Exception:
        raise FormulaError(
            f"The contrast in {quote(variable.label)} does not fit its levels, {listing(levels)}. "
            "Use Treatment(level), Sum, Poly, Helmert, Diff, or a matrix with a row for each level."
        ) from None
    return matrix, contrast.column_suffixes

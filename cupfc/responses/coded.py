"""Responses that are more than one number for each row.

As with classes, a sample's `y` holds codes, and the response knows what each stands for. So rows
are sorted, reweighted and merged as for any other response.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from cupfc.errors import CUPFCError
from cupfc.numerics.arrays import Array
from cupfc.numerics.sorting import sort
from cupfc.responses.base import Response
from cupfc.smoothing.bases import Basis
from cupfc.smoothing.targets import DEGREE
from cupfc.smoothing.tiers import Tiers


@dataclass(frozen=True, eq=False)
class Coded(Response):
    """A table of the L distinct outcomes, and of the functions of them that are fitted."""

    outcomes: Array  # (k, L)
    tiers: Tiers

    def given(self, y: Array) -> Array:
        return self.outcomes.take(y.astype(np.intp), axis=1)

    def basis(self, chosen: Any) -> Basis:
        if chosen is not None:
            raise CUPFCError(
                f"basis= needs a single response that is observed in full, and {self.name!r} has "
                "a basis of its own. Leave basis out."
            )
        return self.tiers

    def targets(self, y: Array, weights: Array, degree: int = DEGREE) -> Array:
        return self.tiers.orthonormal(y, weights)

    def emphasis(self, count: int) -> Array:
        return self.tiers.weights[:count]


def coded(values: Sequence[Array]) -> tuple[Array, Array]:
    """(n,) codes of the distinct columns of (k, n) values, in their order, and a row with each."""
    order, leading = sort(values[0])
    is_new = np.append(True, leading[1:] != leading[:-1])
    tied = np.flatnonzero(~(is_new & np.append(is_new[1:], True)))  # only these need the other keys
    keys = np.array([each[order[tied]] for each in values])
    within = np.lexsort(keys[::-1])
    order[tied] = order[tied[within]]
    is_new[tied[1:]] = np.diff(keys.take(within, axis=1)).any(axis=0)
    codes = np.empty(len(order))
    codes[order] = is_new.cumsum() - 1
    return codes, order[is_new]

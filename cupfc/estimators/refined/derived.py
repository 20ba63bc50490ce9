"""Further targets for a response with few ties, made from those that it has.

Each is a function of y and of scores within the span, so it shows no false direction.

- *Spread*: how far the response lies from its fit on the directions found so far. Where the noise
  is low, functions of y alone hardly show a direction that acts on its spread.
- *Tails*: normal scores. Polynomials in the ranks flatten the extreme responses, which are the most
  informative ones if the link is steep there.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy

from cupfc.estimators.refined.link import Link, Span
from cupfc.estimators.refined.rows import Batch
from cupfc.numerics.arrays import Array

_MOST_TIED = 0.15  # share of one response beyond which both targets are too jagged to smooth
_TELLING = 0.35  # share of the tails' variance that the scores must explain, or they add only noise


@dataclass(frozen=True, eq=False)
class Derived:
    """Which further targets are in use. Each batch makes its own."""

    spreads: Sequence[Span] = ()  # about the fits on these
    tails: bool = False

    def __call__(self, rows: Batch) -> Batch:
        for span in self.spreads:
            rows = _with_target(rows, error_sizes(Link(rows, span))[0])
        if self.tails:
            level, counts = _ties(rows)
            scores = scipy.special.ndtri((counts.cumsum() - counts / 2) / rows.total)
            rows = _with_target(rows, scores[level])
        return rows


def has_few_ties(rows: Batch) -> bool:
    """Whether the response is close enough to a continuous one."""
    return bool(_ties(rows)[1].max() <= _MOST_TIED * rows.total)


def tails_tell(rows: Batch, span: Span) -> bool:
    """Whether the scores predict what normal scores add to the other targets."""
    added = Batch(rows.x, Derived(tails=True)(rows).targets[-1:], rows.weights)
    return bool(Link(added, span).spread[0, 0] ** 2 < 1 - _TELLING)


def error_sizes(link: Link) -> Array:
    """(1, m) roots of the leading errors' sizes, less their smooth, with variance one."""
    return _scaled(link.rows, link.unexplained(np.sqrt(np.abs(link.errors[:1]))))


def _with_target(rows: Batch, values: Array) -> Batch:
    values = values - rows.mean(values) - rows.mean(rows.targets * values) @ rows.targets
    return Batch(rows.x, np.vstack([rows.targets, _scaled(rows, values)]), rows.weights)


def _scaled(rows: Batch, values: Array) -> Array:
    return values / np.sqrt(rows.mean(values**2) + 1e-12)


def _ties(rows: Batch) -> tuple[Array, Array]:
    """The (m,) place of each response among the distinct ones, and their (L,) weights."""
    level = np.unique(rows.targets[0], return_inverse=True)[1]
    return level, np.bincount(level, rows.weights)

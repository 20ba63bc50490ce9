"""The last steps: weighted by the errors' local precision, on all rows, and drawn to the first fit.

The forward smooth conditions on X, so it ignores what the law of X says about the span. The first
fit uses that, and estimates fewer things. Where it is consistent it can be the more precise, so
each of its directions draws the span by Stein's rule: the variance that it would save, over its
squared distance. One that is blind or biased lies far off, and draws next to nothing.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np

from cupfc.estimators.refined.axes import score_moments
from cupfc.estimators.refined.derived import Derived
from cupfc.estimators.refined.link import Equations, Link, Span, damped, solve_tilt
from cupfc.estimators.refined.precision import local_precision
from cupfc.estimators.refined.rows import Batch, Batches
from cupfc.numerics.arrays import Array

_BLUR = 100.0  # signal for each coefficient below which slopes stiffen; more is steadier, and blunt
# The share of its variance that the first fit saves: a multiple of its asymptotic saving, a
# constant, and a multiple of parameters over rows. More helps where it is right, and hurts where
# it is nearly right.
_SAVING = (1.5, 0.1, 2.0)


def weighted_equations(link: Link) -> Equations:
    """Scores that are still uncertain blur the link, so its slopes come from a stiffer smooth."""
    signal = link.rows.total * (1 / link.spread**2 - 1).clip(0).sum() + 1
    slopes = link.stiff_slopes(1 + (_BLUR * link.span.tilts / signal) ** 2)
    return link.equations(slopes, np.einsum("jkm,kdm->jdm", local_precision(link), slopes))


class Sums(NamedTuple):
    """What a pass over batches adds up."""

    total: float
    df: float  # of the smooths
    score: Array  # (d, q)
    information: Array  # (dq, dq)
    slopes: Array  # (k, d) the targets' gradients
    products: Array  # (k, d) targets times scores
    moments: Array  # (k, d, d + 1) that fix the axes


def add_up(batches: Iterable[Batch], span: Span, derived: Derived) -> Sums:
    """One pass, in which each batch has a smooth of its own."""

    def sums(rows: Batch) -> Sums:
        link = Link(derived(rows), span)
        equations = weighted_equations(link)
        return Sums(
            rows.total,
            link.fit.df.sum(),
            equations.score,
            equations.information,
            (link.turn.T @ (link.gradient @ rows.weights))[: len(rows.targets)],
            rows.targets * rows.weights @ link.z.T,
            score_moments(rows, link.z),
        )

    return Sums._make(map(sum, zip(*map(sums, batches), strict=True)))


@dataclass(frozen=True, eq=False)
class Polished:
    """The final span, and the one a step earlier at which its equations were last added up."""

    basis: Array  # (p, d)
    anchor: Span
    derived: Derived
    sums: Sums


def polish(batches: Batches, span: Span, derived: Derived, emphasis: Array, known: int) -> Polished:
    """Three steps on ever more batches. Each squares the error, so only the last needs them all."""
    for power in (0, 0.5, 1):
        anchor = span
        sums = add_up(islice(batches, round(len(batches) ** power)), anchor, derived)
        span = anchor.tilted(solve_tilt(sums.information, sums.score))
        span = span.tilted(_towards_first_fit(span, sums, emphasis, known))
    return Polished(span.basis, anchor, derived, sums)


def _towards_first_fit(span: Span, sums: Sums, emphasis: Array, known: int) -> Array:
    """The (d, q) tilt of Stein's rule.

    Let m(z) be the mean, given the scores, of the function of y on which a first direction rests.
    The two estimates' covariance is the refined variance times E m'(z) / E z m(z). That ratio is
    one for normal scores, and less for those that an inverse model gives.
    """
    d, q = sums.score.shape
    variance = np.einsum("aqbq->ab", np.linalg.inv(damped(sums.information)).reshape(d, q, d, q))
    crowding = (d * q + sums.df) / sums.total
    tilt = np.zeros((d, q))
    for inside, outside in islice(zip(span.basis, span.complement, strict=True), min(d, known)):
        length = np.linalg.norm(inside) + 1e-12
        axis, gap = inside / length, outside / length
        function = emphasis * (sums.products @ axis)
        ratio = function @ sums.slopes @ axis / (function @ sums.products @ axis + 1e-12)
        saving = axis @ variance @ axis * np.dot(_SAVING, [np.clip(1 - ratio, 0, 1), 1, crowding])
        tilt += saving / max(saving, gap @ gap, 1e-300) * np.outer(axis, gap)
    return tilt

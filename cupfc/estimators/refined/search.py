"""The best span at each dimension, grown one direction at a time, and where to stop."""

from dataclasses import dataclass
from heapq import nsmallest
from operator import attrgetter

import numpy as np

from cupfc.estimators.base import Worth
from cupfc.estimators.refined.derived import Derived, error_sizes, has_few_ties, tails_tell
from cupfc.estimators.refined.link import SCALE, Link, Span
from cupfc.estimators.refined.rows import Batch
from cupfc.estimators.refined.starts import ALIKE, guesses, outer_gradients, spread_guesses
from cupfc.estimators.refined.worth import beside, worth
from cupfc.numerics.arrays import Array
from cupfc.numerics.repetition import progress, tick

_HEATS = (1, 2)  # steps for every start, then for the best two; more escape worse starts, slowly
_FINAL_STEPS = 6  # for the winner; more converge further, at a smooth each
_STEADY = 1e-2  # least penalty in a race; less lets a sharp link part the cells of any projection
_NEW_SCALE = 0.6  # of a new direction; less costs an idle one less, and blurs a sharp one
_MARGIN = 0.25  # of its price, by which a rival must beat a stage; less regrows for trifles
_DOUBT = 0.6  # of its price, by which an unearned direction must beat the first fit's to replace it

_criterion = attrgetter("criterion")


@dataclass(frozen=True, eq=False)
class Stage:
    """The best link at one dimension, and what its last direction is worth."""

    link: Link
    worth: Worth
    spreads: tuple[Span, ...] = ()  # the earlier spans whose errors' sizes are among its targets


class Path:
    """The stages at d = 1, 2, ... for rows whose first `known` coordinates are the first fit's."""

    def __init__(self, rows: Batch, known: int, derivable: bool) -> None:
        """`derivable` says whether further targets may be made from those of the rows."""
        self.rows, self._known, self._outer = rows, known, outer_gradients(rows)
        self._derives = derivable and has_few_ties(rows)
        self._stages: list[Stage] = []

    def stage(self, d: int) -> Stage:
        while len(self._stages) < d:
            self._stages.append(self._next(self._stages[-1]) if self._stages else self._first())
        return self._stages[d - 1]

    def derived(self, d: int) -> Derived:
        """The further targets with which to finish a stage."""
        stage = self.stage(d)
        return Derived(stage.spreads, self._derives and tails_tell(self.rows, stage.link.span))

    def settle(self, most: int) -> None:
        """Grow until a direction fails to earn its price.

        One may earn it only because the search went astray a stage earlier. The wider span then
        holds a better narrow one, from which the search goes on again.
        """
        for d in progress(iter(range(1, most + 1)), "directions"):  # most stop early
            if d > 1 and self.stage(d).worth.earned:
                last = self.stage(d - 1)
                rival = _shrunk(self.stage(d).link, last.link)
                if rival.criterion < last.link.criterion - _MARGIN * last.worth.price:
                    link = descend(rival, _FINAL_STEPS)
                    gain = last.worth.gain + last.link.criterion - link.criterion
                    better = Stage(link, Worth(gain, last.worth.price), last.spreads)
                    self._stages[d - 2 :] = [better]
            if not self.stage(d).worth.earned:
                return

    def _first(self) -> Stage:
        rows = self.rows
        starts = guesses(rows, None, self._known, self._outer)
        link = _race(rows, [Span.over(rows, new[:, None], rough=True) for new in starts])
        if not (found := worth(link, None)).earned:  # the winner may well be noise
            plain = Link(rows, Span.over(rows, np.eye(len(rows.x), 1)))
            link = plain if plain.criterion < link.criterion + _DOUBT * found.price else link
        return Stage(link, found)

    def _next(self, stage: Stage) -> Stage:
        last = stage.link
        rows, d = last.rows, len(last.z) + 1
        spans = [_widened(last, new) for new in guesses(rows, last, self._known, self._outer)]
        if d <= self._known:
            spans.append(Span.over(rows, np.eye(len(rows.x), d), rough=True))
        link = _race(rows, spans, last.criterion)
        found = Stage(link, beside(worth(link, last), last), stage.spreads)
        return found if found.worth.earned or not self._derives else _by_spread(stage) or found


def _by_spread(stage: Stage) -> Stage | None:
    """The next stage, if some direction tells the size of this one's errors."""
    last = stage.link
    sizes = Batch(last.others, error_sizes(last), last.rows.weights)
    links = (Link(sizes, Span.over(sizes, new[:, None]), _STEADY) for new in spread_guesses(sizes))
    best = descend(min(links, key=_criterion), _HEATS[1])
    if not (found := beside(worth(best, None), last)).earned:
        return None
    span = _widened(last, last.span.complement @ best.span.basis[:, 0])
    link = descend(rescaled(Link(Derived([last.span])(last.rows), span)), _FINAL_STEPS)
    return Stage(link, found, (*stage.spreads, last.span))


def _widened(link: Link, new: Array) -> Span:
    scale = np.vstack([link.span.scale, [[SCALE * _NEW_SCALE]]])
    return Span.over(link.rows, np.column_stack([link.span.basis, new]), scale, rough=True)


def _race(rows: Batch, spans: list[Span], to_beat: float = np.inf) -> Link:
    """Take a few steps from each start, and finish the winner unless it is hopeless."""
    heat = (descend(Link(rows, span, _STEADY), _HEATS[0]) for span in progress(spans, "starts"))
    leader, *others = nsmallest(2, heat, key=_criterion)
    finalists = [leader, *(x for x in others if not _alike(x.span.basis, leader.span.basis))]
    best = rescaled(min((descend(link, _HEATS[1]) for link in finalists), key=_criterion))
    return descend(best, _FINAL_STEPS, tolerance=0.3) if best.criterion < to_beat else best


def _alike(first: Array, second: Array) -> bool:
    """Whether two orthonormal bases would lead to the same optimum."""
    return bool(np.linalg.svd(first.T @ second, compute_uv=False)[-1] > ALIKE)


def descend(link: Link, steps: int, tolerance: float = 1.0) -> Link:
    """Take Gauss-Newton steps while they lower the criterion by more than the tolerance."""
    for _ in range(steps):
        tick()
        tilt, promise = link.step
        if promise < tolerance:
            break
        trials = (link.tilted(length * tilt) for length in (1, 0.35))
        better = next((trial for trial in trials if trial.criterion < link.criterion), None)
        if better is None:
            break
        link = better
    return link


def _shrunk(link: Link, last: Link) -> Link:
    """The link without its flattest direction, which may well be the last link again."""
    outer = np.einsum("jam,jbm->ab", link.slopes * last.rows.weights, link.slopes)
    basis = link.span.basis @ np.linalg.eigh(outer)[1][:, 1:]
    if _alike(basis, last.span.basis):
        return last
    span = Span.over(last.rows, basis, rough=True)
    return rescaled(descend(Link(last.rows, span, _STEADY), _HEATS[1]))


def rescaled(link: Link) -> Link:
    """Lay a new kernel, which is longer along the axes in which the smooth bends less."""
    bends = link.slopes - link.rows.mean(link.slopes)[:, :, None]
    sizes, axes = np.linalg.eigh(np.einsum("jam,jbm->ab", bends * link.rows.weights, bends))
    shares = (sizes[::-1].clip(0) + 1e-9) / (sizes[-1] + 1e-9)
    scale = SCALE * (shares[:, None] ** 0.25).clip(0.25)
    return Link(link.rows, Span.over(link.rows, link.span.basis @ axes[:, ::-1], scale))

"""Refinement within the few scores that a penalised fit has singled out."""

import numpy as np

from cupfc.data.sources import InMemory
from cupfc.estimators.base import Worth
from cupfc.estimators.penalised.solver import FirstSolver, PenalisedEstimate, Problem, Solver
from cupfc.estimators.pfc.reduction import PFC
from cupfc.estimators.refined.reduction import Refined, check_size
from cupfc.numerics.products import squared_lengths


class NarrowedSolver(Solver):
    """A resample may have too few rows for `check_size`, so only a `strict` fit is held to it."""

    def __init__(self, problem: Problem, first: FirstSolver, strict: bool) -> None:
        self._sample, self._within = problem.source.sample, first.subspace()
        self._strength = first.estimate(first.chosen).strength
        estimator = Refined(PFC(problem.basis, "unstructured"), problem.response)
        start = estimator.first.fit(InMemory.of(self._within.sample, problem.source.sampling))
        if strict:
            check_size(start)
        self._refined, self._least = estimator.from_first(start), min(first.chosen, 1)
        self.max_d = self._refined.max_d

    def estimate(self, d: int) -> PenalisedEstimate:
        within, sample = self._within, self._sample
        columns = within.columns if d else within.columns[:0]
        directions = (within.axes @ self._refined.directions(d))[: len(columns)]
        scores = sample.root_weigh(directions.T @ sample.x[columns], slice(None))
        directions /= np.sqrt(squared_lengths(scores.T) / sample.nobs)
        return PenalisedEstimate(columns, directions, self._refined.relevance(d), self._strength)

    def _worth(self, d: int) -> Worth:
        return self._refined.worth(d)

    def reaches(self, d: int) -> bool:
        return not self._within.is_chance and d <= (self._refined.earned or self._least)

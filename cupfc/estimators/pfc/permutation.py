"""Permutation tests for the dimension."""

from dataclasses import replace

import numpy as np

from cupfc.data.sample import Sample
from cupfc.data.sources import InMemory
from cupfc.estimators.pfc.likelihood import Likelihood
from cupfc.numerics.arrays import Array
from cupfc.numerics.repetition import progress


def permutation_pvalues(
    fit: Likelihood, sample: Sample, top: int, resamples: int, rng: np.random.Generator
) -> Array:
    """P-values for d = 0 to `top`, from the canonical form of the fit's sample.

    Under dimension d, what is left of X after d directions is independent of those directions
    and of y, so its rows are shuffled against them.
    """
    sampling = fit.source.sampling
    rows = sampling.exchangeable_rows(sample)
    x = sample.x[fit.moments.kept].take(rows, axis=1)
    whole = Sample(x, np.zeros(len(x)), sample.y[rows], None, rows)
    solutions = [fit.solution(d) for d in range(min(top + 1, fit.max_d))]
    scores = [solution.vectors.T @ x for solution in solutions]
    exceed = np.ones(len(solutions))
    for _ in progress(range(resamples), "permutations"):
        order = rng.permutation(len(rows))
        shuffled = x.take(order, axis=1)
        for d, (solution, z) in enumerate(zip(solutions, scores, strict=True)):
            mixed = shuffled + solution.loadings @ (z - z.take(order, axis=1))
            source = InMemory.of(replace(whole, x=mixed), sampling)
            refit = Likelihood(source, fit.basis, type(fit.structure), strict=False)
            exceed[d] += refit.lr(d) >= fit.lr(d) - 1e-9
    return np.append(exceed / (resamples + 1), np.nan)[: top + 1]

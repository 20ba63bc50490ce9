"""The group lasso of several targets on whole terms.

It minimises |T - XB|² / 2 + λ Σ w_g |B_g|, where B_g holds all of term g's coefficients for all
the targets. Since λw|B| is the least value of (|B|² / η + λ²w²η) / 2, that is ridge regression
with a prior variance η_g ≥ 0 for each term, and those minimise the smooth, convex

    f(η) = (λ² Σ w_g² η_g - tr CᵀB) / 2,    B = ηU,    U = (I + Gη)⁻¹C,

with G = XᵀX and C = XᵀT. Newton's method finds them in a few steps, even for spectra, whose nearly
equal columns bring coordinate descent to a crawl. It runs on the few terms that could be in use.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import scipy

from cupfc.estimators.penalised.terms import Terms
from cupfc.numerics.arrays import Array
from cupfc.numerics.products import squared_lengths

_RATIO = 0.85  # of each strength to the last; nearer one, the path is finer and slower
_LEAST = 1e-4  # of the first strength, where a path ends that has not run out of rows
_TOLERANCE = 1e-4  # relative, in the conditions for a minimum
_NEWCOMERS = 30  # terms that join the search at once; more take larger solves, and fewer passes
_MAX_STEPS = 50


@dataclass(frozen=True, eq=False)
class Knot:
    """The lasso at one strength."""

    strength: float
    terms: Array  # (s,) those in use, increasing
    sizes: Array  # (s,) |B_g|


def lasso_path(terms: Terms, targets: Array, last: float | None = None) -> Iterator[Knot]:
    """Knots at falling strengths, from the least that keeps no term down to `last`.

    The (k, n) targets have a total variance of one. Each w_g² is the sum of squares that an idle
    term of that width reaches once in G + 1 times, over that of a single column.
    """
    if len(terms.x) + len(targets) < targets.shape[1] / 2:  # only sums of products matter
        both = np.vstack([terms.x, targets])
        values, vectors = np.linalg.eigh(both @ both.T)
        root = vectors * np.sqrt(values.clip(0))
        terms, targets = Terms(root[: -len(targets)], terms.owners), root[-len(targets) :]
    chance, k = 1 / (len(terms) + 1), len(targets)
    costs = terms.chance_level(chance, k) / scipy.special.chdtri(k, chance)

    def pulls(residuals: Array) -> Array:
        return np.sqrt(terms.total(squared_lengths(residuals @ terms.x.T)) / costs)

    pull, variances = pulls(targets), np.zeros(len(terms))
    strength = float(pull.max())
    yield Knot(strength, np.empty(0, dtype=np.intp), np.empty(0))
    last = last or _LEAST * strength
    while strength > last:
        strength = max(_RATIO * strength, last)
        tried = variances > 0
        while True:
            wanting = np.flatnonzero((pull > strength) & ~tried)
            tried[wanting[np.argsort(-pull[wanting], kind="stable")[:_NEWCOMERS]]] = True
            some = np.flatnonzero(tried)
            own = terms.select(some)
            variances[some], slopes = _minimise(
                own, targets, strength**2 * costs[some], variances[some]
            )
            pull = pulls(targets - slopes.T @ own.x)
            if not (pull[~tried] > strength * (1 + _TOLERANCE)).any():
                break
        used = variances[some] > 0
        yield Knot(strength, some[used], np.sqrt(own.total(squared_lengths(slopes.T)))[used])


def _minimise(terms: Terms, targets: Array, costs: Array, variances: Array) -> tuple[Array, Array]:
    """The (G,) η that minimise f, from these, and the (m, k) coefficients. `costs` are λ²w²."""
    gram, products = terms.x @ terms.x.T, terms.x @ targets.T

    def at(variances: Array) -> tuple[float, Array, Array]:
        each = variances[terms.owners]
        inverse = np.linalg.inv(np.eye(len(gram)) + gram * each)
        u = inverse @ products
        return costs @ variances - np.vdot(products * each[:, None], u), u, inverse

    value, u, inverse = at(variances)
    for _ in range(_MAX_STEPS):
        slope = costs - terms.total(squared_lengths(u.T))  # of 2f, as are the value and curvature
        if (np.where(variances > 0, np.abs(slope), -slope) < _TOLERANCE * costs).all():
            break
        curvature = 2 * terms.total(terms.total(inverse @ gram * (u @ u.T)), axis=1)
        curvature += np.eye(len(slope)) * (1e-9 * curvature.diagonal().max())  # for equal columns
        root = np.linalg.cholesky(curvature).T
        aim = root @ variances - scipy.linalg.solve_triangular(root, slope, trans="T")
        step = scipy.optimize.nnls(root, aim, maxiter=30 * len(aim))[0] - variances
        for length in 0.5 ** np.arange(20):
            if (found := at(variances + length * step))[0] <= value:
                break
        variances, (value, u, inverse) = variances + length * step, found
    return variances, u * variances[terms.owners, None]

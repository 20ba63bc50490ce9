"""Screen for terms that act through a square or a product, which no regression on them shows."""

import numpy as np
import scipy

from cupfc.estimators.penalised.terms import Terms
from cupfc.numerics.arrays import Array
from cupfc.numerics.repetition import progress

_FALSE = 0.04  # chance that a round takes an idle term; more finds fainter curves
_MOST = 12  # terms; each takes more passes over the design than the last


def curved_terms(terms: Terms, residuals: Array, scores: Array, roots: Array, size: float) -> Array:
    """Take in turn the column whose square, or product with a partner, best fits what is left.

    The partners are the (d, n) scores and the columns taken. The (k, n) residuals of the targets
    have their rows scaled by `roots`, as the terms do.
    """
    x = np.arcsinh(terms.x / roots)  # so that a few rows do not make up a product
    x -= (x @ roots**2)[:, None]
    squares = x**2
    bends = squares - (squares @ roots**2)[:, None]
    partners, fitted = np.arcsinh(scores), np.ones((1, len(roots)))
    taken: list[int] = []

    def evidence(features: Array, squared: Array, factors: Array) -> Array:
        variances = squared @ (factors**2).T
        return size * ((features @ (factors * roots).T) ** 2 / variances.clip(1e-300)).max(axis=1)

    for _ in progress(range(_MOST), "curved terms"):
        basis = scipy.linalg.orth((fitted * roots).T)
        if basis.shape[1] > size / 3:
            break
        left = residuals - residuals @ basis @ basis.T
        best = evidence(bends, bends**2, left)
        for partner in partners:
            best = np.maximum(best, evidence(x, squares, left * partner))
        best[taken] = 0.0
        tries = (1 + len(partners)) * len(x) * len(left)
        if best[new := int(best.argmax())] < scipy.special.chdtri(1, _FALSE / tries):
            break
        taken.append(new)
        partners = np.vstack([partners, x[new]])
        fitted = np.vstack([fitted, x[new], x[new] * partners])
    return terms.owners[taken]

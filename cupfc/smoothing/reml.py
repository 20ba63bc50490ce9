"""Ridge regression beside some free columns, with each target's penalty chosen by REML.

With the free columns projected out, the penalised ones have orthogonal combinations of squared
lengths s. A penalty λ keeps the share s / (s + λ) of a target's component on each, so one
decomposition serves every target and every penalty. Minus twice the restricted log-likelihood is

    (n - free columns) · log(|t|² - Σ (uᵀt)² / (s + λ)) + Σ log(1 + s / λ).
"""

from dataclasses import dataclass

import numpy as np

from cupfc.numerics.arrays import Array
from cupfc.numerics.threads import map_blocks, parallel, spans, sum_parallel

_PENALTIES = np.logspace(3, -9, 49)  # relative to the largest s
_ROUNDING = 1e-14  # of the penalised columns' sum of squares; a smaller s is not really there


@dataclass(frozen=True, eq=False)
class RidgeFit:
    """The regressions of k targets."""

    free: Array  # (k, f) coefficients
    penalised: Array  # (k, r) coefficients
    inverse: Array  # (k, r) 1 / (s + λ)
    residuals: Array  # (k, n)
    criterion: Array  # (k,) minus twice the restricted log-likelihood, up to a constant
    df: Array  # (k,) traces of the hat matrices


class Ridge:
    """A design of (f + r, n) columns, the first f of them free, with (n,) frequency weights."""

    def __init__(self, columns: Array, f: int, weights: Array) -> None:
        self._columns, self._df = columns, weights.sum() - f
        self._weights = None if (weights == 1).all() else weights
        rooted = columns if self._weights is None else columns * np.sqrt(weights)
        gram = rooted.dot(rooted.T)
        values, vectors = np.linalg.eigh(gram[:f, :f])
        values[values <= 1e-15 * values[-1]] = np.inf
        # Two maps from the columns: to orthonormal free ones, and to orthogonal penalised ones.
        self._free = (vectors / np.sqrt(values)).T
        overlap = self._free @ gram[:f, f:]
        values, vectors = np.linalg.eigh(gram[f:, f:] - overlap.T @ overlap)
        real = values > _ROUNDING * gram[f:, f:].trace()
        self._sizes, vectors = values * real, (vectors * real).T
        self._penalised = np.concatenate([-vectors @ overlap.T @ self._free, vectors], axis=1)

    def fit(
        self,
        targets: Array,
        stiffening: float = 1.0,
        least: float = 0.0,
        within: Array | float = 0.0,
    ) -> RidgeFit:
        """Regress each of (k, n) targets, at `stiffening` times the penalty that REML chooses.

        It chooses among those of at least `least` times the largest s. If rows are means of
        observations, `within` holds the (k,) sums of squares about those means.
        """
        line, rest, components = self._split(targets)
        sizes, f = self._sizes, len(self._free)
        penalties = _PENALTIES[least <= _PENALTIES][:, None] * max(sizes[-1], 1e-8)
        squares = np.einsum("kn,kn->k", self._weigh(rest), rest) + within
        squares = squares - (1 / (sizes + penalties)) @ components.T**2
        criteria = self._df * np.log(np.maximum(squares, 1e-300))
        criteria += np.log1p(sizes / penalties).sum(axis=1, keepdims=True)
        inverse = 1 / (sizes + stiffening * penalties[criteria.argmin(axis=0)])
        slopes = (components * inverse) @ self._penalised
        rest -= slopes @ self._columns
        df = f + inverse @ sizes
        return RidgeFit(
            line + slopes[:, :f], slopes[:, f:], inverse, rest, criteria.min(axis=0), df
        )

    def principal_axes(self, targets: Array, penalty: float) -> Array:
        """(k, k) rotation of orthonormal targets, in order of how well one penalty fits them."""
        _, rest, components = self._split(targets)
        left = self._weigh(rest) @ rest.T - components / (self._sizes + penalty) @ components.T
        return np.linalg.eigh(left)[1].T

    def residuals(self, values: Array, inverse: Array) -> Array:
        """(j, n) values less their smooth, at one target's (r,) `RidgeFit.inverse`."""
        root = self._hat_root(inverse)
        weighted, columns, result = self._weigh(values), self._columns, np.empty(values.shape)
        parts = spans(*values.shape[::-1])
        sums = sum_parallel(lambda rows: weighted[:, rows] @ columns[:, rows].T, parts)
        slopes = sums @ root.T @ root

        def fill(rows: slice) -> None:
            smooth = np.matmul(slopes, columns[:, rows], out=result[:, rows])
            np.subtract(values[:, rows], smooth, out=smooth)

        parallel(fill, parts)
        return result

    def leverages(self, inverse: Array) -> Array:
        """(k, n) diagonals of the hat matrices, at a (k, r) `RidgeFit.inverse`."""
        root = self._hat_root(np.ones(len(self._sizes)))
        shares = np.concatenate([np.ones((len(inverse), len(self._free))), inverse], axis=1)

        def part(rows: slice) -> Array:
            combinations = root @ self._columns[:, rows]
            return shares @ np.square(combinations, out=combinations)

        parts = map_blocks(part, self._columns.shape[1], 2 * len(root))
        return self._weigh(np.concatenate(parts, axis=1))

    def _hat_root(self, inverse: Array) -> Array:
        """The map from the columns to a root of the hat matrix."""
        f = len(self._free)
        root = np.zeros((len(self._columns),) * 2)
        root[:f, :f], root[f:] = self._free, self._penalised * np.sqrt(inverse)[:, None]
        return root

    def _weigh(self, values: Array) -> Array:
        return values if self._weights is None else values * self._weights

    def _split(self, values: Array) -> tuple[Array, Array, Array]:
        """Slopes on the free columns, what those leave, and its components on the others."""
        free = self._columns[: len(self._free)]
        line = self._weigh(values) @ free.T @ self._free.T @ self._free
        rest = values - line @ free
        return line, rest, self._weigh(rest) @ self._columns.T @ self._penalised.T

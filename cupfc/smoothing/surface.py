"""Smooth functions of a few scores: a linear part plus a penalised low-rank Matérn process.

The process dies away outside the data, where the linear part takes over, and REML switches it off
when the data are linear.
"""

from dataclasses import dataclass

import numpy as np

from cupfc.numerics.arrays import Array
from cupfc.numerics.threads import map_blocks
from cupfc.smoothing.kernels import Matern
from cupfc.smoothing.reml import Ridge, RidgeFit

_LEAST_BLOCK = 600  # rows; a block with fewer spends its time on calls


@dataclass(frozen=True, eq=False)
class Surface:
    """k fitted functions of d scores."""

    kernel: Matern
    scale: Array  # (d, 1) from scores to the kernel's units
    level: Array  # (k, 1)
    slopes: Array  # (k, d)
    heights: Array  # (k, c) of the kernel at each centre

    def __call__(self, z: Array) -> Array:
        """(k, m) values at (d, m) scores."""
        parts = map_blocks(
            lambda rows: self.heights @ self.kernel(z[:, rows] * self.scale),
            z.shape[1],
            self.heights.shape[1],
        )
        return self.level + self.slopes @ z + np.concatenate(parts, axis=1)

    def gradient(self, z: Array, rates: Array | None = None) -> Array:
        """(k, d, m) gradients at (d, m) scores, where the kernel's `rates` may be known."""
        curved = self.kernel.gradient(z * self.scale, self.heights, rates)
        return self.slopes[:, :, None] + curved * self.scale


class SurfaceDesign:
    """The regression on (d, n) scores, decomposed once for any number of targets."""

    def __init__(self, z: Array, weights: Array, kernel: Matern, scale: Array) -> None:
        self._kernel, self._scale, self._whitener = kernel, scale, kernel.whitener
        (d, n), c = z.shape, len(self._whitener)
        self._z, columns = z, np.empty((1 + d + c, n))
        columns[0], columns[1 : 1 + d] = 1, z

        def fill(rows: slice) -> tuple[slice, Array]:
            values, rates = kernel.with_rates(z[:, rows] * scale)
            np.matmul(self._whitener, values, out=columns[1 + d :, rows])
            return rows, rates

        self._rates = map_blocks(fill, n, 2 * c, _LEAST_BLOCK)
        self.ridge = Ridge(columns, 1 + d, weights)

    def gradient(self, fit: RidgeFit) -> Array:
        """(k, d, n) gradients of a fit of `ridge`, at the design's own scores."""
        surface = self.surface(fit)
        parts = [surface.gradient(self._z[:, rows], rates) for rows, rates in self._rates]
        return np.concatenate(parts, axis=2)

    def surface(self, fit: RidgeFit) -> Surface:
        """The functions that a fit of `ridge` describes."""
        heights = fit.penalised @ self._whitener
        return Surface(self._kernel, self._scale, fit.free[:, :1], fit.free[:, 1:], heights)

"""The kernel smooth against its dense form and finite differences."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from cupfc.smoothing.kernels import Matern, spread_out
from cupfc.smoothing.surface import SurfaceDesign


def fitted(order):
    rng = np.random.default_rng(0)
    z, weights = rng.normal(size=(2, 80)), rng.integers(1, 4, 80).astype(float)
    targets = np.array([np.sin(2 * z[0]), z[0] * z[1]]) + rng.normal(0, 0.2, (2, 80))
    scale = np.array([[0.7], [0.4]])
    design = SurfaceDesign(z, weights, Matern(spread_out(z * scale, weights, 15), order), scale)
    return z, weights, targets, design, design.ridge.fit(targets)


@pytest.mark.parametrize("order", [1.5, 2.5])
def test_gradient_matches_finite_differences(order):
    z, _, _, design, fit = fitted(order)
    surface = design.surface(fit)
    for j, step in enumerate(1e-5 * np.eye(2)[:, :, None]):
        slopes = (surface(z + step) - surface(z - step)) / 2e-5
        assert_allclose(surface.gradient(z)[:, j], slopes, atol=1e-5)


@pytest.mark.parametrize("order", [1.5, 2.5])
def test_matches_a_dense_penalised_regression(order):
    z, weights, targets, design, fit = fitted(order)
    surface = design.surface(fit)
    kernel, penalty = surface.kernel, np.zeros((18, 18))
    columns = np.vstack([np.ones(80), z, kernel(z * surface.scale)])
    penalty[3:, 3:] = kernel(kernel.centres) * (1 / fit.inverse[0, 0] - design.ridge._sizes[0])
    hat = columns.T @ np.linalg.solve(columns * weights @ columns.T + penalty, columns * weights)
    assert_allclose(surface(z)[0], hat @ targets[0], atol=1e-7)
    assert_allclose(fit.residuals, targets - surface(z), atol=1e-7)
    assert_allclose(design.ridge.leverages(fit.inverse)[0], np.diag(hat), atol=1e-7)
    assert_allclose(design.ridge.residuals(z**2, fit.inverse[0]), z**2 - z**2 @ hat.T, atol=1e-7)
    assert fit.df[0] == pytest.approx(np.trace(hat))

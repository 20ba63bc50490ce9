import numpy as np
import pytest
from scipy.stats import rankdata

from cupfc.smoothing.targets import class_indicators, rank_polynomials


@pytest.mark.parametrize(("targets", "count"), [(rank_polynomials, 4), (class_indicators, 6)])
def test_targets_are_orthonormal_and_take_weights_as_repeats(targets, count):
    rng = np.random.default_rng(0)
    y, weights = rng.integers(7, size=60), rng.integers(1, 4, 60)
    found = targets(y, weights).repeat(weights, axis=1)
    np.testing.assert_allclose(found, targets(y.repeat(weights), np.ones(weights.sum())))
    np.testing.assert_allclose(found.mean(axis=1), 0, atol=1e-12)
    np.testing.assert_allclose(np.cov(found, bias=True), np.eye(count), atol=1e-12)


@pytest.mark.parametrize("levels", [2, 3, 40])
def test_rank_polynomials_match_a_qr_of_the_powers(levels):
    y = np.random.default_rng(1).integers(levels, size=90)
    q, r = np.linalg.qr(np.vander(rankdata(y) / 90, min(levels, 5), increasing=True))
    expected = (q * np.sign(np.diag(r))).T[1:] * np.sqrt(90)
    np.testing.assert_allclose(rank_polynomials(np.exp(y), np.ones(90)), expected, atol=1e-9)

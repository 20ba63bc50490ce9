import numpy as np
import pandas as pd
import pytest
from common import regression

import cupfc
from cupfc.estimators.pfc import independent
from cupfc.numerics import downdating


@pytest.mark.parametrize("tied", [False, True])
def test_leading_vectors_are_those_of_the_dense_matrix(tied):
    rng = np.random.default_rng(0)
    diagonal = np.sort(rng.exponential(size=150).round(0 if tied else 9))[::-1]
    along = rng.normal(size=(150, 2)) / 8
    (values,), (vectors,) = downdating.leading_after(
        diagonal, along[None], 3, downdating.less_square
    )
    matrix = np.diag(diagonal) - along @ along.T
    np.testing.assert_allclose(values, np.linalg.eigvalsh(matrix)[:-4:-1], rtol=1e-11)
    np.testing.assert_allclose(matrix @ vectors, vectors * values, atol=1e-6)


@pytest.mark.parametrize(
    ("structure", "n", "p", "tolerance"),
    [("unstructured", 150, 70, 1e-7), ("isotropic", 30, 210, 1e-7), ("diagonal", 30, 210, 2e-3)],
)
def test_downdated_tests_of_terms_are_those_of_refits(structure, n, p, tolerance, monkeypatch):
    results = cupfc.CUPFC(*regression(n, p), structure=structure).fit(d=2, robust=False)

    def tables():
        return pd.concat([results.drop1(), results.test_terms(["x1", "x5", "x9"])])

    quick = tables()
    monkeypatch.setattr(independent, "_MANY", np.inf)
    monkeypatch.setattr(downdating, "_SMALL", np.inf)
    pd.testing.assert_frame_equal(quick, tables(), rtol=tolerance)


def test_step_among_many_marginal_terms_leaves_only_significant_ones():
    rng = np.random.default_rng(0)
    y, x = rng.normal(size=60), rng.normal(size=(60, 400))
    x[:, :3] += 2 * y[:, None]
    smaller = cupfc.CUPFC(y, x, structure="diagonal").fit(d=1).step(alpha=0.01)
    assert {"x1", "x2", "x3"} <= set(smaller.selected)
    assert len(smaller.selected) < 15
    assert smaller.drop1().pvalue.max() <= 0.01 < smaller.path.pvalue.min()

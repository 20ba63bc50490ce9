"""Rows that agree by chance, as against copies of one observation."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import cupfc


def survey(n, seed=0):
    rng = np.random.default_rng(seed)
    rows = pd.DataFrame({"age": rng.integers(20, 60, n), "a": rng.integers(2, size=n)})
    rows["b"] = rng.integers(2, size=n)
    return rows.assign(y=1 * (rng.logistic(size=n) < 0.03 * (rows.age - 40) + rows.a - 2))


def test_discrete_predictors_and_a_binary_response_give_the_effects_of_logistic_regression():
    rows = survey(600)
    results = cupfc.fit("y ~ .", rows)
    known = smf.logit("y ~ age + a + b", rows).fit(disp=0).get_margeff(dummy=False)
    found = results.get_margeff("a").summary_frame().iloc[0]
    assert results.predict().mean() == pytest.approx(rows.y.mean(), abs=0.01)
    assert found.effect == pytest.approx(known.margeff[1], rel=0.25)
    assert found.std_err < 1.5 * known.margeff_se[1]


@pytest.mark.parametrize("shaken", ["age", "y"])
def test_rows_that_could_not_agree_by_chance_count_once(shaken):
    rng, rows = np.random.default_rng(1), survey(200)
    rows[shaken] += rng.normal(0, 0.1, 200)
    results = cupfc.fit("y ~ .", rows, freq_weights=rng.integers(1, 4, 200))
    assert results._fit.prepared.predictor.folds.sample.nobs <= 200

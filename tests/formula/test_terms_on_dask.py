"""Terms on a Dask frame mean what they mean in pandas, or are refused."""

from importlib import import_module

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import cupfc

survey = import_module("cupfc.fitting.partitioned.survey")


@pytest.fixture
def rows(monkeypatch):
    """Six times as many rows as the sample holds."""
    monkeypatch.setattr(survey, "_ROWS", 500)
    rng, n = np.random.default_rng(0), 3_000
    data = pd.DataFrame({"x": rng.lognormal(size=n), "w": rng.normal(size=n)})
    data["y"], data["n"] = data.x + data.w + rng.normal(size=n), rng.integers(0, 3, n)
    data["b"] = pd.Series(rng.choice(np.array([True, False, None]), n), dtype=object)
    data["g"] = np.where(data.index < 1_000, "True", rng.choice(["True", "maybe"], n))
    data.loc[[1_500, 2_000], ["w", "n"]] = np.nan, 1
    data.loc[2_500, ["g", "n"]] = "a rare one", 1
    return data.set_axis(pd.date_range("2020", periods=n))


@pytest.mark.parametrize(
    ("terms", "weights"),
    [
        ("I(x / x.sum()) + sqrt(w - min(w))", None),
        ("I(x / sum(x)) + I(w > w.mean())", "n"),
        ("cut(x, 6) + w.fillna(w.median())", None),
        ("I(b == TRUE) + ifelse(b, x, 0) + w", None),
        ("b + g + I(x * x.index.month)", None),
        ("as.numeric(factor(g)) + I(x * (g == 'True'))", None),
    ],
)
def test_terms_are_those_of_pandas(rows, terms, weights):
    found, wanted = (
        cupfc.fit(f"y ~ {terms}", data, d=1, freq_weights=weights)
        for data in (dd.from_pandas(rows, 3), rows)
    )
    assert (found.nobs, found.n_dropped) == (wanted.nobs, wanted.n_dropped)
    pd.testing.assert_series_equal(found.mu, wanted.mu)
    assert_allclose(found.transform(rows), wanted.transform(rows), atol=0.02, rtol=0.02)


@pytest.mark.parametrize(
    "formula", ["y ~ x.shift(1)", "y ~ x.cumsum()", "y ~ x.rank()", "y ~ w.ffill()", "y.diff() ~ x"]
)
def test_terms_across_rows_are_refused(rows, formula):
    with pytest.raises(cupfc.FormulaError, match=r"depends on other rows.*Dask"):
        cupfc.fit(formula, dd.from_pandas(rows, 3))


def test_past_the_limit_only_what_a_sample_can_estimate(rows, monkeypatch):
    monkeypatch.setattr(survey, "MAX_GATHERED", 1_000)
    data = dd.from_pandas(rows, 3)
    assert abs(cupfc.fit("y ~ I(w - w.mean()) + x", data).mu.iloc[0]) < 3 / np.sqrt(500)
    with pytest.raises(cupfc.FormulaError, match="summary of all rows"):
        cupfc.fit("y ~ I(x / x.sum())", data)


def test_rows_kept_for_rare_responses_do_not_move_a_mean(rows):
    rows["y"] = rows.y.where(rows.w > 1, 0)
    results = cupfc.fit("y ~ center(w) + x", dd.from_pandas(rows, 3))
    assert abs(results.mu.iloc[0]) < 3 / np.sqrt(500)

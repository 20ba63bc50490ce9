"""Dask frames, against the same rows in memory."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from conftest import make_frame
from distributed import Client
from numpy.testing import assert_allclose
from repeats_and_dask import RESPONSES, beside_pandas
from simulate import span_error

import cupfc


@pytest.fixture(scope="module")
def rows():
    data = make_frame(60_000)
    data["y"] += np.random.default_rng(0).normal(0, 0.1, len(data))
    data.loc[::100, "x1"] = np.nan
    data.loc[59_990:59_992, "g"] = "rare"
    return data


def test_parquet_on_a_cluster_sorted_with_an_empty_file(rows, tmp_path):
    ordered = rows.sort_values("y").astype({"g": "string"})
    for k, (start, stop) in enumerate([(0, 25_000), (0, 0), (25_000, 25_010), (25_010, None)]):
        ordered.iloc[start:stop].to_parquet(tmp_path / f"{k}.parquet", index=False)
    formula = "y ~ . - x3 + scale(x3) + I(x2^2)"
    with Client(n_workers=2, threads_per_worker=1, dashboard_address=None, host="127.0.0.1"):
        results = cupfc.fit(formula, dd.read_parquet(tmp_path), d=2)
    whole = cupfc.fit(formula, rows, d=2)
    assert (results.nobs, results.n_dropped) == (whole.nobs, whole.n_dropped)
    assert span_error(results.transform(rows).dropna(), whole.reduction) < 1e-3
    assert_allclose(results.dimension_table().lr[:3], whole.dimension_table().lr[:3], rtol=0.01)
    assert_allclose(*(x.dimension_table().lr_pvalue for x in (results, whole)), atol=0.02)
    assert (results.predict(rows) - whole.predict(rows)).std() < 0.05
    assert "need all rows in memory" in str(results.summary())


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ .", {"structure": "diagonal"}),
        ("y ~ .", {"structure": "isotropic", "basis": cupfc.Cumulative([8.0, 9.5, 12.0])}),
        ("y ~ .", {"freq_weights": "k", "basis": cupfc.Cumulative(weight="cume")}),
        ("y ~ . + I(x1 + 1e-5 * x2^2)", {"basis": cupfc.Slices([8.0, 10.0])}),
        ("g ~ .", {}),
    ],
)
def test_options(rows, formula, options):
    results = cupfc.fit(formula, dd.from_pandas(rows, 3), d=1, **options)
    whole = cupfc.fit(formula, rows, d=1, **options)
    assert span_error(results.transform(rows).dropna(), whole.reduction) < 1e-3
    assert_allclose(results.mu, whole.mu)
    assert results.aic == pytest.approx(whole.aic, rel=1e-5)


def test_seeded_saved_and_frank_about_what_needs_rows(rows, tmp_path):
    results = cupfc.fit("y ~ .", dd.from_pandas(rows, 3))
    results.save(tmp_path / "fit.cupfc")
    for other in (cupfc.fit("y ~ .", dd.from_pandas(rows, 3)), cupfc.load(tmp_path / "fit.cupfc")):
        pd.testing.assert_series_equal(other.predict(rows[:50]), results.predict(rows[:50]))
        assert str(other.summary()) == str(results.summary())
    for call in (
        lambda: results.reduction,
        lambda: results.bse,
        results.predict,
        results.drop1,
        results.bootstrap,
        results.structure_table,
        results.cv_table,
        lambda: cupfc.fit("y ~ .", dd.from_pandas(rows, 3), basis=cupfc.Polynomial(2)),
    ):
        with pytest.raises(cupfc.CUPFCError, match="needs all rows in memory"):
            call()


def test_the_sample_follows_weights_and_keeps_rare_responses(rows):
    heavy = rows.assign(w=np.where(rows.index % 6_001 == 7, 100_000, 1))
    results, whole = (
        cupfc.fit("y ~ .", data, d=1, freq_weights="w")
        for data in (dd.from_pandas(heavy, 3), heavy)
    )
    assert_allclose(
        results.predict(heavy[heavy.w > 1]), whole.predict(heavy[heavy.w > 1]), atol=0.1
    )
    three = rows.assign(y=(2 * (rows.y > 10)).mask(rows.index == 5, 1))
    assert list(cupfc.fit("y ~ .", dd.from_pandas(three, 3)).beta.index) == [0, 1]


def test_many_dimensions_under_diagonal_errors():
    rng = np.random.default_rng(0)
    codes = np.arange(2_000) % 16
    data = pd.DataFrame(rng.normal(size=(2_000, 20)) + 3 * np.eye(20)[codes]).add_prefix("x")
    data["y"] = np.array(list("abcdefghijklmnop"))[codes]
    results = cupfc.fit("y ~ .", dd.from_pandas(data, 2), structure="diagonal")
    assert results.d == 15 and "LRT AIC BIC" in str(results.summary())


@pytest.mark.parametrize("kind", RESPONSES)
def test_predictions_agree_with_those_in_memory(kind):
    y, bands, whole = beside_pandas(np.random.default_rng(0), kind, 200_000)
    found, known = bands["mean"], whole["mean"]
    if kind != "rare class":
        covered = y.between(bands.obs_ci_lower, bands.obs_ci_upper).mean()
        assert 0.87 <= covered <= (1 if kind == "mostly zero" else 0.93)  # a limit may be a tie
    assert found.mean() == pytest.approx(known.mean(), rel=0.06)
    assert (found - known).abs().mean() < 0.25 * known.mean()


def test_new_rows_in_a_dask_frame_give_lazy_results(rows):
    new, calls = rows[:500], []
    lazy = dd.from_pandas(new, 3).map_partitions(lambda x: calls.append(len(x)) or x, meta=new[:0])
    numbers, classes = cupfc.fit("y ~ . + log(k)", rows[:900]), cupfc.fit("g ~ .", rows[:900], d=1)
    for call in (
        numbers.predict,
        numbers.transform,
        lambda x: numbers.get_prediction(x).summary_frame(0.1),
        classes.predict_proba,
    ):
        calls.clear()
        found = call(lazy)
        assert not any(calls)
        assert_allclose(found.compute(), call(new), atol=1e-12)
    assert (
        classes.predict(lazy).compute().dropna().tolist() == classes.predict(new).dropna().tolist()
    )


def test_a_variance_that_overflows_is_named(rows):
    with pytest.raises(cupfc.DataError, match="'x2' is so large"):
        cupfc.fit("y ~ .", dd.from_pandas(rows.assign(x2=rows.x2 * 1e200), 3))


def test_more_columns_than_rows_with_a_tied_response():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(30, 40))).add_prefix("x").assign(y=np.arange(30) % 4)
    found, known = (
        cupfc.fit("y ~ .", each, structure="diagonal", d=1)
        for each in (dd.from_pandas(data, 2), data)
    )
    assert_allclose(found.directions, known.directions, atol=1e-8)

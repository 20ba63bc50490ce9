"""Names that could be misread, unusual columns, and advice that works when it is followed."""

import datetime
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import cupfc


def model(formula, data, **options):
    return cupfc.CUPFC.from_formula(formula, data, **options)


@pytest.mark.parametrize(
    ("name", "formula"),
    [
        ("x1-x2", "y ~ x3 + x1-x2"),
        ("x1:x2", "y ~ . - x1:x2"),
        ("x1/k", "y ~ log(x1/k)"),
        ("x1 * x2", "y ~ x1 * x2"),
        (1, "y ~ . - 1"),
        (0, "y ~ 0 + x1"),
    ],
)
def test_a_bare_name_that_reads_as_an_operator(df, name, formula):
    df[name] = df.x3**2
    with pytest.raises(cupfc.FormulaError, match=f"backticks, as `{re.escape(str(name))}`"):
        model(formula, df)
    assert model(f"y ~ I(x1 - x2) + `{name}`", df).term_names == ["I(x1 - x2)", str(name)]


@pytest.mark.parametrize("separator", ["_", " ", ".0."])
def test_labels_made_of_digits_are_a_factor(df, separator):
    df["g"] = (df.k % 2).astype(str) + separator + (df.k % 3).astype(str)
    assert len(model("y ~ g", df).exog_names) == 6 - 1


@pytest.mark.parametrize("number", ["1,234.5", "1.234,5", "1 234", "12,34,567", "1'234"])
def test_numbers_in_thousands_are_still_numbers(df, number):
    with pytest.raises(cupfc.DataError, match="numbers as text"):
        model("y ~ g", df.assign(g=np.where(df.k > 4, number, number.replace("3", "9"))))


TIMES = {
    "date": lambda k: pd.Timestamp("2020") + pd.to_timedelta(k, "h"),
    "date objects": lambda k: (pd.Timestamp("2020") + pd.to_timedelta(k, "D")).dt.date,
    "duration": lambda k: pd.to_timedelta(k, "min"),
    "duration objects": lambda k: pd.to_timedelta(k, "min").astype(object),
    "period": lambda k: pd.Series(pd.period_range("2020-08", periods=9, freq="M")[k]),
    "time of day": lambda k: k.map(lambda minute: datetime.time(9, minute)),
}


@pytest.mark.parametrize("kind", TIMES)
def test_advice_on_times_works_and_loses_nothing(df, kind):
    df["when"] = TIMES[kind](df.k).mask(df.index == 3)
    with pytest.raises(cupfc.DataError, match="make a number") as caught:
        model("y ~ x1 + when", df)
    term = re.search(r"as in (.*?)( or |, which|\.$)", str(caught.value))[1]
    results = cupfc.fit(f"y ~ x1 + {term}", df, d=1)
    assert np.corrcoef(results.model.exog[:, 1], df.k.drop(3))[0, 1] == pytest.approx(1)
    assert_allclose(results.transform(df[4:6]), results.reduction.loc[4:5])


def test_a_polars_series_of_weights_is_no_predictor(df):
    frame = pl.from_pandas(df)
    found = cupfc.fit("y ~ .", frame, freq_weights=frame["k"], d=1)
    assert_allclose(found.directions, cupfc.fit("y ~ .", df, freq_weights="k", d=1).directions)


def test_polars_types(df):
    df.loc[0, "g"], df["t"] = "c", pd.date_range("2020", periods=90, freq="h", tz="Asia/Tokyo")
    df["id"] = (df.k + 2**60).astype("Int64").mask(df.index == 4)
    frame = pl.from_pandas(df).with_columns(
        pl.col("g").cast(pl.Categorical),
        huge=pl.col("k").cast(pl.Int128) * 2**62 * 4,
        nested=pl.concat_list("x1", "x2"),
        grade=pl.col("g").cast(pl.Enum(["c", "a", "b"])),
    )
    formula = "y ~ x1 + g + t.dt.hour + C(id)"
    for rows in (frame, frame.reverse()):
        assert model(formula, rows).exog_names == model(formula, df).exog_names
    assert_allclose(model(formula, frame).exog, model(formula, df).exog)
    assert model("y ~ grade", frame).exog_names == ["grade[T.a]", "grade[T.b]"]
    assert_allclose(model("y ~ huge", frame).exog[:, 0], df.k * 2.0**64)


def test_polars_needs_no_pyarrow():
    script = """
import sys
sys.modules["pyarrow"] = None
import cupfc, polars as pl
rows = pl.DataFrame({"y": [1.0, 3, 2, 5, 4, 7], "x": [1, 2, None, 3, 5, 4], "g": list("ababab")})
print(cupfc.fit("y ~ .", rows, d=0).nobs, len(cupfc.CUPFC(rows["y"], rows["x"]).endog))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "5 5\n"


def test_arrays_get_no_advice_about_formulas(df):
    with pytest.raises(cupfc.DataError, match="exog has no columns"):
        cupfc.CUPFC(df.y, np.empty((90, 0)))
    for column in (np.arange(90), df.k.astype(str), np.nan):
        with pytest.raises(cupfc.DataError, match=r"'store_id'.*drop it from") as caught:
            cupfc.CUPFC(df.y, df[["x1"]].assign(store_id=column))
        assert not re.search(r"formula|C\(|\. - ", str(caught.value))


def test_a_design_too_large_to_build_is_refused():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({name: pd.Categorical(rng.integers(0, 300, 20_000)) for name in "ab"})
    with pytest.raises(cupfc.DataError, match="limit of 1,000,000,000 values"):
        model("y ~ a * b", data.assign(y=rng.normal(size=20_000)), structure="diagonal")


def test_bands_of_a_number_are_a_factor():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(
        {"age": rng.choice(["<25", "25-29", "30-35", ">35"], 80, p=[0.4, 0.1, 0.1, 0.4])}
    )
    results = cupfc.fit("y ~ age", rows.assign(y=rng.normal(size=80)), d=1)
    assert len(results.directions) == 3

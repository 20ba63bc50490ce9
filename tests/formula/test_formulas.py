"""R's formulas, each against columns computed by hand or by patsy."""

import gc
import math
import random
import re
import weakref

import numpy as np
import pandas as pd
import patsy
import pytest
from numpy.testing import assert_allclose
from simulate import span_error

import cupfc


def model(formula, data, **env):
    return cupfc.CUPFC.from_formula(formula, data, env=env)


@pytest.mark.parametrize(
    ("formula", "terms"),
    [
        ("y ~ .", "x1 x2 x3 k g"),
        ("y~.-x3", "x1 x2 k g"),
        ("y ~ . - Q('x3') - `k` - C(g)", "x1 x2"),
        ("y ~ . + C(g)", "x1 x2 x3 k C(g)"),
        ("y ~ . + factor(k)", "x1 x2 x3 factor(k) g"),
        ("y ~ . - k + C(k) - y", "x1 x2 x3 g C(k)"),
        ("y ~ . + I(x1**2) + I(x1 ^ 2)", "x1 x2 x3 k g I(x1**2)"),
        ("y ~ (. - k - g)**2", "x1 x2 x3 x1:x2 x1:x3 x2:x3"),
        ("y ~ (x1 + x2 + g)^2 - x2:x1", "x1 x2 g x1:g x2:g"),
        ("y ~ .:g - k:g", "g x1:g x2:g x3:g"),
        ("y ~ g / x1 + x2 %in% g", "g g:x1 x2:g"),
        ("y ~ g + C(g):x1", "C(g) C(g):x1"),
        ("log(y) ~ . - 1", "x1 x2 x3 k g"),
        ("I(y / k) ~ 0 + .", "x1 x2 x3 g"),
        ("Q('y') ~ -1 + x1 +\n np.log(k + 0.5)", "x1 np.log(k+0.5)"),
    ],
)
def test_terms(df, formula, terms):
    assert [name.replace(" ", "") for name in model(formula, df).term_names] == terms.split()


@pytest.mark.parametrize(
    ("term", "expected"),
    [
        ("I(k^2)", lambda d: d.k**2),
        ("I(-k^2 + 2 * x1^2)", lambda d: -(d.k**2) + 2 * d.x1**2),
        ("I(k^30)", lambda d: d.k.astype(float) ** 30),
        ("log(k) + exp(x1) + sqrt(k)", lambda d: np.c_[np.log(d.k), np.exp(d.x1), np.sqrt(d.k)]),
        ("log(k, 2)", lambda d: np.log2(d.k)),
        ("scale(x1)", lambda d: (d.x1 - d.x1.mean()) / d.x1.std()),
        ("I(x1 - mean(x1))", lambda d: d.x1 - d.x1.mean()),
        ("I((x1 > 0) + (x2 > 0))", lambda d: 1.0 * (d.x1 > 0) + (d.x2 > 0)),
        ("I((x1 > 0) | (g == 'a'))", lambda d: (d.x1 > 0) | (d.g == "a")),
        ("I(x1 > 0 & k == 2 | !x2 > 0)", lambda d: (d.x1 > 0) & (d.k == 2) | (d.x2 <= 0)),
        ("I(g %in% c('a', 'c'))", lambda d: d.g != "b"),
        ("pmax(x1, x2, x3)", lambda d: d[["x1", "x2", "x3"]].max(axis=1)),
        ("scale(k, center=5, scale=2)", lambda d: (d.k - 5) / 2),
        ("exp(x1 > 0)", lambda d: np.exp(1.0 * (d.x1 > 0))),
        ("as.numeric(factor(g))", lambda d: d.g.map({"a": 1, "b": 2, "c": 3})),
        ("relevel(g, 2)", lambda d: np.c_[d.g == "a", d.g == "c"]),
        ("cut(k, 2)", lambda d: d.k > 4.5),
        ("ifelse(x1 > 0, x2, pi)", lambda d: np.where(d.x1 > 0, d.x2, np.pi)),
        ("poly(k, 2, raw=TRUE)", lambda d: np.c_[d.k, d.k**2]),
        ("k.map(lambda v: min(v, 4))", lambda d: d.k.clip(upper=4)),
        ("relevel(g, 'c')", lambda d: np.c_[d.g == "a", d.g == "b"]),
    ],
)
def test_values(df, term, expected):
    design = model(f"y ~ {term}", df).exog
    wanted = np.asarray(expected(df), dtype=float).reshape(90, -1)
    assert_allclose(design, wanted, atol=1e-12 * max(1, abs(wanted).max()))


@pytest.mark.parametrize(
    "right",
    [
        "g * x1",
        "g:x1 + g:C(k > 4)",
        "g * C(k > 4) * x1",
        "C(g, Sum) + C(k, Poly)",
        "C(g, Treatment('b'))",
        "C(g, levels=['c', 'a', 'b'])",
        "bs(x1, df=5) + bs(x2, knots=[0], degree=2):g",
        "cr(x1, df=4, constraints='center') + cc(x2, df=4)",
        "center(x1) + standardize(x2)",
    ],
)
def test_columns_match_patsy(df, right):
    theirs, ours = patsy.dmatrix(right, df, return_type="dataframe"), model(f"y ~ {right}", df)
    assert sorted(ours.exog_names) == sorted(theirs.columns[1:])
    assert_allclose(ours.exog, theirs[ours.exog_names], atol=1e-10)


def test_poly_and_ns_have_the_columns_of_r(df):
    q, r = np.linalg.qr(np.vander(df.x1, 4, increasing=True))
    assert_allclose(model("y ~ poly(x1, 3)", df).exog, (q * np.sign(np.diag(r)))[:, 1:], atol=1e-12)
    x, knots = df.x1.to_numpy()[:, None], df.x1.quantile([0, 1 / 3, 2 / 3, 1]).to_numpy()
    cubes = ((x - knots[:-1]).clip(0) ** 3) / (knots[-1] - knots[:-1])
    natural, ours = np.c_[x, cubes[:, :2] - cubes[:, 2:]], model("y ~ ns(x1, df=3)", df).exog
    assert span_error(ours - ours.mean(axis=0), natural - natural.mean(axis=0)) < 1e-8


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ . - x33", "'x33' is not a column.*Did you mean x3"),
        ("y ~ . + y", "response cannot be a predictor"),
        ("log(y) ~ x1 + sqrt(y)", "response cannot be a predictor"),
        ("y ~ . - log(k)", r"log\(k\) is not a term"),
        ("y ~ x1 + x2^2", r"write I\(x2\^2\)"),
        ("y ~ x2**2", r"write I\(x2\*\*2\)"),
        ("y ~ x1 + (1 | g)", r"no random effects.*C\(g\)"),
        ("y ~ 2 * x1", "out of place"),
        ("y ~ 1", "no predictor"),
        ("x1 + x2", "needs a response"),
        ("y + k ~ x1", "several responses"),
        ("y ~ log(x1", "not closed"),
        ("y ~ foo(x1)", "'foo' is not a known function"),
        ("y ~ df.x1", '"df.x1" reads'),
        ("y ~ df$x1", "names alone"),
        ("y ~ x1 + outside", "'outside' is not a column"),
        ("y ~ I(x1 * outside)", "not follow new rows"),
        ("y ~ log(x1)", r'"log\(x1\)" is NaN or infinite in \d+ rows'),
        ("y ~ I(1 / (k - 1))", r"infinite in \d+ rows"),
        ("y ~ I(g * 2)", "arithmetic on text"),
        ("y ~ ifelse(g, x1, 0)", "arithmetic on text"),
        ("y ~ log(x1.2)", "x1.2"),
        ("y ~ C(g, Treatment('z'))", "contrast"),
        ("poly(y, 2) ~ x1", "single column"),
    ],
)
def test_errors(df, formula, message):
    with pytest.raises(cupfc.CUPFCError, match=message):
        model(formula, df, df=df, outside=np.arange(90.0))


NAMES = ["a b", "Sepal.Length", "class", "größe", "मूल्य", "温度", 7, "1/0", "it's", "log", "C", "np"]


@pytest.mark.parametrize("name", NAMES)
def test_any_name(df, name):
    renamed, expected = df.rename(columns={"k": name}), cupfc.fit("y ~ . + log(k)", df, d=1)
    bare = re.fullmatch(r"[^\W\d][^ /']*", str(name))
    for spelling in [f"`{name}`", f"Q({name!r})", *([name] if bare else [])]:
        results = cupfc.fit(f"y ~ . + np.log({spelling}) + C(g)", renamed, d=1)
        assert results.directions.index[3] == str(name)
        assert_allclose(results.transform(renamed), expected.reduction)


def test_names_and_values_are_never_evaluated(df, tmp_path):
    code = f"open({str(tmp_path / 'ran')!r}, 'w')"
    data = df.rename(columns={"x1": code, "x2": "a`b"}).replace({"g": {"b": code}})
    assert code in cupfc.fit("y ~ .:g", data).summary().as_csv()
    assert not list(tmp_path.iterdir())


def test_callers_names(df):
    C, scale, log = 3, 2.0, math.log  # noqa: F841
    found = cupfc.fit("y ~ C(g) + I(scale(x1) * scale + C) + log(k)", df).model.exog
    assert_allclose(found[:, 2], 2 * (df.x1 - df.x1.mean()) / df.x1.std() + 3)
    assert_allclose(found[:, 3], np.log(df.k))
    assert_allclose(model("y ~ scale(x1)", df, scale=lambda x: x / 9).exog[:, 0], df.x1 / 9)


def test_only_the_names_used_are_kept_and_constants_are_copied(df):
    def fit():
        unused, knots = np.ones(3), [0.0]

        def half(x):
            return x / 2

        results = cupfc.fit("y ~ half(x1) + bs(x2, knots=knots)", df)
        knots[0] = 1.0
        return results, weakref.ref(unused)

    results, unused = fit()
    gc.collect()
    assert unused() is None
    assert_allclose(results.transform(df), results.reduction)


def test_twenty_thousand_terms():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(12, 20_000))).add_prefix("x").assign(y=np.arange(12))
    typed = cupfc.fit("y ~ " + " + ".join(data.columns[:-1]), data, structure="isotropic", d=1)
    assert typed.directions.equals(cupfc.fit("y ~ .", data, structure="isotropic", d=1).directions)


def test_limits(df):
    wide = pd.DataFrame(np.random.default_rng(0).normal(size=(5, 10_002))).add_prefix("x")
    with pytest.raises(ValueError, match="limit of 10,000 for unstructured"):
        cupfc.fit("x0 ~ .", wide, penalty=None)
    for formula in ("x0 ~ .^2", "x0 ~ .:."):
        with pytest.raises(ValueError, match="limit of 1,000,000"):
            cupfc.fit(formula, wide, structure="diagonal")
    with pytest.raises(ValueError, match="limit of 1,000,000"):
        cupfc.fit("x0 ~ " + "*".join(wide.columns[1:26]), wide, structure="diagonal")
    tall = pd.DataFrame({"y": range(3003), "a": np.arange(3003) % 1001, "b": np.arange(3003) % 999})
    with pytest.raises(ValueError, match="limit of 1,000 levels"):
        cupfc.fit("y ~ C(a)", tall)
    with pytest.raises(ValueError, match="limit of 1,000,000"):
        cupfc.fit("y ~ C(b):C(a % 998):C(a % 7)", tall, structure="diagonal")


PIECES = r"""x1 x2 k g y . . + + + - * : / ^ ** ( ( ) ) , ~ | ` `x1` ' " 0 1 2 .5 1e3 I( log( C(
Q( poly( bs( scale( np.abs( .mean() [ ] == > = df %in% é # \ { } lambda if _v0 _u_a ; ! $ @"""


@pytest.mark.filterwarnings("ignore::cupfc.AliasWarning")
def test_fuzz(df):
    rng, fitted = random.Random(0), 0
    for _ in range(6_000):
        pieces = rng.choices(PIECES.split(), k=rng.randint(0, 6))
        start, end = rng.choice(
            [("y ~ ", ""), ("y ~ x3 + I(x1 ", ")"), ("y ~ . ", ""), ("", "~ .")]
        )
        formula = start + rng.choice(["", " "]).join(pieces) + end
        try:
            fitted += cupfc.fit(formula, df, env={}).nobs == 90
        except cupfc.CUPFCError as error:
            message = str(error)
            quoted = [a or b for a, b in re.findall(r"\"(.+?)\"|'(.+?)'", message)]
            assert formula in message or any(x in formula or "\\" in x for x in quoted), message
            assert all(
                name in formula for name in re.findall(r"\b_(?:v\d|u_|memo|rem|oper)", message)
            )
            assert error.__cause__ is None and (error.__suppress_context__ or not error.__context__)
    assert fitted > 500

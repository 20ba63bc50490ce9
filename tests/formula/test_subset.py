"""subset= against a fit to the subsetted frame."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from conftest import make_frame
from numpy.testing import assert_allclose

import cupfc

FORMULA = "y ~ scale(x1) + x2 + g + x3.shift(1)"


@pytest.fixture
def data():
    frame = make_frame(200).set_axis(np.random.default_rng(0).permutation(200) + 500)
    frame["g"] = pd.Categorical(frame.g.where(frame.k > 2, "rare"))
    frame.loc[frame.index[frame.k == 1][:3], "x2"] = np.nan
    frame.loc[frame.index[frame.k == 2][:1], "x2"] = np.inf
    return frame


def assert_same(found, wanted):
    assert (found.d, found.nobs, found.n_dropped) == (wanted.d, wanted.nobs, wanted.n_dropped)
    pd.testing.assert_frame_equal(found.summary_frame(), wanted.summary_frame())
    pd.testing.assert_frame_equal(found.reduction, wanted.reduction)


def test_every_form(data):
    mask, least = data.k > 2, 3  # noqa: F841
    wanted = cupfc.fit(FORMULA, data[mask])
    unknown = mask.astype("boolean").mask(~mask)
    for subset in [
        *(mask, mask.sort_index(), mask.to_numpy(), mask.tolist()),
        *(unknown, unknown.astype(object), [True if x else None for x in mask]),
        *(data.index[mask], list(data.index[mask]), set(data.index[mask]), lambda x: x.k > 2),
        *(
            "k >= least",
            "2 < abs(k) <= 8 < 9",
            "!(k %in% c(1, 2))",
            "g != 'rare' & k > 0",
            "log(k - 2.5) > -9",
        ),
    ]:
        assert_same(cupfc.fit(FORMULA, data, subset=subset), wanted)
    assert cupfc.fit("y ~ x1 + x2", data, subset=mask, missing="raise").n_dropped == 0


def test_labels_are_taken_as_loc_takes_them(data):
    labels = [*data.index[data.k > 2][::-1], *data.index[data.k > 7]]
    assert_same(cupfc.fit(FORMULA, data, subset=labels), cupfc.fit(FORMULA, data.loc[labels]))
    with pytest.raises(cupfc.DataError, match="time order"):
        cupfc.fit(FORMULA, data, subset=labels, maxlags=1)


@pytest.mark.parametrize(
    "make",
    [
        lambda x: {"weights": x.k.to_numpy() + 0.5, "groups": (x.index % 30).tolist()},
        lambda x: {"freq_weights": x.k % 3},
        lambda x: {"weights": "k", "maxlags": 2},
    ],
)
def test_vectors_of_full_length(data, make):
    part, formula = data[data.k > 2], "y ~ x1 + x2 + g"
    found = cupfc.fit(formula, data, subset="k > 2", **make(data))
    assert_same(found, cupfc.fit(formula, part, **make(part)))


def test_summaries_missing_conditions_and_arrays(data):
    found = cupfc.fit("y ~ x1", data, subset="x1 > median(x1) & x2 < 1", freq_weights="k")
    middle = np.median(data.x1.repeat(data.k))
    part = data[(data.x1 > middle) & (data.x2 < 1)]
    assert_same(found, cupfc.fit("y ~ x1", part, freq_weights="k"))
    y, x = data.y.to_numpy(), data[["x1", "x3"]].to_numpy()
    wanted = cupfc.CUPFC(y[x[:, 1] > 0], x[x[:, 1] > 0]).fit()
    for subset in ("x2 > 0", x[:, 1] > 0, np.where(x[:, 1] > 0)):
        assert_allclose(cupfc.CUPFC(y, x, subset=subset).fit().predict(x), wanted.predict(x))


def test_what_is_ambiguous_or_wrong(data):
    mask = data.k > 2
    for subset, message in [
        (mask.astype(int), "mask or labels"),
        (mask[:-1], "cannot be aligned"),
        (mask.reset_index(drop=True), "cannot be aligned"),
        (mask.to_numpy()[:-1], "199 booleans"),
        ([3, 4, 5], r"data.index\[positions\]"),
        ("k", "true or false"),
        ("k = 2", "subset must be a condition"),
        ("", "subset must be a condition"),
        ("age > 2", "'age' is not a column"),
        ("k > 20", "leaves none"),
        ([], "leaves none"),
    ]:
        with pytest.raises(cupfc.CUPFCError, match=message):
            cupfc.fit(FORMULA, data, subset=subset)
    for subset in (True, 5, data[["k"]] > 2):
        with pytest.raises(TypeError, match="subset must be"):
            cupfc.fit(FORMULA, data, subset=subset)
    with pytest.raises(cupfc.DataError, match="repeats some"):
        cupfc.fit(FORMULA, data.set_axis(data.index // 2), subset=[260, 261])


def test_dask(data):
    frame, formula = dd.from_pandas(data, 2), "y ~ x1 + x2 + g"
    wanted = cupfc.fit(formula, data[data.k > 2], d=1)
    for subset in ("k > 2", frame.k > 2):
        found = cupfc.fit(formula, frame, subset=subset, d=1)
        assert (found.nobs, found.n_dropped) == (wanted.nobs, 0)
        assert_allclose(found.params, wanted.params)
    for subset, message in [("k > mean(k)", "other rows"), (data.k > 2, "With a Dask frame")]:
        with pytest.raises(cupfc.CUPFCError, match=message):
            cupfc.fit(formula, frame, subset=subset)

"""New rows with levels that training did not have."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import cupfc


@pytest.fixture
def data(df):
    return df.assign(h=pd.Categorical(np.resize(["u", "v"], 90)), k=df.k % 3, event=df.x3 < 1)


def with_new_levels(data):
    new = data[:8].astype({"h": object}).set_axis([5] * 8)
    new.iloc[[1, 2], new.columns.get_loc("g")] = ["new", "newer"]
    new.iloc[[1, 4], new.columns.get_loc("k")] = 7
    new.iloc[[1, 5], new.columns.get_loc("h")] = "w"
    new.iloc[6, new.columns.get_loc("x1")] = np.nan
    return new, np.isin(np.arange(8), [0, 3, 7])


@pytest.mark.parametrize(
    "terms",
    [
        "g + C(k) + h",
        "g:x2 + factor(k):x2 + I(h == 'u')",
        "ordered(g) + relevel(k, 2) + as.numeric(h)",
        "as.numeric(factor(g)) + ordered(k) + ifelse(h == 'u', x2, 0)",
    ],
)
def test_one_error_names_all_and_nan_predicts_the_rest(data, terms):
    results, (new, known) = cupfc.fit(f"y ~ x1 + {terms}", data, d=1), with_new_levels(data)
    with pytest.raises(cupfc.DataError, match='unseen="nan"') as error:
        results.transform(new)
    assert all(x in str(error.value) for x in ("levels 'new', 'newer'", "level 7", "level 'w'"))
    found = results.transform(new, unseen="nan")
    assert found[~known].isna().all(axis=None)
    pd.testing.assert_frame_equal(found[known], results.transform(new[known]))
    assert results.transform(new[1:2], unseen="nan").isna().all(axis=None)
    assert results.transform(new[1:2].assign(x1=np.nan)).isna().all(axis=None)


@pytest.mark.parametrize(
    ("response", "call"),
    [
        ("y", lambda r, *x, **k: r.predict(*x, **k)),
        ("y", lambda r, *x, **k: r.get_prediction(*x, **k).summary_frame()),
        ("y", lambda r, *x, **k: r.predict_quantile(*x, [0.1, 0.9], **k)),
        ("I(y > 11)", lambda r, *x, **k: r.predict(*x, **k)),
        ("I(y > 11)", lambda r, *x, **k: r.predict_proba(*x, **k)),
        ("Surv(y, event)", lambda r, *x, **k: r.predict_survival(*x, [9, 11], **k)),
        ("cbind(y, x2)", lambda r, *x, **k: r.predict(*x, **k)),
    ],
)
def test_every_call_that_takes_new_rows(data, response, call):
    results = cupfc.fit(f"{response} ~ x1 + g + C(k) + h", data, d=1)
    new, known = with_new_levels(data)
    new = new.reset_index(drop=True)
    wanted = call(results, new[known]).reindex(new.index).astype(float)
    np.testing.assert_allclose(call(results, new, unseen="nan").astype(float), wanted)
    lazy = call(results, dd.from_pandas(new, 2), unseen="nan")
    np.testing.assert_allclose(lazy.compute().astype(float), wanted)
    with pytest.raises(cupfc.CUPFCError, match="unseen must be one of"):
        call(results, new, unseen="ignore")

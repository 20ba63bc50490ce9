"""plot_response(by=)."""

import pickle

import dask.dataframe as dd
import numpy as np
import pytest
from numpy.testing import assert_allclose

import cupfc


def drawn(figure):
    """The heights of the points, and their colours."""
    dots = [x for x in figure.axes[0].collections if len(x.get_offsets())]
    heights = np.concatenate([x.get_offsets()[:, 1] for x in dots])
    return heights, np.concatenate([x.get_facecolors()[:, :3] for x in dots])


def legend(figure):
    return [text.get_text() for text in figure.axes[0].get_legend().get_texts()]


@pytest.mark.parametrize("options", [{}, {"penalty": "ridge"}, {"subset": "k > 1"}])
def test_each_point_has_its_own_rows_level(df, options):
    df = df.assign(side=np.where(df.y > 11, "$high$", "_low")).set_axis(np.arange(90)[::-1])
    df.loc[[3, 50], "x2"] = np.nan
    results = cupfc.fit("y ~ x1 + x2", df, d=1, **options)
    used = df.side[results.reduction.index]
    for by in ("side", df.side.sort_index(), df.side.to_numpy(), used.tolist()):
        figure = results.plot_response(by=by)
        heights, colours = drawn(figure)
        assert legend(figure) == ["$high$", "_low"]
        assert len(heights) == results.nobs
        key = [x.get_facecolor()[0, :3] for x in figure.axes[0].get_legend().legend_handles]
        assert_allclose(colours, np.where(heights[:, None] > 11, *key))
    assert not any(x.get_parse_math() for x in figure.axes[0].get_legend().get_texts())


def test_numbers_many_levels_and_missing_values(df):
    results = cupfc.fit("y ~ x1 + C(k)", df, d=1)
    figure = results.plot_response(by="y")
    heights, colours = drawn(figure)
    assert figure.axes[1].get_ylabel() == "y"
    assert (np.diff(colours[heights.argsort(), 1]) >= 0).all()  # viridis grows greener
    assert legend(results.plot_response(by="k")) == list("12345678")
    many = legend(results.plot_response(by=[None, *(f"s{k % 30}" for k in range(89))]))
    assert len(many) == 14 and many[-2:] == ["(18 more)", "(missing)"]
    figure = results.plot_response(by=df.x2.where(df.k > 2))
    assert "Missing" in legend(figure) and len(drawn(figure)[0]) == 90


def test_fits_without_their_frame_and_frames_that_changed(df):
    results = cupfc.fit("y ~ x1 + g", df, d=1)
    copy, lazy = pickle.loads(pickle.dumps(results)), cupfc.fit("y ~ x1 + g", dd.from_pandas(df, 2))
    for each in (copy, lazy):
        assert legend(each.plot_response(by="g")) == list("abc")
        with pytest.raises(cupfc.DataError, match="holds no column 'k'"):
            each.plot_response(by="k")
    with pytest.raises(cupfc.DataError, match="by has 5 values"):
        results.plot_response(by=np.arange(5))
    assert legend(results.plot_response(by="C(k)")) == list("12345678")
    assert legend(copy.plot_response(by="x1 > 0")) == ["False", "True"]
    with pytest.raises(cupfc.FormulaError, match="not a column"):
        results.plot_response(by="sex")
    df[df.columns] = df.sort_values("x3", ignore_index=True)
    with pytest.raises(cupfc.DataError, match="have changed"):
        results.plot_response(by="k")


def test_a_number_with_two_values_gets_a_legend(df):
    results = cupfc.fit("y ~ x1 + x2", df, d=1)
    assert legend(results.plot_response(by=1.0 * (df.x2 > 0))) == ["0", "1"]

"""Labels that fit, and marks that can be told apart."""

from itertools import pairwise

import numpy as np
from conftest import make_frame

import cupfc


def test_large_numbers_do_not_run_together(df):
    figure = cupfc.fit("I(y * 15000) ~ .", df).plot_residuals()
    figure.draw_without_rendering()
    boxes = [label.get_window_extent() for label in figure.axes[0].get_xticklabels()]
    assert len(boxes) > 3 and all(a.x1 < b.x0 for a, b in pairwise(boxes))


def test_long_names_stand_once_and_in_full(df):
    long = "Managers, Officials and Proprietors of Firms"
    figure = cupfc.fit("y ~ .", df.replace({"g": {"b": long, "a": "A"}}), d=2).plot_loadings()
    figure.draw_without_rendering()
    left, right = figure.axes
    assert f"g[T.{long}]" in [label.get_text() for label in left.get_yticklabels()]
    assert not right.get_yticklabels()
    assert right.xaxis.label.get_window_extent().x1 < figure.bbox.x1


def test_a_rare_response_of_zeros_and_ones():
    data = make_frame(800).assign(flag=lambda x: 1 * (x.x2 > 0))
    chance = 0.1 / (1 + np.exp(-data.x1))
    data["y"] = 1 * (np.random.default_rng(1).random(800) < chance)
    results = cupfc.fit("y ~ x1 + flag", data, d=1)
    heights = results.plot_response().axes[0].collections[0].get_offsets()[:, 1]
    assert len(set(heights)) == 800 and np.round(heights).sum() == data.y.sum()
    axis = results.plot_calibration().axes[0]
    assert axis.get_xlim()[1] < 0.3 and axis.get_legend().get_texts()[0].get_text() == "y = 1"
    axis = results.plot_effect("flag").axes[0]
    assert [label.get_text() for label in axis.get_yticklabels()] == ["0", "1"]


def test_a_smooth_stays_within_the_responses_and_beneath_its_legend(df):
    figure = cupfc.fit("I(exp(y)) ~ .", df, d=2).plot_response()
    figure.draw_without_rendering()
    for axis in figure.axes:
        assert np.nanmin(axis.lines[0].get_ydata()) > 0
        top = axis.transData.transform(axis.collections[0].get_offsets())[:, 1].max()
        assert axis.get_legend().get_window_extent().y0 > top


def test_each_contour_label_has_its_line(crime):
    axis = cupfc.fit("murder ~ . - violent", crime, d=2).plot_reduction().axes[0]
    (lines,) = (each for each in axis.get_children() if hasattr(each, "labelTexts"))
    drawn = {x for x, path in zip(lines.levels, lines.get_paths(), strict=True) if len(path) > 3}
    assert lines.labelTexts and {float(text.get_text()) for text in lines.labelTexts} <= drawn


def test_survival_by_a_variable_with_the_numbers_at_risk(df):
    df = df.assign(seen=df.k > 2)
    results = cupfc.fit("Surv(y, seen) ~ x1 + x2", df)
    axis = results.plot_survival(by="g").axes[0]
    assert [text.get_text() for text in axis.get_legend().get_texts()] == ["a", "b", "c"]
    expected = [(own.y >= t).sum() for _, own in df.groupby("g") for t in axis.get_xticks()]
    assert [int(text.get_text()) for text in axis.texts[1:]] == expected
    assert len(results.plot_survival(by="x3", groups=4).axes[0].get_legend().get_texts()) == 4
    tied = cupfc.fit("Surv(y, seen) ~ I(x1 > 0)", df).plot_survival().axes[0]
    assert not any(" to " in text.get_text() for text in tied.get_legend().get_texts())

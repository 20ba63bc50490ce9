"""The plots of effects, importance and class probabilities."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from sklearn.metrics import roc_auc_score

import cupfc


def test_no_curve_crosses_a_gap(df):
    df.loc[:9, "x1"] += 30
    df.loc[:9, "y"] += 60
    results = cupfc.fit("y ~ x1", df)
    for figure in (
        results.plot_effect("x1", ax=Figure().subplots()),
        results.plot_response(ax=Figure().subplots()),
    ):
        across = [line.get_xdata() for line in figure.axes[0].lines]
        width = np.nanmax(np.concatenate(across)) - np.nanmin(np.concatenate(across))
        assert max(np.nanmax(np.diff(x)) for x in across) < 0.1 * width


def test_the_overview_ranks_variables(df):
    axes = Figure().subplots(1, 4)
    cupfc.fit("y ~ x3 + g + x1 + I(x1^2)", df).plot(ax=axes)
    assert axes[2].get_yticklabels()[0].get_text() == "x1" and len(axes[2].patches) == 3


def test_the_panels_for_classes_are_out_of_fold_and_keep_names_as_text(df):
    df["y"] = np.where(df.y > 10, "$\\b$", "$\\a$")
    results, axes = cupfc.fit("y ~ x1 + g", df), Figure().subplots(1, 6)
    results.plot(ax=axes[:4])
    results.plot_effect("g", ax=axes[4])
    results.plot_effect("x1", ax=axes[5]).draw_without_rendering()
    held = results._fit.held_out("auto")
    area = roc_auc_score(held.y, held.outputs[1])
    assert axes[2].get_legend().get_texts()[0].get_text() == f"$\\b$ (AUC {area:.2f})"
    predicted, observed = axes[3].lines[1].get_data()
    assert np.abs(predicted - observed).max() < 0.2
    with pytest.raises(ValueError, match="needs classes"):
        cupfc.fit("x2 ~ x1", df).plot_roc()

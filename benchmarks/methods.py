"""Every public call, at a usual size and at ten times it: python benchmarks/methods.py [word ...].

Words keep only the calls whose names hold one of them. Times are CPU times on one thread.
"""

import io
import pickle
import sys
import tempfile
import time
import warnings
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from common import frame, regression, show
from threadpoolctl import threadpool_limits
from tqdm import tqdm

import cupfc
from cupfc.sklearn import CUPFCClassifier, CUPFCRegressor

USUAL = {"rows": 2_000, "columns": 10, "levels": 5, "groups": 50, "classes": 3}
RESAMPLES = 10
ENOUGH = 0.3  # seconds, after which a call is not timed again


class Data:
    """Normal columns and a factor `f`, with each kind of response."""

    def __init__(self, rows, columns, levels, groups, classes):
        rng = np.random.default_rng(1)
        y, x = regression(rows, columns)
        level, self.groups = rng.integers(levels, size=rows), rng.integers(groups, size=rows)
        y = y + 0.3 * np.cos(level) + 0.1 * rng.standard_normal(groups)[self.groups]
        self.numeric = frame(y, x).assign(f=[f"level {k}" for k in level])
        self.x, self.y = pd.get_dummies(self.numeric.drop(columns="y"), drop_first=True), y
        self.labels = pd.qcut(y, classes, [f"class {k}" for k in range(classes)]).astype(str)
        self.classes = self.numeric.assign(y=self.labels)
        self.censored = self.numeric.assign(y=np.exp(y / 2), event=rng.random(rows) < 0.7)
        self.several = self.numeric.assign(y2=x[:, 3] + rng.standard_normal(rows))
        self.counts = rng.integers(1, 4, rows)


def plain(data, **options):
    return cupfc.fit("y ~ .", data.numeric, **options)


# The fits, by the names that the table gives them
FITS = {
    "plain": plain,
    "refined": lambda data: plain(data).refine(),
    "ridge": lambda data: plain(data, penalty="ridge"),
    "lasso": lambda data: plain(data, penalty="lasso"),
    "Surv": lambda data: cupfc.fit("Surv(y, event) ~ .", data.censored),
    "cbind": lambda data: cupfc.fit("cbind(y, y2) ~ .", data.several),
    "classes": lambda data: cupfc.fit("y ~ .", data.classes),
    "groups": lambda data: plain(data, groups=data.groups),
    "weights": lambda data: plain(data, weights=data.counts),
    "maxlags": lambda data: plain(data, maxlags=5),
    "freq_weights": lambda data: plain(data, freq_weights=data.counts),
    "isotropic": lambda data: plain(data, structure="isotropic"),
    "diagonal": lambda data: plain(data, structure="diagonal"),
    "Slices": lambda data: plain(data, basis=cupfc.Slices(10)),
    "Polynomial": lambda data: plain(data, basis=cupfc.Polynomial(3)),
    "spline basis": lambda data: plain(data, basis="bs(y, df=6)"),
    "transforms": lambda data: cupfc.fit("y ~ . + I(x1^2) + bs(x2, 4) - x2 + x3:x4", data.numeric),
    'd="aic"': lambda data: plain(data, d="aic"),
    'd="cv"': lambda data: plain(data, d="cv"),
    "CUPFCRegressor": lambda data: CUPFCRegressor().fit(data.x, data.y).results_,
    "CUPFCClassifier": lambda data: CUPFCClassifier().fit(data.x, data.labels).results_,
}


def draw(figure):
    figure.savefig(io.BytesIO())
    plt.close(figure)


def save_and_load(results):
    with tempfile.TemporaryDirectory() as folder:
        results.save(path := Path(folder, "fit.cupfc"))
        cupfc.load(path)


def plot(name, *args):
    return lambda r: draw(getattr(r, name)(*args))


# Each call, and the fits that it is made on
CALLS = {
    "estimates": (lambda r: (r.mu, r.delta, r.gamma, r.beta, r.reduction, r.resid_cov), "plain"),
    "summary": (
        lambda r: str(r.summary()),
        "plain refined ridge lasso Surv cbind classes groups weights maxlags freq_weights",
    ),
    "dimension_table": (lambda r: r.dimension_table(), "plain"),
    "permutation test": (
        lambda r: r.dimension_table(test="permutation", n_resamples=RESAMPLES),
        "plain",
    ),
    "sufficiency_test": (lambda r: r.sufficiency_test(), "plain"),
    "rsquared": (lambda r: r.rsquared, "plain"),
    "structure_table": (lambda r: r.structure_table(), "plain"),
    "with_d": (lambda r: r.with_d(3).directions, "plain"),
    "conf_int": (lambda r: r.conf_int(), "plain"),
    "summary_frame": (lambda r: r.summary_frame(), "plain"),
    "update": (lambda r: r.update(". ~ . - x4").params, "plain"),
    "cov_params": (lambda r: r.cov_params(), "plain"),
    "drop1": (lambda r: r.drop1(), "plain"),
    "test_terms": (lambda r: r.test_terms(["x4", "f"]), "plain"),
    "step": (lambda r: r.step(), "plain refined classes groups"),
    "bootstrap": (lambda r: r.bootstrap(RESAMPLES), "plain refined Surv groups"),
    "selection_table": (lambda r: r.selection_table(RESAMPLES), "lasso"),
    "refine": (lambda r: r.refine().directions, "lasso ridge Surv classes groups"),
    "transform": (lambda r: r.transform(), "plain"),
    "predict": (lambda r: r.predict(), "plain lasso cbind groups"),
    "predict_proba": (lambda r: r.predict_proba(), "classes"),
    "predict_survival": (lambda r: r.predict_survival(), "Surv"),
    "get_prediction": (lambda r: r.get_prediction().summary_frame(), "plain"),
    "predict_quantile": (lambda r: r.predict_quantile(q=[0.1, 0.9]), "plain"),
    "evaluate": (lambda r: r.evaluate(), "plain refined Surv classes"),
    "cv_table": (lambda r: r.cv_table(), "classes"),
    "get_margeff": (lambda r: r.get_margeff(), "plain classes groups"),
    "partial_dependence": (lambda r: r.partial_dependence("x1"), "plain"),
    "importance": (lambda r: r.importance(), "plain"),
    "plot": (plot("plot"), "plain classes"),
    "plot_response": (plot("plot_response"), "plain lasso"),
    "plot_eigenvalues": (plot("plot_eigenvalues"), "plain"),
    "plot_loadings": (plot("plot_loadings"), "plain"),
    "plot_residuals": (plot("plot_residuals"), "plain"),
    "plot_beta": (plot("plot_beta"), "plain"),
    "plot_reduction": (plot("plot_reduction"), "plain"),
    "plot_effect": (plot("plot_effect", "x1"), "plain"),
    "plot_importance": (plot("plot_importance"), "plain"),
    "plot_path": (plot("plot_path"), "lasso"),
    "plot_survival": (plot("plot_survival"), "Surv"),
    "plot_roc": (plot("plot_roc"), "classes"),
    "plot_calibration": (plot("plot_calibration"), "classes"),
    "save and load": (save_and_load, "plain refined classes"),
    "pickle": (lambda r: pickle.loads(pickle.dumps(r)), "plain"),
}
# The sizes that only some fits have
ONLY = {"groups": {"groups"}, "classes": {"classes", "CUPFCClassifier"}}


def seconds(prepare, call):
    """The best of up to five, each on something freshly prepared, so that nothing is cached."""
    laps, began = [], time.process_time()
    while len(laps) < 5 and time.process_time() - began < ENOUGH:
        ready, start = prepare(), time.process_time()
        call(ready)
        laps.append(time.process_time() - start)
    return min(laps)


def again(data, new):
    (results := plain(data)).predict(new)
    return seconds(lambda: new, results.predict)


def timers():
    """The name of each row, its fit, and its time as a function of the data."""
    for kind, fit in FITS.items():
        yield f"fit, {kind}", kind, lambda data, f=fit: seconds(lambda: data, lambda x: f(x).params)
    for name, (call, kinds) in CALLS.items():
        for kind in kinds.split():
            label = name if kind == "plain" else f"{name}, {kind}"
            yield label, kind, lambda data, f=FITS[kind], c=call: seconds(lambda: f(data), c)
    yield "predict again, new rows", "plain", lambda data: again(data, data.numeric)
    yield "predict again, one row", "plain", lambda data: again(data, data.numeric[:1])


def growth(timer, data, usual):
    try:
        return f"{timer(data) / usual:.1f}"
    except cupfc.CUPFCError:
        return "refused"


def methods(words=()):
    plt.switch_backend("agg")
    small, rows = Data(**USUAL), []
    large = {size: Data(**USUAL | {size: 10 * usual}) for size, usual in USUAL.items()}
    wanted = [row for row in timers() if not words or any(word in row[0] for word in words)]
    with threadpool_limits(1):
        plain(small)  # imports what it needs
        unit = seconds(lambda: small, lambda data: plain(data).params)
        for name, kind, timer in tqdm(wanted, leave=False):
            usual = min(timer(small), timer(small))
            row = {
                "call": name,
                "ms": f"{1e3 * usual:,.{int(usual < 0.01)}f}",
                "÷ plain fit": f"{usual / unit:.1f}",
            }
            for size, data in large.items():
                applies = kind in ONLY.get(size, FITS)
                row[f"{size} × 10"] = growth(timer, data, usual) if applies else ""
            rows.append(row)
    show("Each call at the usual size, and how many times as long it takes at ten times it", rows)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    methods(sys.argv[1:])

"""Peak memory and time of a fit, by basis and option: python benchmarks/memory.py [section]."""

import tracemalloc
import warnings

import numpy as np
import pandas as pd
from common import best_times, frame, machine, regression, run_sections, show

import cupfc

SIZES = [(700_000, 30), (1_000_000, 10), (1_000_000, 5)]
BASES = {
    "CUME": cupfc.Cumulative(weight="cume"),
    "a weight function": cupfc.Cumulative(weight=np.abs),
    "50 cutpoints": cupfc.Cumulative(50),
    "Slices(10)": cupfc.Slices(10),
    "Slices(100)": cupfc.Slices(100),
    "Polynomial(3)": cupfc.Polynomial(3),
    "bs(y, df=6)": "bs(y, df=6)",
    "cr(y, df=8)": "cr(y, df=8)",
}


def fits(n, p):
    """The formula, frame and options of each kind of fit, by name."""
    y, x = regression(n, p)
    data, rng = frame(y, x), np.random.default_rng(1)
    time, end = np.exp(x[:, 0] / 2 + rng.standard_normal(n)), 2 * np.exp(rng.standard_normal(n))

    def case(formula="y ~ .", columns=None, **options):
        return formula, data.assign(**columns or {}), options

    yield "plain", case()
    for name, basis in BASES.items():
        yield name, case(basis=basis)
    yield "y to one decimal", case(columns={"y": y.round(1)})
    yield "y to five decimals", case(columns={"y": y.round(5)})
    for count in (5, 50):
        classes = pd.Categorical(pd.qcut(y, count, labels=False))
        yield f"{count} classes", case(columns={"y": classes})
    for structure in ("diagonal", "isotropic"):
        yield structure, case(structure=structure)
    yield "freq_weights", case(columns={"w": rng.integers(1, 4, n)}, freq_weights="w")
    yield "weights", case(columns={"w": rng.uniform(0.2, 1.2, n)}, weights="w")
    yield "groups", case(columns={"g": rng.integers(0, 500, n)}, groups="g")
    yield "Surv", case("Surv(y, e) ~ .", {"y": np.minimum(time, end), "e": 1.0 * (time < end)})
    yield "cbind", case("cbind(y, t) ~ .", {"t": time})


def peak_ratio(formula, data, options):
    """The most that a fit allocates at once, over the size of the frame as float64."""
    tracemalloc.start()
    try:
        cupfc.fit(formula, data, **options).directions  # noqa: B018
        return tracemalloc.get_traced_memory()[1] / (8 * data.size)
    finally:
        tracemalloc.stop()


def peaks():
    rows = {}
    for n, p in SIZES:
        for name, case in fits(n, p):
            peak_ratio(case[0], case[1].head(1_000), case[2])  # imports are not the fit's memory
            rows.setdefault(name, {"fit": name})[f"{n:,} × {p}"] = f"{peak_ratio(*case):.2f}"
    show("Peak memory of a fit over the size of the data, beyond the frame", list(rows.values()))


def times():
    rows, size = [], (200_000, 30)
    plain_data = frame(*regression(*size))
    for name, (formula, data, options) in fits(*size):
        plain, own = best_times(
            lambda: cupfc.fit("y ~ .", plain_data),
            lambda f=formula, d=data, o=options: cupfc.fit(f, d, **o),
        )
        rows.append({"fit": name, "time / plain": f"{own / plain:.2f}"})
    show(f"Time of a fit at {size[0]:,} × {size[1]}", rows)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print(machine())
    run_sections(peaks, times)

"""Run R's MAVE on the draws of span_models.py, and keep its figures: python benchmarks/mave.py."""

import json
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from simulate import span_error
from span_models import MODELS, draw

ERRORS = Path(__file__).with_name("mave-errors.json")
RUNS = 10


def in_r(y, x, code):
    """The numbers that R code prints, given y and x."""
    with tempfile.TemporaryDirectory() as folder:
        np.savetxt(Path(folder, "rows"), np.column_stack([y, x]))
        load = 'library(MAVE); m <- as.matrix(read.table("rows")); y <- m[, 1]; x <- m[, -1]; '
        done = subprocess.run(
            ["Rscript", "-e", load + code], cwd=folder, capture_output=True, check=True, text=True
        )
    return np.array(done.stdout.split(), dtype=float)


def errors(y, x, span):
    """The span errors of csMAVE and meanMAVE at the true d."""
    d = span.shape[1]
    code = f'for (k in c("csMAVE", "meanMAVE")) cat(mave(y ~ x, method = k)$dir[[{d}]], "")'
    return [round(span_error(found.T, span), 4) for found in in_r(y, x, code).reshape(2, d, -1)]


def seconds(y, x):
    """The CPU time of `mave` and `mave.dim`, with their defaults."""
    return in_r(y, x, "cat(sum(system.time(mave.dim(mave(y ~ x)))[1:2]))")[0]


if __name__ == "__main__":
    found = {}
    for name in MODELS:
        both = np.transpose([errors(*draw(name, run)) for run in range(RUNS)])
        found[name] = dict(zip(["csMAVE", "meanMAVE"], both.tolist(), strict=True))
        lines = (f"{json.dumps(k, ensure_ascii=False)}: {json.dumps(v)}" for k, v in found.items())
        ERRORS.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")

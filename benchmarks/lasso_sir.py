"""Write R's LassoSIR's figures on the sparse models to lasso-sir.json. Needs R and LassoSIR."""

import json
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from sparse_models import MODELS, draw, sine

RUNS = 30
FIGURES = Path(__file__).with_name("lasso-sir.json")
SCRIPT = """
a <- commandArgs(TRUE); n <- as.integer(a[2]); set.seed(1)
data <- matrix(readBin(a[1], "double", file.size(a[1]) / 8), n, byrow = TRUE)
fit <- LassoSIR::LassoSIR(data[, -1], data[, 1], H = 10, choosing.d = "given",
                          no.dim = as.integer(a[3]), categorical = length(unique(data[, 1])) < 10)
writeBin(as.vector(fit$beta), a[1])
"""


def lasso_sir(x, y, d):
    with tempfile.NamedTemporaryFile() as file:
        np.column_stack([y, x]).tofile(file.name)
        subprocess.run(["Rscript", "-e", SCRIPT, file.name, str(len(y)), str(d)], check=True)
        return np.nan_to_num(np.fromfile(file.name).reshape(d, -1).T)


def figures(name):
    """The mean error of the span at the true d, share of active columns, and number of others."""
    rows = []
    for run in range(RUNS):
        x, y, span = draw(name, run)
        found = lasso_sir(x, y, span.shape[1])
        kept, active = found.any(axis=1), span.any(axis=1)
        rows.append([sine(found, span), kept[active].mean(), kept[~active].sum()])
    return np.mean(rows, axis=0).round(3).tolist()


if __name__ == "__main__":
    lines = (f" {json.dumps(name)}: {figures(name)}" for name in MODELS)
    FIGURES.write_text("{\n" + ",\n".join(lines) + "\n}\n")

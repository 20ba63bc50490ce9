"""Fit Parquet files four times a cluster's memory: python benchmarks/out_of_core.py.

The in-memory fit that it is compared with needs about 16 GB.
"""

import tempfile
import time
from pathlib import Path

import dask.dataframe as dd
import numpy as np
from common import frame, regression, show
from distributed import Client
from simulate import span_error

import cupfc

WORKERS, LIMIT = 2, 700e6  # bytes for each worker; reading Parquet at all takes half of that
COLUMNS, FILE_ROWS = 30, 80_000


def write(data, folder):
    """One file is empty, and most lack the factor's last level."""
    for k, start in enumerate([len(data), *range(0, len(data), FILE_ROWS)]):
        data.iloc[start : start + FILE_ROWS].to_parquet(Path(folder, f"{k}.parquet"), index=False)


def run(name, data):
    start = time.perf_counter()
    whole = cupfc.fit("y ~ .", data)
    directions, d, seconds = whole.directions, whole.d, time.perf_counter() - start
    del whole
    options = {"threads_per_worker": 1, "dashboard_address": None, "silence_logs": 50}
    with tempfile.TemporaryDirectory() as folder:
        write(data, folder)
        with Client(n_workers=WORKERS, memory_limit=LIMIT, host="127.0.0.1", **options):
            start = time.perf_counter()
            results = cupfc.fit("y ~ .", dd.read_parquet(folder))
            ratio = (time.perf_counter() - start) / seconds
    return {
        "files": name,
        "data / memory limit": f"{8 * len(data) * (COLUMNS + 1) / (WORKERS * LIMIT):.1f}",
        "d (in memory)": f"{results.d} ({d})",
        "span error": f"{span_error(results.with_d(d).directions, directions):.0e}",
        "time / in-memory fit": f"{ratio:.0f}",
    }


if __name__ == "__main__":
    rows = int(4.05 * WORKERS * LIMIT / (8 * (COLUMNS + 1)))
    data = frame(*regression(rows, COLUMNS))
    levels = np.where(data.y > 5, 2, np.arange(rows) % 2)
    data["g"] = np.array(["a", "b", "c"])[levels]
    found = [run("in random order", data)]
    data = data.sort_values("y")
    show(f"{rows:,} rows on {WORKERS} workers", [*found, run("sorted by y", data)])

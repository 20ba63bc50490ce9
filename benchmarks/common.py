"""What the benchmarks share: a timer, test data and Markdown tables."""

import os
import platform
import sys
import time

import numpy as np
import pandas as pd
import threadpoolctl


def run_sections(*sections):
    """Those that the command line names, or all if it names none."""
    for section in sections:
        if section.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            section()


def best_times(*calls, seconds=1.0, least=3):
    """The best time of each call. They take turns, so that a slow spell hits them all."""
    best = [np.inf] * len(calls)
    start, rounds = time.perf_counter(), 0
    while rounds < least or time.perf_counter() - start < seconds:
        for k, call in enumerate(calls):
            time.sleep(0.15)  # lets the last call's BLAS threads stop spinning
            stop = time.perf_counter() + 0.05
            while True:
                began = time.perf_counter()
                call()
                best[k] = min(best[k], time.perf_counter() - began)
                if time.perf_counter() > stop:
                    break
        rounds += 1
    return best


def regression(n, p, seed=0, d=2):
    """Correlated predictors, and a response that depends on d = 1 or 2 combinations of them."""
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((n, p)) + 0.5 * rng.standard_normal((n, 1))
    y = (x[:, 0] + x[:, 1]) / (0.5 + (x[:, 2] + 1.5) ** 2) ** (d - 1) + 0.3 * rng.standard_normal(n)
    return y, x


def frame(y, x):
    return pd.DataFrame(x, columns=[f"x{j + 1}" for j in range(x.shape[1])]).assign(y=y)


def show(title, rows):
    """Print a list of dicts as a Markdown table."""
    lines = [list(rows[0]), ["---"] * len(rows[0]), *(row.values() for row in rows)]
    table = "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)
    print(f"\n### {title}\n\n{table}", flush=True)


def machine():
    blas = threadpoolctl.ThreadpoolController().select(user_api="blas").info()[0]
    return (
        f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}, NumPy "
        f"{np.__version__}, pandas {pd.__version__}, {blas['internal_api']} "
        f"({blas.get('architecture')} kernels, {blas['num_threads']} threads)"
    )

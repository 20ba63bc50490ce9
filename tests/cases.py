"""A small sample, and each kind of basis beside its dense smoother."""

import dense
import numpy as np
from simulate import inverse

import cupfc


def sample(seed=0, n=70, p=5, decimals=1):
    y, x, _ = inverse(np.random.default_rng(seed), n, p, 2, "t8")
    return y.round(decimals), x + 3


def bases(y):
    cdf = np.unique(y, return_counts=True)[1].cumsum()[:-1] / len(y)
    points = np.array([-1, -0.25, 0.3, 1.05])
    return {
        "default": (None, dense.cumulative(y)),
        "cume": (cupfc.Cumulative(weight="cume"), dense.cumulative(y, omega=cdf * (1 - cdf))),
        "weighted": (
            cupfc.Cumulative(weight=np.exp),
            dense.cumulative(y, omega=np.exp(np.unique(y)[:-1])),
        ),
        "cutpoints": (
            cupfc.Cumulative(points, np.exp),
            dense.cumulative(y, points, np.exp(points)),
        ),
        "slices": (cupfc.Slices(points), dense.projection(dense.indicators(y, points))),
        "cubic": (cupfc.Polynomial(3), dense.projection(y[:, None] ** [1, 2, 3])),
        "fourier": (
            "sin(y) + cos(y) + sin(2*y)",
            dense.projection(np.column_stack([np.sin(y), np.cos(y), np.sin(2 * y)])),
        ),
    }


BASES = list(bases(sample()[0]))

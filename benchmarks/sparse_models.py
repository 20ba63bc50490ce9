"""Models with a few active columns among a thousand, and their draws."""

import zlib

import numpy as np
from simulate import span_error

COLUMNS = 1_000


def autoregressive(rng, n, p, rho=0.5):
    x = rng.standard_normal((p, n))
    for j in range(1, p):
        x[j] = rho * x[j - 1] + np.sqrt(1 - rho**2) * x[j]
    return x.T


def _forward(link, n, *counts):
    """Each direction has coefficients of ±1 on columns of its own, and its score variance one."""

    def draw(rng):
        x, span = autoregressive(rng, n, COLUMNS), np.zeros((COLUMNS, len(counts)))
        active = rng.choice(COLUMNS, sum(counts), replace=False)
        span[active, np.repeat(np.arange(len(counts)), counts)] = rng.choice([-1, 1], len(active))
        span /= np.sqrt(counts)
        return x, link(*(x @ span).T, rng.standard_normal(n), rng), span

    return draw


def _inverse(rng, n=200):
    x, y = rng.standard_normal((n, COLUMNS)), rng.standard_normal(n)
    span = np.zeros((COLUMNS, 2))
    span[rng.choice(COLUMNS, 6, replace=False), [0, 0, 0, 1, 1, 1]] = 1
    return x + np.column_stack([y, 2 * np.abs(y)]) @ span.T, y, span


def _classes(a, b, e, rng):
    return np.argmax(4 * np.array([a, b, -a - b]) + rng.gumbel(size=(3, len(e))), axis=0)


MODELS = {
    "exp(a/2 + e/4)": _forward(lambda a, e, _: np.exp(a / 2 + e / 4), 200, 5),
    "a³/2 + e": _forward(lambda a, e, _: a**3 / 2 + e, 200, 5),
    "a + 0.3·Cauchy": _forward(lambda a, e, r: a + 0.3 * r.standard_cauchy(len(e)), 200, 5),
    "a·exp(b) + 0.2e": _forward(lambda a, b, e, _: a * np.exp(b) + 0.2 * e, 400, 3, 3),
    "a/(0.5 + (b + 1.5)²) + 0.2e": _forward(
        lambda a, b, e, _: a / (0.5 + (b + 1.5) ** 2) + 0.2 * e, 400, 3, 3
    ),
    "sign(a)·(2 + b/2)² + e/2": _forward(
        lambda a, b, e, _: np.sign(a) * (2 + b / 2) ** 2 + e / 2, 300, 3, 3
    ),
    "inverse, y and 2|y|": _inverse,
    "three classes": _forward(_classes, 300, 3, 3),
}


def draw(name, run):
    """The predictors, the response and the true span."""
    return MODELS[name](np.random.default_rng([zlib.crc32(name.encode()), run]))


def sine(found, span):
    """Of the largest angle between two spans; one if a direction is missing."""
    if np.linalg.matrix_rank(found) < span.shape[1]:
        return 1.0
    return span_error(found, span)

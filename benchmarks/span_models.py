"""The models on which refined spans are reported. No constant of the method is tuned on them.

Each takes a generator, n and p, and gives y, X and a basis of the true span. The names use
a = 0.8x₁ + 0.6x₂, b = 0.8x₃ − 0.6x₄, c = (x₅ + x₆ + x₇)/√3 and a standard normal e.
"""

import zlib

import numpy as np


def normal(rng, n, p):
    return rng.standard_normal((n, p))


def uniform(rng, n, p):
    return rng.uniform(-np.sqrt(3), np.sqrt(3), (n, p))


def correlated(rng, n, p):
    lags = np.abs(np.subtract.outer(range(p), range(p)))
    return normal(rng, n, p) @ np.linalg.cholesky(0.5**lags).T


def mixed(rng, n, p):
    """Normal, skewed and binary columns in turn, which depend on one another."""
    x = correlated(rng, n, p)
    x[:, 1::3] = (np.exp(0.6 * x[:, 1::3]) - 1.2) / 0.8
    x[:, 2::3] = ((x[:, 2::3] > 0.5) - 0.3) / 0.46
    return x


def forward(d, response, predictors=normal):
    """y = response(generator, e, the first d of a, b and c)."""

    def model(rng, n, p):
        span = np.zeros((p, 3))
        span[:2, 0], span[2:4, 1], span[4:7, 2] = [0.8, 0.6], [0.8, -0.6], 3**-0.5
        x = predictors(rng, n, p)
        y = response(rng, rng.standard_normal(n), *(x @ span[:, :d]).T)
        return y.astype(float), x, span[:, :d]

    return model


def inverse(*curves):
    """y is standard normal, and the j-th curve of it is added to x_j."""

    def model(rng, n, p):
        y, x = rng.standard_normal(n), normal(rng, n, p)
        x[:, : len(curves)] += np.transpose([curve(y) for curve in curves])
        return y, x, np.eye(p)[:, : len(curves)]

    return model


MODELS = {
    "a + 0.5e": forward(1, lambda rng, e, a: a + 0.5 * e),
    "a + 0.3 Cauchy": forward(1, lambda rng, e, a: a + 0.3 * rng.standard_cauchy(len(a))),
    "a² + 0.5e": forward(1, lambda rng, e, a: a**2 + 0.5 * e),
    "a / (0.5 + (b + 1.5)²) + 0.5e": forward(
        2, lambda rng, e, a, b: a / (0.5 + (b + 1.5) ** 2) + 0.5 * e
    ),
    "a(a + b + 1) + 0.5e": forward(2, lambda rng, e, a, b: a * (a + b + 1) + 0.5 * e),
    "1.2a² + 2√abs(b) + 0.2e": forward(
        2, lambda rng, e, a, b: 1.2 * a**2 + 2 * np.sqrt(np.abs(b)) + 0.2 * e
    ),
    "2a + 2e exp(b), uniform X": forward(
        2, lambda rng, e, a, b: 2 * a + 2 * e * np.exp(b), uniform
    ),
    "inverse, 2y and 3 abs(y)": inverse(lambda y: 2 * y, lambda y: 3 * np.abs(y)),
    "sin 2a + 0.3e": forward(1, lambda rng, e, a: np.sin(2 * a) + 0.3 * e),
    "exp(a + 0.5e), correlated X": forward(1, lambda rng, e, a: np.exp(a + 0.5 * e), correlated),
    "e exp(0.8a)": forward(1, lambda rng, e, a: e * np.exp(0.8 * a)),
    "Poisson, mean exp(1 + 0.7a)": forward(1, lambda rng, e, a: rng.poisson(np.exp(1 + 0.7 * a))),
    "binary, a² + 0.5e > 0.7": forward(1, lambda rng, e, a: a**2 + 0.5 * e > 0.7),
    "tanh a + 0.2e, mixed X": forward(1, lambda rng, e, a: np.tanh(a) + 0.2 * e, mixed),
    "ab + 0.4e": forward(2, lambda rng, e, a, b: a * b + 0.4 * e),
    "a + 2 cos b + 0.5e, mixed X": forward(
        2, lambda rng, e, a, b: a + 2 * np.cos(b) + 0.5 * e, mixed
    ),
    "a + b² + 0.3e exp(c)": forward(3, lambda rng, e, a, b, c: a + b**2 + 0.3 * e * np.exp(c)),
    "inverse, 1.5y": inverse(lambda y: 1.5 * y),
}


def draw(name, run, n=400, p=10):
    """The same y, X and span for every method."""
    return MODELS[name](np.random.default_rng([zlib.crc32(name.encode()), n, p, run]), n, p)

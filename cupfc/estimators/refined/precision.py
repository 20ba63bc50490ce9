"""The precision of the targets' errors, as a smooth function of the scores.

Functions of the ranks have errors that are far from constant: small where the response is extreme,
and nearly collinear where the noise is low. Weighting by their local precision recovers much of
what a likelihood would.
"""

import numpy as np

from cupfc.estimators.refined.link import Link
from cupfc.numerics.arrays import Array

_WIDTH = 1.1  # of a neighbourhood, over n^(-1/(4 + d)); less follows the variance better, noisily
_NARROWEST = 2_000  # the n at which it stops narrowing, or gaps would open between the centres
_PRIOR_ROWS = 4.0  # with the overall covariance, added to each neighbourhood to steady it
_FLOOR = 0.02  # added to each variance; less trusts the smooth further where it seems exact


def local_precision(link: Link) -> Array:
    """(j, j, m) precisions of `link.errors`: a blend of those around the kernel's centres."""
    span, weights, (j, m) = link.span, link.rows.weights, link.errors.shape
    leverages = link.design.ridge.leverages(link.fit.inverse[:j]) / weights.clip(1)
    errors = link.errors / np.sqrt((1 - leverages).clip(0.1))
    products = (errors[:, None] * errors).reshape(j * j, m)
    width = _WIDTH * min(weights.sum(), _NARROWEST) ** (-1 / (4 + len(link.z)))
    centres, z = span.kernel.centres / span.scale / width, link.z / width
    exponents = centres.T @ z - (centres**2).sum(axis=0)[:, None] / 2
    nearest = exponents.max(axis=0)
    shares = np.exp((exponents - nearest).clip(-50))  # (c, m)
    closeness = np.exp(nearest - (z**2).sum(axis=0) / 2)  # times shares, a Gaussian window
    scatter = (shares @ (products * (closeness * weights)).T).reshape(-1, j, j)
    counts = (shares @ (closeness * weights) + _PRIOR_ROWS)[:, None, None]
    inverses = np.linalg.inv((scatter + _PRIOR_ROWS * np.eye(j)) / counts + _FLOOR * np.eye(j))
    return (inverses.reshape(-1, j * j).T @ shares / shares.sum(axis=0)).reshape(j, j, m)

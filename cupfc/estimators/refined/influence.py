"""How far each observation moves the refined directions: it tilts the span, and turns the axes.

The plain sandwich is too small, for two reasons. The smooths and their weights follow a tilt part
of the way, so the score answers it less than the information says; that is measured, by tilting
the span about one standard error and refitting. And an observation with much leverage, as in a rare
dummy, hides its own error; its variance is then partly the one that the model gives it.
"""

import numpy as np

from cupfc.estimators.refined.axes import Axes
from cupfc.estimators.refined.link import Equations, Link, damped, solve_tilt
from cupfc.estimators.refined.polish import Polished, weighted_equations
from cupfc.estimators.refined.rows import Batches
from cupfc.numerics.arrays import Array

_PROBES = 3  # tilts, each made both ways; more measure the response better, at two fits each
_RESPONSES = (0.3, 1.0)  # limits on what they measure, which is noisy where the signal is weak
_CROWDED = 3.0  # widens errors by this times (coefficients / rows)², for the search's overfitting
_TRUST = 3.0  # times a row's leverage, the share of its variance that is the model's, not its own


def influences(batches: Batches, polished: Polished, axes: Axes) -> Array:
    """(d, p, n) effects of a unit of each row's weight on the white directions.

    They are as large as d copies of the data, and single precision is ample for a variance.
    """
    (p, d), total = polished.basis.shape, polished.sums.total
    result, response = np.empty((d, p, batches.rows), np.float32), 1.0
    for number, rows in enumerate(batches):
        link = Link(polished.derived(rows), polished.anchor)
        basis, z, equations = link.span.basis, link.z, weighted_equations(link)
        if not number and d < p:
            response = _response(link, equations)
        tilts = _tilts(equations, polished.sums.information, total) / response
        stretch = (z[:, None] * z - np.eye(d)[:, :, None]) / total
        moves = link.span.complement @ tilts - basis @ stretch / 2  # scores keep variance one
        moves = np.tensordot(axes.rotation.T, moves, 1)
        if d > 1:
            moves += basis @ axes.rotation @ axes.turns(rows, axes.rotation.T @ z, moves, total)
        own, places = batches.copies(number)
        result[:, :, own] = moves[:, :, places]
    result *= batches.share
    return result


def _tilts(equations: Equations, information: Array, total: float) -> Array:
    """(d, q, m) effects on the tilt, enlarged to what leaving the observation out would show."""
    others, pulls = equations.others, equations.pulls
    d, (q, m) = len(pulls), others.shape
    inverse = np.linalg.inv(damped(information)).reshape(d, q, d, q)
    tilts, leverage = np.zeros((d, q, m)), np.zeros(m)
    for b in range(d):
        moved = inverse[:, :, b] @ others  # (d, q, m)
        tilts += moved * pulls[b]
        leverage += np.einsum("aqm,qm,am->m", moved, others, equations.stiffness[b])
    own = np.einsum("aqm,qm,am->m", tilts, others, pulls)  # its mean is the leverage
    trust, crowding = (_TRUST * leverage).clip(0, 1), min(d * q / total, 0.9)
    variance = (1 - trust) * own / (1 - leverage.clip(0, 1 / _TRUST)) ** 2
    variance += trust * leverage / (1 - crowding) ** 2
    variance *= (1 + _CROWDED * crowding**2) ** 2
    return tilts * np.sqrt(variance.clip(0) / own.clip(1e-200))


def _response(link: Link, equations: Equations) -> float:
    """The change in the score after a tilt and a refit, over what the information predicts."""
    rows, seen, expected = link.rows, 0.0, 1e-12
    for signs in np.random.default_rng(0).choice([-1, 1], (_PROBES, len(rows.weights))):
        score = equations.pulls * (signs * np.sqrt(rows.weights)) @ equations.others.T
        tilt = solve_tilt(equations.information, score)
        for step in (tilt, -tilt):
            moved = link.tilted(step)
            score = weighted_equations(moved).score @ moved.span.complement.T @ link.span.complement
            seen -= np.vdot(step, score)
            expected += step.ravel() @ equations.information @ step.ravel()
    return float(np.clip(seen / expected, *_RESPONSES))

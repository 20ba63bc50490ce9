"""Functions of a censored time whose mean, given x, owes nothing to how x affects censoring.

For a weight φ over time, a row's martingale residual is ∫ φ (dN - Y dΛ), with Λ the hazard of all
rows together. Its mean given x grows with how long such rows are followed. So a predictor that acts
only on censoring shows up as an interaction, and as a slope if it is correlated with one that
matters. Augmented inverse weighting gives the residual under everybody's censoring:

    T = ∫ φ (dN - Y dΛ)  +  ∫ V (dN_c - Y dΛ_c)  +  ∫ (ρ - 1)(φ - V)(dN - Y dΛ(· | x))

V(t, x) is the residual that a row still at risk can expect to add, and ρ(t, x) is everybody's
chance of being uncensored over its own. Both come from proportional hazards. The mean of T is right
if either model is, and errors in their estimates cancel to first order, so T can be fitted and
tested as if it had been observed. Without censoring, only the first term is left.

Large ρ would add much noise, so it is capped. Rows that are mostly censored then lean on the model,
and their T for φ = 1 is steadier than the evidence in them. Its noise is widened by the events that
the cap hides. The addition is made uncorrelated with x, so it enlarges errors and moves no slope.
"""

from dataclasses import dataclass, replace

import numpy as np

from cupfc.data.sample import Sample
from cupfc.numerics.arrays import Array
from cupfc.numerics.threads import map_blocks
from cupfc.numerics.whitening import rounding_noise, whiten
from cupfc.responses.clock import Clock, FollowUp, events_first
from cupfc.responses.proportional import Proportional, fit_proportional

_MOST_WEIGHT = 2.0  # ρ; more leans less on the model of the hazard, and adds noise
_MOST_WIDENING = 3.0  # more holds the tests' size under harsher censoring, and costs power
_EVENTS_EACH = 5  # for each shape of φ after the first


def adjusted_residuals(rows: Sample, events: Array, clock: Clock) -> tuple[Array, Array]:
    """For rows whose `y` is the time, (k, n) values of T, with φ of degree 0 to k - 1, and the
    (n,) factors by which the first one's noise was widened."""
    weights = rows.frequencies
    shapes = clock.shapes[: 1 + int(weights @ events / _EVENTS_EACH)]
    failures, losses = _follow(rows.y, events, weights, clock)
    if losses is None:
        return _plain_residuals(shapes, failures), np.ones(len(weights))
    failure, loss = (
        _Risk(each, fit_proportional(rows.x, each, weights, True), rows.x)
        for each in (failures, losses)
    )
    del weights
    result = _plain_residuals(shapes, failures)
    widening, factors = failures.last, losses.last  # overwritten, as each block is done with them

    def adjust(some: slice) -> None:
        change, widening[some], factors[some] = _adjustment(shapes, failure, loss, some)
        result[:, some] += change

    map_blocks(adjust, len(events), 2 * len(clock.ends))
    if (modelled := (failure.model.slopes != 0) | (loss.model.slopes != 0)).any():
        result[0] += _less_regression(widening, rows, modelled)
    return result, factors


def _follow(
    times: Array, events: Array, weights: Array, clock: Clock
) -> tuple[FollowUp, FollowUp | None]:
    """The rows on the clock of events, and on that of censoring if there is any."""
    times = events_first(times, events)
    failures, lost = clock.follow(times, events), ~events & (times < clock.ends[-1])
    if not lost.any():
        return failures, None
    return failures, replace(Clock.of(times, lost, weights), ends=clock.ends).follow(times, lost)


def _plain_residuals(shapes: Array, rows: FollowUp) -> Array:
    """(k, n) the first term of each T."""
    result = np.empty((len(shapes), len(rows.events)))
    for phi, own in zip(shapes, result, strict=True):
        np.negative(rows.expected(phi), out=own)
        own[rows.events] += phi[rows.periods[rows.events]]
    return result


@dataclass(frozen=True, eq=False)
class _Risk:
    """One way to leave, and its fitted rates."""

    rows: FollowUp
    model: Proportional
    x: Array  # (p, n)

    def hazards(self, some: slice) -> tuple[Array, Array, Array]:
        """(m,) hazard ratios of some rows, and (K, 1) rates and hazards at a ratio of one."""
        rates = self.model.baseline[:, None]
        return self.model.ratios(self.x[:, some]), rates, rates * self.rows.widths[:, None]


def _adjustment(
    shapes: Array, failure: _Risk, loss: _Risk, some: slice
) -> tuple[Array, Array, Array]:
    """For m rows, the (k, m) last two terms of each T, and the (m,) widening and its factor."""
    width, loss_width = failure.rows.widths[:, None], loss.rows.widths[:, None]
    (ratios, rates, steps), (loss_ratios, _, loss_steps) = failure.hazards(some), loss.hazards(some)
    hazards, lost = steps * ratios, _until_midway(loss_width)  # (K, m) and (K, 1)
    log_ratio = _until_midway(loss_steps) * loss_ratios - lost
    log_weight = np.minimum(log_ratio, np.log(_MOST_WEIGHT))

    due = np.exp((steps - steps.cumsum(axis=0)) * ratios - lost) * np.expm1(-hazards)  # negated
    seen = -np.einsum("km,km->m", due, np.exp(log_weight - log_ratio))
    factor = (-due.sum(axis=0) / seen.clip(1e-200)).clip(1, _MOST_WIDENING)

    # Nothing is added after the last period that any of these rows reaches.
    reached = slice(0, int(failure.rows.periods[some].max()) + 1)
    failed, exposed = failure.rows.table(some, reached.stop)
    errors = failed - exposed * rates[reached] * ratios
    added = errors * np.expm1(log_weight[reached])
    errors += added
    stakes = np.array([np.subtract(*loss.rows.table(some, reached.stop)) - added, -errors])

    # Back through a period, V moves towards φ · drift, its value if the period never ended. So
    # Σ stakes · V is linear in those, with coefficients that are carried forward through time.
    leaving = hazards + (loss_width + 1e-12)
    staying, drift = np.exp(leaving / -2), (hazards - width) / leaving
    shares, carried = np.empty((2, *hazards.shape)), np.zeros((2, len(ratios)))
    for k, stays in enumerate(staying):
        midway = carried * stays
        if k < len(errors):
            midway += stakes[:, k]
            carried += stakes[:, k]
        midway *= stays
        np.subtract(carried, midway, out=shares[:, k])
        carried = midway
    shares *= drift
    shares[0, reached] += added
    shares[1, reached] += errors
    return shapes @ shares[0], shapes[0] @ shares[1] * (factor - 1), factor


def _until_midway(steps: Array) -> Array:
    return steps.cumsum(axis=0) - steps / 2


def _less_regression(values: Array, rows: Sample, is_used: Array) -> Array:
    """(n,) values, less in place their regression on some of the columns."""
    cov = rows.covariance()
    noise = np.where(is_used, rounding_noise(np.diag(cov), rows.mean), np.inf)
    kept, whitener = whiten(cov, noise)
    slopes = np.zeros((len(cov), 1))
    slopes[kept, 0] = whitener @ (rows.covariance_with(values)[kept] @ whitener)
    values -= rows.scores(slopes)[0]
    return values

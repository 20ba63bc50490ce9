"""When a fit may have a penalty, and when it needs one."""

from numbers import Real
from typing import Any

import numpy as np

from cupfc.data.canonical import fingerprints
from cupfc.data.sample import Sample
from cupfc.data.sources import Source
from cupfc.errors import (
    MAX_LEVELS,
    MAX_PENALISED_VALUES,
    MAX_UNSTRUCTURED_COLUMNS,
    CUPFCError,
    DataError,
    check_choice,
)
from cupfc.estimators.pfc.reduction import STRUCTURES
from cupfc.smoothing.bases import Basis

PENALTIES = ("ridge", "lasso")


def check_penalty(penalty: Any, strength: Any, structure: str) -> None:
    """Refuse options that do not go together."""
    if penalty is not None:
        check_choice("penalty, unless it is None,", penalty, ["auto", *PENALTIES])
    if penalty in PENALTIES and not STRUCTURES[structure].takes_penalty:
        raise CUPFCError(
            f"penalty={penalty!r} does not go with structure={structure!r}: each is a way to cope "
            "with many columns. Leave one out."
        )
    if strength is None:
        return
    if isinstance(strength, bool) or not isinstance(strength, Real):
        raise TypeError(f"strength must be a positive number or None, not {strength!r}.")
    if not 0 < float(strength) < np.inf:
        raise CUPFCError(f"strength must be positive and finite, not {strength}. See penalty=None.")
    if penalty not in PENALTIES:
        raise CUPFCError('strength needs penalty="ridge" or penalty="lasso".')


def check_penalised_shape(penalty: str | None, width: int, rows: int) -> None:
    """Refuse a design that is too large to decompose, or to copy a few times."""
    if width <= MAX_UNSTRUCTURED_COLUMNS:
        return
    shape = f"The design has {width:,} columns or more and {rows:,} rows."
    if penalty != "lasso" and rows > MAX_UNSTRUCTURED_COLUMNS:
        raise DataError(
            f"{shape} One of those must be within the limit of {MAX_UNSTRUCTURED_COLUMNS:,} for "
            'unstructured errors. Use fewer predictors, penalty="lasso" or structure="diagonal".'
        )
    if width * rows > MAX_PENALISED_VALUES:
        raise DataError(
            f"{shape} That is past the limit of {MAX_PENALISED_VALUES:,} values for a penalty. Use "
            'fewer predictors or interactions, or structure="diagonal".'
        )


def has_maximum(source: Source, basis: Basis) -> bool:
    """Whether there are enough rows, and enough distinct ones, for unstructured errors."""
    sample, nobs = source.sample, source.sampling.nobs(source.sample)
    width, count = sample.x.shape
    most = min(len(sample.ties), MAX_LEVELS + 2)  # above any trace, which is slow to find
    if nobs < width + most and nobs < width + basis.smoother(sample.ties).trace + 1:
        return False

    def distinct(step: int) -> int:
        some = Sample(
            sample.x[:, ::step], sample.mean, sample.y[::step], None, sample.order[::step]
        )
        with np.errstate(all="ignore"):  # a variance that overflows is refused later
            return len(np.unique(some.y + 1j * fingerprints(some).round(9), equal_nan=False))

    steps = max(count // (8 * width), 1), 1  # a few rows mostly settle it
    return len(sample.ties) > width or any(distinct(step) > width for step in steps)

"""Harrell's concordance, in time that grows as n log² n."""

import numpy as np

from cupfc.numerics.arrays import Array
from cupfc.responses.clock import events_first


def concordance(predicted: Array, times: Array, events: Array, weights: Array) -> float:
    """The share of pairs with a known order in which the later is predicted to be later.

    A tie in the predictions counts as half.
    """
    ranks = np.unique(predicted, return_inverse=True)[1]
    levels = np.unique(events_first(times, events), return_inverse=True)[1]
    count = len(ranks)

    def pairs(groups: Array, wanted: Array) -> float:
        """The weight of pairs of an event and a later row that is in the group that it wants."""
        keys = groups * count + levels
        order = keys.argsort()
        keys, sums = keys[order], np.append(0, weights[order].cumsum())
        start = keys.searchsorted(wanted * count + levels, side="right")
        stop = keys.searchsorted((wanted + 1) * count)
        return float((sums[stop] - sums[start]) @ (weights * events))

    # Two ranks are ordered by the highest bit in which they differ.
    leading = (ranks >> bit for bit in range(int(ranks.max()).bit_length()))
    agree = sum(pairs(x, np.where(x % 2, -1, x + 1)) for x in leading)
    return (agree + pairs(ranks, ranks) / 2) / (pairs(0 * ranks, 0 * ranks) or np.nan)

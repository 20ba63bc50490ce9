"""Sums over all partitions, within bins of the response."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import add
from typing import Any

import dask
import numpy as np
import pandas as pd

from cupfc.data.runs import Runs
from cupfc.data.sample import Sample
from cupfc.data.table import Table
from cupfc.fitting.partitioned.kept import Draw
from cupfc.fitting.partitioned.survey import tree_reduce
from cupfc.fitting.variables import hidden_columns
from cupfc.formula.new_rows import design_and_response
from cupfc.formula.recipe import Recipe
from cupfc.numerics.arrays import Array

NamedSums = dict[str, Any]
Measure = Callable[[Sample, int], NamedSums]


@dataclass(frozen=True, eq=False)
class Reader:
    """Makes a sample of one partition, with bin numbers for its response."""

    recipe: Recipe
    weights: str | None
    edges: Array
    centre: Array

    def __call__(
        self, frame: pd.DataFrame, seed: int, measure: Measure, draw: Draw | None
    ) -> NamedSums:
        design, y, rows = design_and_response(self.recipe, table := Table(frame), self.weights)
        if not rows.nobs:
            return {"dropped": rows.dropped}
        bins = self.edges[:-1].searchsorted(y)
        sample = Sample.gather(design, bins, rows.weights)
        np.add(sample.x, (sample.mean - self.centre)[:, None], out=sample.x)

        def read(some: Array) -> Array:
            found = hidden_columns(
                self.recipe, table, some if rows.positions is None else rows.positions[some]
            )
            return np.array([x.to_numpy(object) for x in found.values()], object).reshape(
                -1, len(some)
            )

        drawn = {"kept": draw(replace(sample, y=y[sample.order]), seed, read)} if draw else {}
        return {"dropped": rows.dropped, **measure(sample, len(self.edges)), **drawn}


class PartitionPasses:
    """The bins' means as a `Sample`, and the passes over single rows as Dask graphs."""

    def __init__(
        self,
        parts: Sequence[Any],
        recipe: Recipe,
        weights: str | None,
        edges: Array,
        pilot: Array,
        draw: Draw,
    ) -> None:
        self._parts, self._reader = parts, Reader(recipe, weights, edges, pilot)
        found = self._add_up(_moments, draw)
        self._filled = np.flatnonzero(found["counts"])
        counts, sums = found["counts"][self._filled], found["sums"][:, self._filled]
        shift = sums.sum(axis=1) / counts.sum()
        with np.errstate(over="ignore", invalid="ignore"):  # the fit names such a column
            self._cov = found["products"] / counts.sum() - np.outer(shift, shift)
        self._reader = replace(self._reader, centre=pilot + shift)
        means = np.ascontiguousarray(sums / counts - shift[:, None])
        self.sample = Sample(
            means, pilot + shift, edges[self._filled], counts, np.arange(len(counts))
        )
        self.kept = found["kept"].sample(pilot, shift)
        self.columns = found["kept"].columns[:, : len(self.kept.y)]
        self.dropped = int(found["dropped"])

    def covariance(self, transform: Array | None = None) -> Array:
        if transform is None:
            return self._cov
        return self._add_up(partial(_products, transform=transform))["products"] / self.sample.nobs

    def covariance_root(self) -> Array:
        sds = np.sqrt(np.diag(self._cov).clip(0))
        values, vectors = np.linalg.eigh(self._cov / np.outer(*[np.where(sds > 0, sds, 1.0)] * 2))
        return sds[:, None] * vectors * np.sqrt(values.clip(0))

    def totals(self, runs: Runs, features: Callable[[Array], Array]) -> Array:
        return runs.total(
            self._add_up(partial(_totals, features=features))["sums"][:, self._filled]
        )

    def _add_up(self, measure: Measure, draw: Draw | None = None) -> NamedSums:
        task = dask.delayed(partial(self._reader, measure=measure, draw=draw), name="cupfc-sums")
        return tree_reduce(_add, [task(part, seed) for seed, part in enumerate(self._parts)])


def _add(parts: Sequence[NamedSums]) -> NamedSums:
    names = {name for part in parts for name in part}
    return {name: reduce(add, (part[name] for part in parts if name in part)) for name in names}


def _moments(sample: Sample, bins: int) -> NamedSums:
    counts = np.bincount(sample.y, sample.frequencies, bins)
    return {"counts": counts, **_products(sample, bins, None), **_totals(sample, bins, np.asarray)}


def _products(sample: Sample, bins: int, transform: Array | None) -> NamedSums:
    with np.errstate(over="ignore", invalid="ignore"):
        return {"products": sample.covariance(transform) * sample.nobs}


def _totals(sample: Sample, bins: int, features: Callable[[Array], Array]) -> NamedSums:
    found = sample.totals(sample.ties, features)
    sums = np.zeros((len(found), bins))
    sums[:, sample.ties.values] = found
    return {"sums": sums}

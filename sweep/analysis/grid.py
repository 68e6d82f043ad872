"""A setting's trainings as a grid of lines by units. A unit is one class subset and one seed."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Indexes = NDArray[np.integer[Any]]


@dataclass(frozen=True, eq=False)
class Grid:
    trainings: pd.DataFrame
    rows: Indexes
    """(lines, units): positions in `trainings`, or -1 where a trial is not finished."""
    split_ids: list[str]
    """(units,)"""
    subsets: Indexes
    """(units,): a number for each class subset."""
    seeds: list[slice]
    """The units of each seed."""

    @classmethod
    def of(cls, trainings: pd.DataFrame, lines: "pd.Index[str]") -> Self:
        subset, subsets = pd.factorize(trainings["classes"], sort=True)
        seed, _ = pd.factorize(trainings["seed"], sort=True)
        codes, first, unit = np.unique(
            seed * len(subsets) + subset, return_index=True, return_inverse=True
        )
        rows = np.full((len(lines), len(codes)), -1)
        line = pd.Series(range(len(lines)), lines).loc[trainings["line"]].to_numpy()
        rows[line, unit] = np.arange(len(trainings))
        starts = np.searchsorted(codes // len(subsets), np.arange(seed.max() + 2)).tolist()
        seeds = list(map(slice, starts, starts[1:]))
        split_ids = trainings["split_id"].iloc[first].tolist()
        return cls(trainings, rows, split_ids, subset[first], seeds)

    def subsets_covered(self) -> Indexes:
        """(lines,): in how many class subsets each line has a finished trial."""
        covered = np.zeros((len(self.rows), self.subsets.max() + 1), bool)
        lines, units = np.nonzero(self.rows >= 0)
        covered[lines, self.subsets[units]] = True
        counts: Indexes = covered.sum(axis=1)
        return counts

    def scores(self, column: str) -> Floats:
        """(lines, units), NaN where a trial is not finished."""
        return np.where(self.rows < 0, np.nan, self.trainings[column].to_numpy(float)[self.rows])

    def by_seed(self, values: Floats) -> Floats:
        """(lines, units) -> (lines, seeds): the mean over class subsets."""
        starts, known = [units.start for units in self.seeds], np.isfinite(values)
        totals = np.add.reduceat(np.where(known, values, 0), starts, axis=1)
        return ratio(totals, np.add.reduceat(known, starts, axis=1, dtype=int))


def mean(values: Floats) -> Floats:
    """The mean of the numbers along the last axis; NaN, without a warning, if there are none."""
    return ratio(np.nansum(values, axis=-1), np.isfinite(values).sum(axis=-1))


def ratio(top: Floats, bottom: Floats | Indexes, otherwise: float = np.nan) -> Floats:
    result: Floats = np.divide(
        top, bottom, out=np.full(top.shape, otherwise, float), where=bottom > 0
    )
    return result


def spread(values: Floats) -> Floats:
    """The sample standard deviation along the last axis; NaN for fewer than two numbers."""
    squares = np.nansum((values - mean(values)[..., None]) ** 2, axis=-1)
    return np.sqrt(ratio(squares, np.isfinite(values).sum(axis=-1) - 1))

"""Reads stored per-image outcomes in blocks of lines, so that memory stays bounded."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from filters.arrays import Array
from sweep.analysis.grid import Floats, Grid, Indexes
from sweep.analysis.influence import influence, needed_column
from sweep.analysis.results import Results
from sweep.storage import predictions

_BLOCK_CELLS = 1 << 18
"""Lines times images in one block of arithmetic, which then stays in the processor's cache."""

_BATCH_BYTES = 192 << 20
"""Stored outcomes held at once. Each batch costs one more pass over the folder."""

Outcomes = dict[str, bytes]
"""A stored per-image column, by training id."""


@dataclass(frozen=True, eq=False)
class Comparison:
    """All lines of a grid against each reference line, on the `val` or the `test` images."""

    grid: Grid
    metric: str
    role: str
    references: list[int]


class ScoredImages(NamedTuple):
    """The images of one split that a comparison uses."""

    labels: Indexes
    positions: Indexes | slice
    """Their positions among the images of all its splits, which can overlap."""


@dataclass(frozen=True, eq=False)
class LineBlock:
    """Some consecutive lines of a comparison, and all its references."""

    comparison: Comparison
    splits: list[ScoredImages]
    """One for each replicate."""
    images: int
    """How many different images the splits hold."""
    lines: slice
    training_ids: Array
    """(references + lines, replicates), None where no result is stored."""

    def influences(self, replicate: int, outcomes: Outcomes) -> tuple[Floats, NDArray[np.bool_]]:
        """Return (references + lines, images) influences, and which rows are 0 for lack of data."""
        labels = self.splits[replicate].labels
        stored = [outcomes.get(key, b"") for key in self.training_ids[:, replicate]]
        missing = np.array([not value for value in stored])
        if missing.all():
            return np.zeros((len(stored), len(labels)), np.float32), missing
        filler = stored[missing.argmin()]
        values = influence(self.comparison.metric, [value or filler for value in stored], labels)
        values[missing] = 0
        return values, missing


def blocks(
    results: Results, comparisons: Sequence[Comparison]
) -> Iterator[tuple[LineBlock, Outcomes]]:
    """Yield each block with its trainings' outcomes. Skips a comparison that lacks a split."""
    split_ids = list({key for comparison in comparisons for key in comparison.grid.split_ids})
    table = results.read("splits", None, split_id=split_ids)
    splits = table.to_pandas().set_index("split_id").to_dict("index")
    batch, held = [], 0
    for comparison in comparisons:
        column = needed_column(comparison.metric)
        for block in _cut(comparison, splits):
            batch.append(block)
            # Python keeps about 200 bytes beside each stored value.
            size = sum(predictions.size(column, len(split.labels)) + 200 for split in block.splits)
            if (held := held + size * (block.lines.stop - block.lines.start)) > _BATCH_BYTES:
                yield from _with_outcomes(results, batch)
                batch, held = [], 0
    if batch:
        yield from _with_outcomes(results, batch)


def _cut(comparison: Comparison, splits: dict[str, dict[str, Indexes]]) -> Iterator[LineBlock]:
    """Yield the comparison's blocks. `splits` has the stored row of each split, by id."""
    grid, role = comparison.grid, comparison.role
    if not all(key in splits and len(splits[key][f"{role}_images"]) for key in grid.split_ids):
        return
    images = {key: splits[key][f"{role}_images"] for key in grid.split_ids}
    single = len(images) == 1
    pool = images[grid.split_ids[0]] if single else np.unique(np.concatenate([*images.values()]))
    positions = {key: slice(None) if single else pool.searchsorted(images[key]) for key in images}
    scored = [ScoredImages(splits[key][f"{role}_labels"], positions[key]) for key in grid.split_ids]
    ids = np.append(grid.trainings["training_id"].to_numpy(object), [None])[grid.rows]
    widest = max(map(len, images.values()))
    step = max(min(_BLOCK_CELLS // widest, 32 * _BLOCK_CELLS // len(pool)), 1)
    for start in range(0, len(ids), step):
        lines = slice(start, min(start + step, len(ids)))
        both = np.concatenate([ids[comparison.references], ids[lines]])
        yield LineBlock(comparison, scored, len(pool), lines, both)


def _with_outcomes(
    results: Results, batch: list[LineBlock]
) -> Iterator[tuple[LineBlock, Outcomes]]:
    columns = [f"{one.comparison.role}_{needed_column(one.comparison.metric)}" for one in batch]
    wanted = list({key for block in batch for key in block.training_ids.flat})
    table = results.read("trainings", ["training_id", *set(columns)], training_id=wanted)
    keys = table["training_id"].to_pylist()
    outcomes = {name: dict(zip(keys, table[name].to_numpy(), strict=True)) for name in set(columns)}
    del table
    yield from zip(batch, (outcomes[name] for name in columns), strict=True)
    # Free the memory now: the caller holds on to one of these while the next batch is read.
    for stored in outcomes.values():
        stored.clear()

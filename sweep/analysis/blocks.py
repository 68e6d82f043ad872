"""Stored per-image outcomes, served in blocks of lines so that memory stays bounded."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from sweep.analysis.grid import Floats, Grid, Indexes
from sweep.analysis.influence import influence, stored_as
from sweep.analysis.stored import read
from sweep.storage.folder import Folder

_BLOCK_CELLS = 1 << 18
"""Lines times images in one block of arithmetic, which then stays in the processor's cache."""

_BATCH_BYTES = 192 << 20
"""Stored outcomes held at once. Each batch costs one more pass over the folder."""


@dataclass(frozen=True, eq=False)
class Question:
    """Asks for every line of a grid, with the reference lines repeated in each block."""

    grid: Grid
    part: str
    """`val` or `test`."""
    references: list[int]


@dataclass(frozen=True, eq=False)
class Split:
    labels: Indexes
    places: Indexes | slice
    """Where its images lie among all those of the question. Draws and class pairs overlap."""


@dataclass(frozen=True, eq=False)
class Block:
    question: Question
    metric: str
    splits: dict[str, Split]
    images: int
    """How many different images the splits hold."""
    lines: slice
    training_ids: NDArray[Any]
    """(references + lines, units), None where a trial is not finished."""

    def shares(
        self, unit: int, stored: dict[str, bytes]
    ) -> tuple[Floats, Indexes | slice, NDArray[np.bool_]]:
        """One unit's influences (references + lines, images), its places, and the rows it lacks."""
        split = self.splits[self.question.grid.split_ids[unit]]
        values = [stored.get(key, b"") for key in self.training_ids[:, unit]]
        absent = np.array([not value for value in values])
        if filler := max(values, key=len):
            shares = influence(self.metric, [value or filler for value in values], split.labels)
            shares[absent] = 0
        else:
            shares = np.zeros((len(values), len(split.labels)), np.float32)
        return shares, split.places, absent


def blocks(
    folders: Sequence[Folder], questions: Sequence[Question], metric: str
) -> Iterator[tuple[Block, dict[str, bytes]]]:
    """Each block with the outcomes of its trainings. A question with a lost split has none."""
    split_ids = list({key for question in questions for key in question.grid.split_ids})
    splits = read(folders, "splits", None, split_id=split_ids)
    row_of = {key: row for row, key in enumerate(splits["split_id"].to_pylist())}
    bits = 16 if stored_as(metric) == "predictions" else 1
    batch, held = [], 0
    for question in questions:
        placed, images = _place(question, splits, row_of)
        if not images:
            continue
        # Python keeps about 200 bytes beside each stored value.
        size = sum(len(placed[key].labels) * bits // 8 + 200 for key in question.grid.split_ids)
        for block in _cut(question, metric, placed, images):
            batch.append(block)
            if (held := held + size * (block.lines.stop - block.lines.start)) > _BATCH_BYTES:
                yield from _served(folders, batch, metric)
                batch, held = [], 0
    if batch:
        yield from _served(folders, batch, metric)


def _place(
    question: Question, splits: pa.Table, row_of: dict[str, int]
) -> tuple[dict[str, Split], int]:
    keys = list(dict.fromkeys(question.grid.split_ids))
    if not all(key in row_of for key in keys):
        return {}, 0
    images, labels = (
        [splits[f"{question.part}_{column}"][row_of[key]].values.to_numpy() for key in keys]
        for column in ("images", "labels")
    )
    if len(keys) == 1:
        return {keys[0]: Split(labels[0], slice(None))}, len(labels[0])
    pool = np.unique(np.concatenate(images))
    places = [np.searchsorted(pool, own) for own in images]
    return dict(zip(keys, map(Split, labels, places), strict=True)), len(pool)


def _cut(question: Question, metric: str, splits: dict[str, Split], images: int) -> Iterator[Block]:
    rows = question.grid.rows
    ids = np.append(question.grid.trainings["training_id"].to_numpy(object), [None])[rows]
    widest = max(len(split.labels) for split in splits.values())
    step = max(min(_BLOCK_CELLS // widest, 32 * _BLOCK_CELLS // images), 1)
    for start in range(0, len(rows), step):
        lines = slice(start, min(start + step, len(rows)))
        both = np.concatenate([ids[question.references], ids[lines]])
        yield Block(question, metric, splits, images, lines, both)


def _served(
    folders: Sequence[Folder], batch: list[Block], metric: str
) -> Iterator[tuple[Block, dict[str, bytes]]]:
    needed: dict[str, set[str]] = {}
    for block in batch:
        needed.setdefault(block.question.part, set()).update(block.training_ids.flat)
    columns = {part: f"{part}_{stored_as(metric)}" for part in needed}
    wanted = list(set().union(*needed.values()))
    table = read(folders, "trainings", ["training_id", *columns.values()], training_id=wanted)
    # Reversed, so that the first folder's outcomes win, as its rows do.
    keys = table["training_id"].to_pylist()[::-1]
    stored = {
        part: dict(zip(keys, table[column].to_numpy()[::-1], strict=True))
        for part, column in columns.items()
    }
    del table
    for block in batch:
        yield block, stored[block.question.part]
    # The caller still holds the last of these while the next batch is read.
    for outcomes in stored.values():
        outcomes.clear()

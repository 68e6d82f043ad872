"""How much a difference between two lines owes to the finite set of images it was scored on."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from sweep.ranking.grid import Floats, Grid, Indexes
from sweep.ranking.influence import influence, stored_as
from sweep.ranking.stored import read
from sweep.results.folder import Folder

_BLOCK_CELLS = 1 << 18
"""Lines times images in one block of arithmetic, which then stays in the processor's cache."""

_BATCH_BYTES = 384 << 20
"""Stored predictions held at once. Each batch costs one more pass over the folder."""


@dataclass(frozen=True, eq=False)
class Question:
    """Compare every line of a grid with each of the reference lines."""

    grid: Grid
    part: str
    """`val` or `test`."""
    references: list[int]


@dataclass(frozen=True, eq=False)
class ImageSums:
    """Sums of squared differences in influence, (references, lines). NaN if nothing is stored."""

    by_image: Floats
    """Added over all units for each image, then squared."""
    by_cell: Floats
    """Added over class subsets for each image and seed, then squared."""
    images: int
    """How many different images were scored."""


@dataclass(frozen=True, eq=False)
class _Split:
    labels: Indexes
    places: Indexes | slice
    """Where its images lie among all those of the question. Draws and class pairs overlap."""


@dataclass(frozen=True, eq=False)
class _Block:
    question: Question
    splits: dict[str, _Split]
    lines: slice
    training_ids: NDArray[Any]
    """(references + lines, units), None where a trial is not finished."""
    sums: ImageSums


def image_sums(
    folders: Sequence[Folder], questions: Sequence[Question], metric: str
) -> list[ImageSums]:
    """Answer all the questions in few passes over the stored predictions."""
    split_ids = list({key for question in questions for key in question.grid.split_ids})
    splits = read(folders, "splits", None, split_id=split_ids)
    row_of = {key: row for row, key in enumerate(splits["split_id"].to_pylist())}
    answers, batch, held = [], [], 0
    bits = 16 if stored_as(metric) == "predictions" else 1
    for question in questions:
        placed, images = _place(question, splits, row_of)
        shape = (len(question.references), len(question.grid.rows))
        answers.append(ImageSums(np.full(shape, np.nan), np.full(shape, np.nan), images))
        if not placed:
            continue
        # Python keeps about 200 bytes beside each stored value.
        size = sum(len(placed[key].labels) * bits // 8 + 200 for key in question.grid.split_ids)
        for block in _blocks(question, placed, answers[-1]):
            batch.append(block)
            if (held := held + size * (block.lines.stop - block.lines.start)) > _BATCH_BYTES:
                _fill_batch(folders, batch, metric)
                batch, held = [], 0
    if batch:
        _fill_batch(folders, batch, metric)
    return answers


def _place(
    question: Question, splits: pa.Table, row_of: dict[str, int]
) -> tuple[dict[str, _Split], int]:
    keys = list(dict.fromkeys(question.grid.split_ids))
    if not all(key in row_of for key in keys):
        return {}, 0
    images, labels = (
        [splits[f"{question.part}_{column}"][row_of[key]].values.to_numpy() for key in keys]
        for column in ("images", "labels")
    )
    if len(keys) == 1:
        return {keys[0]: _Split(labels[0], slice(None))}, len(labels[0])
    pool = np.unique(np.concatenate(images))
    places = [np.searchsorted(pool, own) for own in images]
    return dict(zip(keys, map(_Split, labels, places), strict=True)), len(pool)


def _blocks(question: Question, splits: dict[str, _Split], sums: ImageSums) -> Iterator[_Block]:
    rows = question.grid.rows
    ids = np.append(question.grid.trainings["training_id"].to_numpy(object), [None])[rows]
    step = max(_BLOCK_CELLS // max(len(split.labels) for split in splits.values()), 1)
    step = max(min(step, 32 * _BLOCK_CELLS // sums.images), 1)
    for start in range(0, len(rows), step):
        lines = slice(start, min(start + step, len(rows)))
        both = np.concatenate([ids[question.references], ids[lines]])
        yield _Block(question, splits, lines, both, sums)


def _fill_batch(folders: Sequence[Folder], batch: list[_Block], metric: str) -> None:
    needed: dict[str, set[str]] = {}
    for block in batch:
        needed.setdefault(block.question.part, set()).update(block.training_ids.flat)
    columns = {part: f"{part}_{stored_as(metric)}" for part in needed}
    stored: dict[str, dict[str, bytes]] = {part: {} for part in needed}
    pending = list(folders)
    while pending:
        # A part vanishes when a running job merges it. The next pass finds its successor.
        with contextlib.suppress(FileNotFoundError):
            for table in pending[-1].trainings.scan(["training_id", *columns.values()]):
                keys = table["training_id"].to_pylist()
                for part, column in columns.items():
                    pairs = zip(keys, table[column].to_numpy(), strict=True)
                    stored[part].update(pair for pair in pairs if pair[0] in needed[part])
            pending.pop()
    for block in batch:
        _fill(block, stored[block.question.part], metric)


def _fill(block: _Block, stored: dict[str, bytes], metric: str) -> None:
    grid, count = block.question.grid, len(block.question.references)
    finished = block.training_ids.astype(bool)
    paired = finished[:count, None] & finished[None, count:]
    lost = np.zeros(paired.shape[:2], bool)
    by_cell = np.zeros(paired.shape[:2])
    total = np.zeros((*paired.shape[:2], block.sums.images), np.float32)
    cell = np.empty_like(total)
    for units in grid.seeds:
        cell.fill(0)
        for unit in range(units.start, units.stop):
            split = block.splits[grid.split_ids[unit]]
            values = [stored.get(key, b"") for key in block.training_ids[:, unit]]
            absent = np.array([not value for value in values])
            lost |= paired[..., unit] & (absent[:count, None] | absent[None, count:])
            if filler := max(values, key=len):
                shares = influence(metric, [value or filler for value in values], split.labels)
                difference = shares[None, count:] - shares[:count, None]
                difference[~paired[..., unit]] = 0
                cell[..., split.places] += difference
        by_cell += np.vecdot(cell, cell)
        total += cell
    block.sums.by_image[:, block.lines] = np.where(lost, np.nan, np.vecdot(total, total))
    block.sums.by_cell[:, block.lines] = np.where(lost, np.nan, by_cell)

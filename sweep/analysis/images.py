"""How much a difference between lines owes to the finite set of images it was scored on."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sweep.analysis.blocks import Block, Question, blocks
from sweep.analysis.grid import Floats, Grid
from sweep.storage.folder import Folder


@dataclass(eq=False)
class ImageSums:
    """Sums of squared differences in influence, (references, lines). NaN if nothing is stored."""

    by_image: Floats
    """Added over all units for each image, then squared."""
    by_cell: Floats
    """Added over class subsets for each image and seed, then squared."""
    images: int = 0
    """How many different images were scored."""


def image_sums(
    folders: Sequence[Folder], questions: Sequence[Question], metric: str
) -> list[ImageSums]:
    """Compare each question's lines with its references, on the units that both have."""
    answers = {
        question: ImageSums(
            *np.full((2, len(question.references), len(question.grid.rows)), np.nan)
        )
        for question in questions
    }
    for block, stored in blocks(folders, questions, metric):
        sums = answers[block.question]
        sums.by_image[:, block.lines], sums.by_cell[:, block.lines] = _sums(block, stored)
        sums.images = block.images
    return list(answers.values())


def contrast_variances(
    folders: Sequence[Folder], grid: Grid, metric: str, weights: Floats
) -> Floats:
    """The variance over test images of `weights` (contrasts, lines) times the lines' means."""
    weights = (weights / (grid.rows >= 0).sum(axis=1)).astype(np.float32)
    total = None
    for block, stored in blocks(folders, [Question(grid, "test", [])], metric):
        summed = np.zeros((len(block.training_ids), block.images), np.float32)
        for unit in range(len(grid.split_ids)):
            shares, places, _ = block.shares(unit, stored)
            summed[:, places] += shares
        total = weights[:, block.lines] @ summed + (0 if total is None else total)
    return np.full(len(weights), np.nan) if total is None else np.vecdot(total, total)


def _sums(block: Block, stored: dict[str, bytes]) -> tuple[Floats, Floats]:
    count = len(block.question.references)
    finished = block.training_ids.astype(bool)
    paired = finished[:count, None] & finished[None, count:]
    lost = np.zeros(paired.shape[:2], bool)
    by_cell = np.zeros(lost.shape)
    total = np.zeros((*lost.shape, block.images), np.float32)
    for units in block.question.grid.seeds:
        cell: Floats = np.zeros(total.shape, np.float32)
        for unit in range(units.start, units.stop):
            shares, places, absent = block.shares(unit, stored)
            lost |= paired[..., unit] & (absent[:count, None] | absent[None, count:])
            difference = shares[None, count:] - shares[:count, None]
            difference[~paired[..., unit]] = 0
            if isinstance(places, slice):
                # The only split, and so this seed's only unit. Most sweeps spend their time here.
                cell = difference
            else:
                cell[..., places] += difference
        by_cell += np.vecdot(cell, cell)
        total += cell
    return np.where(lost, np.nan, np.vecdot(total, total)), np.where(lost, np.nan, by_cell)

"""The bank: a cohort's filtered images, held whole if they fit and else made in chunks."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import filters
from filters.arrays import Array, chunks
from filters.evaluation.images import evaluate, images_in
from filters.evaluation.probing import check_unchanged
from sweep.spec.arrays import Arrays, Floats, Indexes
from sweep.spec.jobs import Job
from sweep.training import backend

_CHUNK_BYTES = 128 << 20
_SLAB_BYTES = 32 << 20
_SLAB_S = 3
_ROUNDING = 1e-6
"""A channel that varies by less than this share of its size is constant, and is not scaled."""


class Section(NamedTuple):
    positions: Indexes | slice = slice(None)
    inked: NDArray[np.bool_] | None = None
    """For each row, whether any of its patches here is not blank. The other rows are held once."""


class Held(NamedTuple):
    """One section of some rows."""

    values: Any
    places: Indexes
    """Where each of the rows is in `values`."""


class Bank:
    """Rows are the split's training, validation and test images, in that order.

    `sections` divide the positions. `arrange` turns one section's filtered rows, (rows, channels,
    positions), into what the learner takes. A row is in one piece, since memory delivers long
    pieces twice as fast as short ones, and every epoch fetches all rows in a random order.
    """

    def __init__(
        self,
        job: Job,
        images: Array,
        channels: Sequence[filters.Channel],
        sections: Sequence[Section],
        arrange: Callable[[Floats], Any],
    ) -> None:
        check_unchanged(channels)
        first = job.trainings[0]
        self._channels, self._images, self._sources = channels, images, first.images
        self._positions = math.prod(channels[0].view.grid(first.image_shape))
        self._sections, self._arrange = sections, arrange
        self._places = {channel.key: place for place, channel in enumerate(channels)}
        row_bytes = 4 * len(channels) * self._positions
        # The learner may still hold one chunk while the next is made.
        self._chunk = max(1, min(job.bank_bytes // 2, _CHUNK_BYTES) // row_bytes)
        self._fits = len(self._sources) * row_bytes <= job.bank_bytes
        self._first, self._prepared = first, False
        self._slab = min(
            _SLAB_BYTES // images[0].nbytes, images_in(_SLAB_S, channels, self._positions)
        )
        self._whole: list[Held] = []
        self.bytes = 0
        """The memory that it holds between jobs."""
        self._mean: Floats | None = None
        self._deviation: Floats | None = None

    def prepare(self) -> Iterator[float]:
        """Filter the images, if they fit, and measure their scale. Yields the share done so far."""
        if self._prepared:
            return
        rows, training, whole = np.arange(len(self._sources)), len(self._first.split.train), []
        if self._fits:
            whole = self._room(rows, len(rows))
            total = sum(held.places.max() + 1 for held in whole)
            yield from (done / total for done in accumulate(self._fill(whole, rows)))
        if (recipe := self._first.recipe).center or recipe.standardize:
            pieces = (rows[:training][span] for span in chunks(training, self._chunk))
            filtered = [whole] if whole else (self._filtered(p, len(p)) for p in pieces)
            self._measure(filtered, training, recipe.standardize)
        self.bytes = sum(_in_use(held).nbytes for held in whole)
        self._whole, self._prepared = whole and self._ready(whole), True

    def chunks(self, rows: Indexes, batch: int) -> Iterator[tuple[list[Held], Indexes]]:
        """Yield, for each run of whole batches, its features by section, and its `rows`."""
        if self._whole:
            yield [Held(values, places[rows]) for values, places in self._whole], rows
            return
        size = max(1, self._chunk // batch) * batch
        for piece in (rows[span] for span in chunks(len(rows), size)):
            # Every chunk has one size, because each new shape would be compiled anew.
            yield self._ready(self._filtered(piece, size)), piece

    def scaling_of(self, channels: Sequence[filters.Channel]) -> Arrays:
        """Return what was subtracted from these channels and what they were then divided by.

        Those are `center` (positions, channels) and `deviation` (1, channels), where there is one.
        """
        places = [self._places[channel.key] for channel in channels]
        found = {"center": self._mean, "deviation": self._deviation}
        return {name: array[places].T for name, array in found.items() if array is not None}

    def _measure(self, filtered: Iterable[list[Held]], count: int, standardize: bool) -> None:
        """Find each feature's mean and each channel's deviation over the first `count` rows."""
        total = np.zeros((len(self._channels), self._positions))
        squares = np.zeros(len(self._channels))
        for sections in filtered:
            for section, (values, places) in zip(self._sections, sections, strict=True):
                uses = np.bincount(places[:count])
                own = values[: len(uses)]
                total[:, section.positions] += np.einsum("r,rcp->cp", uses, own, dtype=float)
                if standardize:
                    squares += uses @ np.einsum("rcp,rcp->rc", own, own, dtype=float)
        self._mean = (total / count).astype(np.float32)
        if standardize:
            # One deviation for each feature would blow up pixels that are nearly always blank.
            squares /= count * self._positions
            variance = squares - ((total / count) ** 2).mean(axis=1)
            varies = variance > _ROUNDING**2 * squares
            self._deviation = np.sqrt(np.where(varies, variance, 1), dtype=np.float32)[:, None]

    def _filtered(self, rows: Array, size: int) -> list[Held]:
        sections = self._room(rows, size)
        list(self._fill(sections, rows))
        return sections

    def _room(self, rows: Array, size: int) -> list[Held]:
        """Return arrays for up to `size` rows. What is never written takes no memory."""
        sections = []
        for positions, inked in self._sections:
            shape = (size, len(self._channels), len(np.arange(self._positions)[positions]))
            own = np.ones(len(rows), bool) if inked is None else inked[rows]
            places = np.where(own, own.cumsum() - 1, own.sum()).astype(np.int32)
            sections.append(Held(backend.shareable(shape), places))
        return sections

    def _fill(self, sections: list[Held], rows: Array) -> Iterator[int]:
        """Write the filtered `rows` to `sections`, and yield the size of each slab."""
        for section, held in zip(self._sections, sections, strict=True):
            # Any one of the blank rows stands for them all.
            sources = self._sources[rows[np.unique(held.places, return_index=True)[1]]]
            values = _in_use(held)
            for span in chunks(len(sources), self._slab):
                slab, out = self._images[sources[span]], values[span].swapaxes(0, 1)
                evaluate(self._channels, slab, out, section.positions)
                yield len(slab)

    def _ready(self, sections: list[Held]) -> list[Held]:
        if self._mean is not None:
            for section, values in zip(self._sections, map(_in_use, sections), strict=True):
                values -= self._mean[:, section.positions]
                if self._deviation is not None:
                    values /= self._deviation
        return [Held(self._arrange(values), places) for values, places in sections]


def _in_use(held: Held) -> Array:
    return np.asarray(held.values[: held.places.max() + 1])

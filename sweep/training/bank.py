"""The bank: a cohort's filtered images, held whole if they fit and else made in chunks."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

import filters
from filters.arrays import Array, chunks
from filters.evaluation.images import evaluate
from filters.evaluation.probing import check_unchanged
from sweep.spec.arrays import Floats, Indexes
from sweep.spec.jobs import Job
from sweep.training import backend

_CHUNK_BYTES = 128 << 20
_SLAB_BYTES = 32 << 20


class Bank:
    """Rows are the split's training, validation and test images, in that order.

    `sections` divide the positions. `arrange` turns one section's filtered rows, (channels, rows,
    positions), into what the learner takes.
    """

    def __init__(
        self,
        job: Job,
        images: Array,
        channels: Sequence[filters.Channel],
        sections: Sequence[Indexes | slice],
        arrange: Callable[[Floats], Any],
    ) -> None:
        check_unchanged(channels)
        first = job.trainings[0]
        self._channels, self._images, self._sources = channels, images, first.images
        self._positions, self._sections, self._arrange = first.positions, sections, arrange
        row_bytes = 4 * len(channels) * first.positions
        # The learner may still hold one chunk while the next is made.
        self._chunk = max(1, min(job.bank_bytes // 2, _CHUNK_BYTES) // row_bytes)
        count, training = len(self._sources), len(first.split.train)
        fits = count * row_bytes <= job.bank_bytes
        whole = self._filtered(np.arange(count), count) if fits else None

        self._mean: Floats | None = None
        if first.recipe.center:
            pieces = (np.arange(training)[span] for span in chunks(training, self._chunk))
            total = np.zeros((len(channels), 1, first.positions))
            for arrays in [whole] if whole else (self._filtered(p, len(p)) for p in pieces):
                for section, values in zip(sections, arrays, strict=True):
                    total[..., section] += values[:, :training].sum(1, np.float64, keepdims=True)
            self._mean = (total / training).astype(np.float32)
        self._whole = whole and self._ready(whole)

    def chunks(self, rows: Indexes, batch: int) -> Iterator[tuple[list[Any], Indexes, Indexes]]:
        """Yield, for each run of whole batches, its features, their rows there, and its `rows`."""
        if self._whole:
            yield self._whole, rows, rows
            return
        size = max(1, self._chunk // batch) * batch
        for piece in (rows[span] for span in chunks(len(rows), size)):
            # Every chunk has one size, because each new shape would be compiled anew.
            places = np.arange(len(piece), dtype=np.int32)
            yield self._ready(self._filtered(piece, size)), places, piece

    def mean_of(self, channels: Sequence[filters.Channel]) -> Floats:
        """Return what centring subtracted from these channels, as (positions, channels)."""
        assert self._mean is not None
        keys = [channel.key for channel in self._channels]
        return self._mean[[keys.index(channel.key) for channel in channels], 0].T

    def _filtered(self, rows: Array, size: int) -> list[Floats]:
        widths = (len(np.arange(self._positions)[section]) for section in self._sections)
        arrays = [backend.shareable((len(self._channels), size, width)) for width in widths]
        for span in chunks(len(rows), _SLAB_BYTES // self._images[0].nbytes):
            slab = self._images[self._sources[rows[span]]]
            for section, values in zip(self._sections, arrays, strict=True):
                evaluate(self._channels, slab, values[:, span][:, : len(slab)], section)
        return arrays

    def _ready(self, arrays: list[Floats]) -> list[Any]:
        if self._mean is not None:
            for section, values in zip(self._sections, arrays, strict=True):
                values -= self._mean[..., section]
        return [self._arrange(values) for values in arrays]

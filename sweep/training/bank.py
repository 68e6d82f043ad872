"""The filtered images that a cohort trains on: held whole if they fit, else made in chunks."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

import filters
from sweep.data import Split
from sweep.training import backend
from sweep.training.jobs import Floats, Indexes

_CHUNK_BYTES = 128 << 20
_SLAB_IMAGES = 8192


class Bank:
    """Rows are the split's training, validation and test images, in that order.

    `arrange` turns filtered rows, (channels, rows, positions), into what the learner takes.
    """

    def __init__(
        self,
        channels: Sequence[filters.Channel],
        positions: int,
        images: NDArray[Any],
        split: Split,
        center: bool,
        budget: int,
        arrange: Callable[[Floats], Any],
    ) -> None:
        self._channels, self._positions, self._images = channels, positions, images
        self._sources = np.concatenate([split.train, split.val, split.test])
        self._arrange = arrange
        row_bytes = 4 * len(channels) * positions
        # The learner may still hold one chunk while the next is made.
        self._chunk = max(1, min(budget // 2, _CHUNK_BYTES) // row_bytes)
        self._mean: Floats | None = None
        self._whole = None
        count = len(self._sources)
        if count * row_bytes <= budget:
            values = self._filtered(np.arange(count), count)
            if center:
                self._mean = _mean([values[:, : len(split.train)]])
                values -= self._mean
            self._whole = arrange(values)
        elif center:
            pieces = _pieces(np.arange(len(split.train)), self._chunk)
            self._mean = _mean(self._filtered(piece, len(piece)) for piece in pieces)

    def chunks(self, rows: Indexes, batch: int) -> Iterator[tuple[Any, Indexes, Indexes]]:
        """For each run of whole batches: arranged values, where the rows are in them, the rows."""
        if self._whole is not None:
            yield self._whole, rows, rows
            return
        size = max(1, self._chunk // batch) * batch
        for piece in _pieces(rows, size):
            # Every chunk has one size, because each new shape would be compiled anew.
            values = self._filtered(piece, size)
            if self._mean is not None:
                values -= self._mean
            yield self._arrange(values), np.arange(len(piece), dtype=np.int32), piece

    def mean_of(self, channels: Sequence[filters.Channel]) -> Floats:
        """(positions, channels): what centring subtracted from these channels."""
        assert self._mean is not None
        keys = [channel.key for channel in self._channels]
        return self._mean[[keys.index(channel.key) for channel in channels], 0].T

    def _filtered(self, rows: NDArray[Any], size: int) -> Floats:
        values = backend.shareable((len(self._channels), size, self._positions))
        for start in range(0, len(rows), _SLAB_IMAGES):
            slab = self._images[self._sources[rows[start : start + _SLAB_IMAGES]]]
            filters.evaluate(self._channels, slab, out=values[:, start : start + len(slab)])
        return values


def _pieces(rows: NDArray[Any], size: int) -> Iterator[NDArray[Any]]:
    return (rows[start : start + size] for start in range(0, len(rows), size))


def _mean(pieces: Iterable[Floats]) -> Floats:
    total, count = np.zeros(()), 0
    for piece in pieces:
        total = total + piece.sum(axis=1, keepdims=True, dtype=np.float64)
        count += piece.shape[1]
    return (total / count).astype(np.float32)

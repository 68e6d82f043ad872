"""What a cohort's classifiers are fed: fixed channels from a bank, or filters that learn along."""

import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any

import numpy as np

from filters.arrays import Array, chunks
from filters.evaluation.patches import planes, unit
from filters.keras import trainable
from filters.learning import own_places, with_parameters
from sweep.spec.arrays import Indexes
from sweep.spec.trials import Training
from sweep.training import backend, kernels
from sweep.training.bank import Bank, Section
from sweep.training.margin import Margin

Run = tuple[Any, Any]
"""What the kernels take beside the parameters, and the batches of some steps."""

_PATCHES_AT_ONCE = 1 << 21
_SPARE_DEVIATIONS = 4


class FixedFeed:
    """`labels` has one entry for each row of the bank."""

    family = None
    parameters: Sequence[Array] = ()

    def __init__(
        self,
        trainings: Sequence[Training],
        labels: Indexes,
        open_bank: Callable[..., Bank],
        margin: Margin | None,
        device: backend.Device,
    ) -> None:
        self._labels, self._margin = labels, margin
        self.sections = margin.sections if margin else [Section()]
        self.keys: list[list[Hashable]] = [[c.key for c in t.inputs.channels] for t in trainings]
        """The channels of each member. The bank holds them in sorted order."""
        by_key = {channel.key: channel for t in trainings for channel in t.inputs.channels}
        channels = [by_key[key] for key in sorted(by_key)]
        self.bank = open_bank(channels, self.sections, lambda made: backend.shared(made, device))

    def runs(self, rows: Indexes, size: int, training: bool) -> Iterator[Run]:
        for sections, chunk in self.bank.chunks(rows, size):
            places = [_padded(held.places, size) for held in sections]
            taken: list[Indexes] = []
            labels = _padded(self._labels[chunk], size, -1)
            if self._margin and training:
                computed, *taken = self._margin.distinct(_padded(chunk, size), labels >= 0)
                places[-1] = np.take_along_axis(places[-1], computed, 1)
            yield [held.values for held in sections], kernels.Batches(places, taken, labels)


class LearningFeed:
    """Hands over the patches that are not blank, from which each step computes the channels."""

    bank = None
    sections = (Section(),)

    def __init__(self, trainings: Sequence[Training], labels: Indexes, images: Array) -> None:
        first = trainings[0]
        self._labels, self._images, self._sources = labels, images, first.images
        self._positions, self._filters = first.positions, [t.learning for t in trainings]
        self.family, parameters, tables = trainable.learners(self._filters)
        self.parameters = [parameters]
        self.places = [own_places(f, parameters.shape[1]) for f in self._filters]
        """Where each member's own angles or weights are among its parameters."""
        self.keys = [[(n, c) for c in range(first.width)] for n in range(len(trainings))]
        self._tables = backend.keras().tree.map_structure(kernels.ops.convert_to_tensor, tables)
        self._rooms: dict[int, int] = {}

    def runs(self, rows: Indexes, size: int, training: bool) -> Iterator[Run]:
        steps = math.ceil(len(rows) / size)
        # Runs of one length compile once. Steps that only fill up the last are not taken.
        each = math.ceil(steps / math.ceil(steps * size * self._positions / _PATCHES_AT_ONCE))
        for piece in (rows[span] for span in chunks(len(rows), each * size)):
            yield self._tables, self._batches(piece, size)

    def texts(self, parameters: Array) -> list[str]:
        """Return each member's filter with its row of `parameters`, or "" if that is not finite."""
        members = zip(self._filters, parameters, self.places, strict=True)
        return [
            with_parameters(f, row[own]).text if np.isfinite(row).all() else ""
            for f, row, own in members
        ]

    def _batches(self, rows: Indexes, size: int) -> kernels.Patches:
        labels = _padded(self._labels[rows], size, -1)
        images = self._images[self._sources[_padded(rows, size).ravel()]]
        patches = planes(images, self.family.view).reshape(-1, len(labels), size * self._positions)
        inked = patches.max(axis=0) > 0
        columns = inked.cumsum(axis=1, dtype=np.int32)
        room = self._room(size, columns[:, -1])
        kept = np.zeros((len(labels), len(patches), room), patches.dtype)
        places = np.zeros((len(labels), room - 1), np.int32)
        for step, own in enumerate(map(np.flatnonzero, inked)):
            kept[step, :, 1 : len(own) + 1], places[step, : len(own)] = patches[:, step, own], own
        counts, columns = columns[:, -1].copy(), (columns * inked).reshape(*labels.shape, -1)
        return kernels.Patches(unit(kept), columns, places, counts, labels)

    def _room(self, size: int, counts: Array) -> int:
        """Return a number of patches that later batches seldom pass, as that would compile anew."""
        if counts.max() >= self._rooms.get(size, 0):
            spare = max(_SPARE_DEVIATIONS * counts.std(), counts.max() / 16)
            wanted = min(counts.max() + spare, size * self._positions) + 2
            # Few different numbers, so that other seeds find the program compiled.
            grain = 2 ** max(3, int(math.log2(wanted)) - 3)
            self._rooms[size] = grain * math.ceil(wanted / grain)
        return self._rooms[size]


def _padded(values: Indexes, size: int, filler: int = 0) -> Indexes:
    """Return `values` as (batches, size), with `filler` at the end of the last batch."""
    return np.append(values, np.full(-len(values) % size, filler, np.int32)).reshape(-1, size)

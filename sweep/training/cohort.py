"""A cohort of dense classifiers that train as one model."""

import math
from collections import defaultdict
from collections.abc import Sequence
from operator import itemgetter
from typing import Any

import numpy as np

from filters.arrays import Array
from sweep.spec.arrays import Arrays, Floats, Indexes, in_order, numbered
from sweep.spec.trials import Training
from sweep.training import backend, kernels
from sweep.training.answers import Answers
from sweep.training.feeds import FixedFeed, LearningFeed
from sweep.training.seeds import first_weights

ops = backend.keras().ops

_STATE_NAMES = ("weights", "means", "squares")
_USUALLY_SCORED = {"cpu": 256, "gpu": 4096}
_SCORED_VALUES = 1 << 20
"""More images are scored at once if a member's inputs and first sums stay within this."""


class Cohort:
    def __init__(
        self, trainings: Sequence[Training], feed: FixedFeed | LearningFeed, device: backend.Device
    ) -> None:
        first = trainings[0]
        self._feed, self.bank = feed, feed.bank
        self._sections = [section.positions for section in feed.sections]
        self._batch = min(first.recipe.batch_size, len(first.split.train))
        self._scored = _scored_at_once(first, device)
        self._steps, self._annealing_steps = 0, first.recipe.annealing_steps(len(first.split.train))
        self._size, self._width, self._positions = len(trainings), first.width, first.positions

        self._wire()
        weights = self._stacked([first_weights(first.split.seed, first.widths)] * self._size)
        self._dense = len(weights)
        """How many of the parameters are the classifiers'. Any other is the filters'."""
        weights += map(ops.convert_to_tensor, feed.parameters)
        zeros = [ops.convert_to_tensor(np.zeros(array.shape, np.float32)) for array in weights]
        self._state = [weights, zeros, zeros]
        shapes = tuple(tuple(array.shape) for array in weights)
        self._train, self._score = kernels.compiled(shapes, feed.family, device.name)
        rates = np.array([training.recipe.learning_rate for training in trainings])
        decays = rates * [training.recipe.weight_decay for training in trainings]
        self._rates = kernels.Rates(
            self._by_parameter(rates), self._by_parameter(decays) if decays.any() else []
        )

    def _by_parameter(self, values: Array) -> list[backend.Tensor]:
        """Return one value for each member, laid out to broadcast over each parameter."""
        parameters, count = self._state[0], len(self._blocks) * len(self._sections)
        units = parameters[count].shape[1]
        arrays = [values[block // self._width].repeat(units, axis=1) for block in self._blocks]
        arrays = arrays * len(self._sections) + [values[:, None]] * (self._dense - count)
        arrays += [values] * (len(parameters) - self._dense)
        return [ops.convert_to_tensor(array[..., None].astype(np.float32)) for array in arrays]

    def _wire(self) -> None:
        """Lay out the slots in blocks."""
        # A slot is numbered by its member, then by the channel's place in that member.
        users: dict[Any, list[int]] = defaultdict(list)
        for slot, key in enumerate(key for own in self._feed.keys for key in own):
            users[key].append(slot)
        keys = sorted(users)
        by_count = defaultdict(list)
        for index, key in enumerate(keys):
            by_count[len(users[key])].append(index)
        blocks = [by_count[count] for count in sorted(by_count)]
        self._blocks = [np.array([users[keys[index]] for index in block]) for block in blocks]
        order = np.concatenate([block.ravel() for block in self._blocks])
        self._places = np.argsort(order).reshape(self._size, self._width)
        self._wiring = kernels.Wiring(
            [_indexes(block) for block in blocks],
            [_indexes(block.ravel() // self._width) for block in self._blocks],
            _indexes(self._places.T),
        )

    def train(self, rows: Indexes) -> tuple[Array, Array]:
        """Take one pass over `rows`. Returns each member's mean loss and accuracy on the way."""
        losses, right = np.zeros((2, self._size))
        for source, batches in self._feed.runs(rows, self._batch, training=True):
            steps = self._steps + np.arange(len(batches.labels))
            schedule = kernels.schedule_of(steps, self._annealing_steps)
            self._state, loss, hits = self._train(
                self._state, self._wiring, source, batches, self._rates, schedule
            )
            self._steps += len(steps)
            losses += np.asarray(loss)
            right += np.asarray(hits)
        return losses / len(rows), right / len(rows)

    def score(self, rows: Indexes, with_probabilities: bool = False) -> Answers:
        scores = []
        for source, batches in self._feed.runs(rows, self._scored, training=False):
            for step in range(len(batches.labels)):
                batch = backend.keras().tree.map_structure(itemgetter((step, ...)), batches)
                scored = self._score(self._state[0], self._wiring, source, batch)
                scores.append(scored if with_probabilities else scored[:2])
        losses, *by_image = zip(*scores, strict=True)
        joined = (
            np.concatenate([*map(np.asarray, a)], axis=-1)[..., : len(rows)] for a in by_image
        )
        return Answers(np.sum([*map(np.asarray, losses)], axis=0, dtype=float) / len(rows), *joined)

    def weights(self) -> list[Arrays]:
        return [numbered("weights", arrays) for arrays in self._unstacked(self._state[0])]

    def trained_filters(self) -> Sequence[str | None]:
        if isinstance(self._feed, LearningFeed):
            return self._feed.texts(np.asarray(self._state[0][-1]))
        return [None] * self._size

    def save(self) -> list[Arrays]:
        states: list[Arrays] = [{"steps": np.array(self._steps)} for _ in range(self._size)]
        for name, stacked in zip(_STATE_NAMES, self._state, strict=True):
            for state, arrays in zip(states, self._unstacked(stacked), strict=True):
                state |= numbered(name, arrays)
            if isinstance(self._feed, LearningFeed):
                rows = zip(states, np.asarray(stacked[-1]), self._feed.places, strict=True)
                for state, row, own in rows:
                    state[f"filter_{name}"] = row[own]
        return states

    def restore(self, states: Sequence[Arrays]) -> None:
        self._steps = int(states[0]["steps"])
        self._state = [self._stacked([in_order(name, s) for s in states]) for name in _STATE_NAMES]
        if isinstance(self._feed, LearningFeed):
            for name, stacked in zip(_STATE_NAMES, self._state, strict=True):
                rows = np.zeros_like(self._feed.parameters[0])
                for state, row, own in zip(states, rows, self._feed.places, strict=True):
                    row[own] = state[f"filter_{name}"]
                stacked.append(ops.convert_to_tensor(rows))

    def _stacked(self, members: list[list[Floats]]) -> list[backend.Tensor]:
        """Return the cohort's parameters, from each member's arrays in Keras's layout."""
        kernel, *rest = (np.stack(arrays) for arrays in zip(*members, strict=True))
        split = kernel.reshape(self._size, self._positions, self._width, -1).transpose(0, 2, 3, 1)
        slots = split.reshape(self._size * self._width, -1, self._positions)
        blocks = [slots[block].reshape(len(block), -1, self._positions) for block in self._blocks]
        stacked = [block[..., section] for section in self._sections for block in blocks]
        stacked += [np.atleast_3d(a) if a.ndim == 2 else a.transpose(0, 2, 1) for a in rest]
        return [ops.convert_to_tensor(np.ascontiguousarray(array)) for array in stacked]

    def _unstacked(self, stacked: list[backend.Tensor]) -> list[list[Floats]]:
        arrays = [np.asarray(tensor) for tensor in stacked[: self._dense]]
        count = len(self._blocks)
        rest = arrays[count * len(self._sections) :]
        units = rest[0].shape[1]
        slots = np.empty((self._size * self._width, units, self._positions), np.float32)
        for number, section in enumerate(self._sections):
            blocks = arrays[number * count : (number + 1) * count]
            slots[..., section] = np.concatenate([b.reshape(-1, units, b.shape[2]) for b in blocks])
        kernel = slots[self._places].transpose(0, 3, 1, 2).reshape(self._size, -1, units)
        rest = [a.transpose(0, 2, 1) if index % 2 else a[..., 0] for index, a in enumerate(rest)]
        return [list(member) for member in zip(kernel, *rest, strict=True)]


def _scored_at_once(training: Training, device: backend.Device) -> int:
    """Return a batch size for scoring, which cuts the images that are scored most often evenly."""
    split = training.split
    largest = usual = _USUALLY_SCORED[device.name]
    if not training.inputs.learning:
        # An image needs room for its features and its first layer's sums, so more small ones fit.
        values = training.widths[0] + training.width * training.widths[1]
        largest = int(np.clip(_SCORED_VALUES // values, usual, 4 * usual))
    count = len(split.val) or len(split.test)
    even = math.ceil(count / math.ceil(count / largest))
    # A few validation images must not cut many test images into tiny batches.
    return max(even, min(usual, len(split.test)))


def _indexes(values: Any) -> backend.Tensor:
    return ops.convert_to_tensor(np.ascontiguousarray(values, np.int32))

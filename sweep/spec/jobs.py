"""The values that pass between the driver and a worker. Nothing here imports Keras."""

import io
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

import filters
from sweep.data import Split
from sweep.spec.classifiers import Classifier, Shape, Size

Floats = NDArray[np.float32]
Indexes = NDArray[np.int32]
Arrays = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class Recipe:
    """How to train."""

    classifier: Classifier
    epochs: int
    batch_size: int
    learning_rate: float
    center: bool = False
    train_angles: bool = False

    @property
    def in_cohorts(self) -> bool:
        return self.classifier.hidden is not None and not self.train_angles

    @property
    def key(self) -> tuple[object, ...]:
        """All that decides a result."""
        rest = (self.epochs, self.batch_size, self.learning_rate, self.center, self.train_angles)
        return (self.classifier.fingerprint, *rest)


@dataclass(frozen=True, eq=False)
class Inputs:
    """What one classifier sees: `signs[j] * channels[j]`. Equivalent variants have the same."""

    id: str
    view: filters.View
    channels: tuple[filters.Channel, ...]
    signs: tuple[int, ...]
    learning: filters.Filter | None = None
    """The filter itself, if its angles learn."""


@dataclass(frozen=True)
class State:
    """A classifier part of the way through training: weights, optimiser and curves so far."""

    epoch: int
    packed: bytes


@dataclass(frozen=True, eq=False)
class Training:
    """One classifier to train. Its result serves every variant with these inputs."""

    id: str
    inputs: Inputs
    split: Split
    recipe: Recipe
    data_id: str
    image_shape: tuple[int, ...]

    @property
    def positions(self) -> int:
        """How many values each channel has for one image."""
        return math.prod(self.inputs.view.grid(self.image_shape))

    @property
    def shape(self) -> Shape:
        """Of the features that the classifier takes."""
        seen = self.inputs.learning or self.inputs
        return seen.view.output_shape(self.image_shape, len(seen.channels))

    @property
    def size(self) -> Size:
        return self.recipe.classifier.size(self.shape, len(self.split.classes))

    @property
    def sizes(self) -> tuple[int, ...]:
        """The widths of a dense stack, from its inputs to its classes."""
        inputs = self.positions * len(self.inputs.channels)
        return (inputs, *(self.recipe.classifier.hidden or ()), len(self.split.classes))

    @property
    def sources(self) -> Indexes:
        """The training, validation and test images, as places in the data set."""
        return np.concatenate([self.split.train, self.split.val, self.split.test])


@dataclass(frozen=True, eq=False)
class Job:
    """A cohort: trainings that share their data, split, seed, recipe and input shape."""

    trainings: tuple[Training, ...]
    until: int
    """The epoch to stop after."""
    bank_bytes: int
    """The most that may be spent on holding filtered images."""
    start: int = 0
    states: tuple[State, ...] = ()
    checkpoint_s: float = math.inf


@dataclass(frozen=True)
class Advanced:
    """The whole cohort has finished this many epochs."""

    epoch: int


@dataclass(frozen=True)
class Saved:
    """A checkpoint, by training id."""

    states: dict[str, State]


@dataclass(frozen=True)
class Outcome:
    """Where one training stands at its job's last epoch."""

    training_id: str
    columns: dict[str, Any]
    """The results' `OUTCOME` columns. Before the recipe's last epoch, only the validation ones."""
    stored: dict[str, Any]
    """Its row of the `TRAININGS` table, once finished."""


@dataclass(frozen=True)
class Ended:
    outcomes: list[Outcome]
    diverged: list[str]


Event = Advanced | Saved | Ended


def pack(arrays: Mapping[str, Any]) -> bytes:
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, **arrays)
    return buffer.getvalue()


def unpack(packed: bytes) -> Arrays:
    with np.load(io.BytesIO(packed), allow_pickle=False) as archive:
        return dict(archive)


def numbered(prefix: str, arrays: list[Any]) -> Arrays:
    return {f"{prefix}_{index}": np.asarray(array) for index, array in enumerate(arrays)}


def in_order(prefix: str, arrays: Arrays) -> list[NDArray[Any]]:
    """The inverse of `numbered`."""
    count = sum(name.startswith(f"{prefix}_") for name in arrays)
    return [arrays[f"{prefix}_{index}"] for index in range(count)]

"""The values that pass between the driver and a worker. Nothing here imports Keras."""

import io
import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

import filters
from filters.errors import InputError
from sweep.data import Split

Floats = NDArray[np.float32]
Indexes = NDArray[np.int32]
Arrays = dict[str, NDArray[Any]]

_WIDEST_LAYER = 16_384
_MOST_LAYERS = 32


@dataclass(frozen=True)
class Classifier:
    """A stack of dense layers, which trains in cohorts, or any other Keras model."""

    name: str
    fingerprint: str
    hidden: tuple[int, ...] | None = None
    """The widths of the hidden layers of a dense stack. None for any other model."""
    build: Callable[..., Any] | None = field(default=None, compare=False)
    """A user's function from the input shape and the class count to a Keras model."""

    @classmethod
    def of(cls, model: Any) -> Self:
        if callable(model):
            # Marked, so that a function called `cnn` is never taken for the built-in model.
            name = f"python:{getattr(model, '__name__', type(model).__name__)}"
            return cls(name, filters.function_fingerprint(model), build=model)
        text = str(model).strip()
        if filters.names_file(text):
            build = filters.load_function(text)
            return cls(
                re.split(r"[/\\]", text)[-1], filters.function_fingerprint(build), None, build
            )
        name = text.lower().replace(" ", "")
        if name in ("dense", "cnn"):
            return cls(name, name, () if name == "dense" else None)
        if not re.fullmatch(r"mlp:[1-9]\d*(,[1-9]\d*)*", name):
            raise InputError(
                f"'{text}' is not a model. Use dense, mlp:64 or mlp:64,32, cnn or file.py:function."
            )
        hidden = tuple(map(int, name.removeprefix("mlp:").split(",")))
        if max(hidden) > _WIDEST_LAYER or len(hidden) > _MOST_LAYERS:
            raise InputError(
                f"{name} is too large: mlp takes up to {_MOST_LAYERS} layers of "
                f"{_WIDEST_LAYER:,} units. Write larger models as file.py:function."
            )
        return cls(name, name, hidden)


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

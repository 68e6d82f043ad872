"""Classifiers as values: their names, ids and sizes."""

import itertools
import math
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

from filters.errors import InputError
from sweep.spec.arrays import Shape

MOST_WEIGHTS = 500_000_000
"""A trained classifier is stored as one Parquet value, which holds under 2 GiB."""

MOST_CLASSES = 1 << 16
"""Predictions are stored in 16 bits."""

CNN_FILTERS, CNN_KERNEL, CNN_UNITS = (50, 64), 5, 1024

_WIDEST_LAYER = 16_384
_MOST_LAYERS = 32


class Size(NamedTuple):
    weights: int
    activations: int
    """The values that pass through the layers for one image."""


@dataclass(frozen=True)
class Blueprint:
    """What a user's function builds for one input shape and number of classes, with seed 0."""

    id: str
    size: Size = Size(0, 0)  # noqa: RUF009 - a tuple cannot change
    layers: str = ""
    """A hash of the Keras configuration, which is the same in every process."""
    measures: tuple[tuple[float, float], ...] = ()
    """Two numbers for each array of first weights and of outputs, equal up to rounding."""


@dataclass(frozen=True)
class Classifier:
    """A stack of dense layers, which trains in cohorts, or any other Keras model."""

    name: str
    fingerprint: str
    hidden: tuple[int, ...] | None = None
    """The widths of the hidden layers of a dense stack. None for any other model."""
    build: Callable[..., Any] | None = field(default=None, compare=False)
    """A user's function from the input shape and the class count to a Keras model."""
    draw_up: Callable[..., Blueprint] | None = field(default=None, compare=False)
    """Builds a user's model for this classifier, a shape and a class count, and describes it."""
    most_weights: int = field(default=MOST_WEIGHTS, compare=False)
    """Building a user's model is given up when it passes this size."""
    blueprints: dict[tuple[Shape, int], Blueprint] = field(default_factory=dict, compare=False)
    """Those that have been drawn up. They travel to the workers, which check their own builds."""

    @classmethod
    def built_in(cls, name: str) -> Self | None:
        """Return the built-in classifier of this name, if any. No text makes it open a file."""
        if name in ("dense", "cnn"):
            return cls(name, name, () if name == "dense" else None)
        if not re.fullmatch(r"mlp:[1-9]\d{0,19}(,[1-9]\d{0,19})*", name):
            return None
        hidden = tuple(map(int, name.removeprefix("mlp:").split(",")))
        if max(hidden) > _WIDEST_LAYER or len(hidden) > _MOST_LAYERS:
            raise InputError(
                f"{name} is too large: mlp takes up to {_MOST_LAYERS} layers of "
                f"{_WIDEST_LAYER:,} units. Write larger models as file.py:function."
            )
        return cls(name, name, hidden)

    def id_for(self, shape: Shape, classes: int) -> str:
        """Return the model's id for features of this (rows, columns, channels) `shape`."""
        return self._blueprint(shape, classes).id if self.build else self.name

    def size(self, shape: Shape, classes: int) -> Size:
        """Return the model's size. Only a user's own model has to be built for that."""
        if self.build:
            return self._blueprint(shape, classes).size
        weights, activations = 0, math.prod(shape)
        if self.hidden is None:
            for count in CNN_FILTERS:
                rows, columns, channels = shape
                shape = (math.ceil(rows / 2), math.ceil(columns / 2), count)
                weights += (CNN_KERNEL**2 * channels + 1) * count
                activations += rows * columns * count + math.prod(shape)
        units = (*((CNN_UNITS,) if self.hidden is None else self.hidden), classes)
        weights += sum((a + 1) * b for a, b in itertools.pairwise((math.prod(shape), *units)))
        return Size(weights, activations + sum(units))

    def _blueprint(self, shape: Shape, classes: int) -> Blueprint:
        if self.draw_up and (shape, classes) not in self.blueprints:
            self.blueprints[shape, classes] = self.draw_up(self, shape, classes)
        return self.blueprints[shape, classes]

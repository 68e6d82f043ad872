"""Classifiers as ordinary Keras models."""

import math
from typing import Any

import numpy as np

from filters.errors import InputError
from sweep.training import backend
from sweep.training.jobs import Classifier
from sweep.training.start import first_weights

keras = backend.keras()
layers = keras.layers


def build(classifier: Classifier, shape: tuple[int, ...], classes: int, seed: int) -> Any:
    """An untrained model from (rows, columns, channels) features to one score for each class."""
    keras.utils.set_random_seed(seed)
    if classifier.hidden is not None:
        hidden = [layers.Dense(units, "relu") for units in classifier.hidden]
        model = keras.Sequential(
            [keras.Input(shape), layers.Flatten(), *hidden, layers.Dense(classes)]
        )
        model.set_weights(first_weights(seed, (math.prod(shape), *classifier.hidden, classes)))
        return model
    model = (classifier.build or _henderson)(shape, classes)
    if not isinstance(model, keras.Model):
        raise InputError(f"{classifier.name} returned {type(model).__name__}, not a Keras model.")
    found = tuple(model(np.zeros((1, *shape), np.float32)).shape[1:])
    if found != (classes,):
        raise InputError(
            f"{classifier.name} gives outputs of shape {found}, but there are {classes} classes. "
            f"End it with Dense({classes})."
        )
    return model


def gives_logits(model: Any, shape: tuple[int, ...]) -> bool:
    """Whether the scores are logits, as opposed to probabilities that add up to 1."""
    probe = np.random.default_rng(0).normal(size=(8, *shape)).astype(np.float32)
    scores = np.asarray(model(probe))
    return not (scores.min() >= 0 and np.allclose(scores.sum(axis=1), 1, atol=1e-3))


def compile_for_fit(model: Any, logits: bool, learning_rate: float, **options: Any) -> None:
    model.compile(
        keras.optimizers.Adam(learning_rate),
        keras.losses.SparseCategoricalCrossentropy(from_logits=logits),
        metrics=[keras.metrics.SparseCategoricalAccuracy(name="accuracy")],
        **options,
    )


def _henderson(shape: tuple[int, ...], classes: int) -> Any:
    """The network of Henderson et al. (2019)."""
    return keras.Sequential(
        [
            keras.Input(shape),
            layers.Conv2D(50, 5, padding="same", activation="relu"),
            layers.MaxPooling2D(padding="same"),
            layers.Conv2D(64, 5, padding="same", activation="relu"),
            layers.MaxPooling2D(padding="same"),
            layers.Flatten(),
            layers.Dense(1024, "relu"),
            layers.Dropout(0.4),
            layers.Dense(classes),
        ]
    )

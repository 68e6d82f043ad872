"""Identify a user's model by the Keras model that it builds, not by the code that builds it.

The id covers the layers' configuration, the first weights and, if there are custom layers or
functions, their code and the model's outputs. The outputs cover whatever that code reaches.
"""

import contextlib
import json
import math
from typing import Any

import numpy as np

from filters.errors import InputError
from sweep import overrides
from sweep.spec.arrays import Shape
from sweep.spec.classifiers import Blueprint, Classifier, Size
from sweep.spec.ids import digest
from sweep.training import models
from sweep.training.custom_code import describe_code

keras = models.keras

_FAILS = Blueprint("fails")
"""The trials that need such a model fail in their worker, which records the cause."""
_UNSTABLE_KEYS = ("module", "registered_name", "shared_object_id", "code")
"""These depend on the process or on a file's path. Code is described apart."""
_TOLERANCE = 1e-2
"""Of an array's typical value. Half-precision outputs differ this much between processors."""


class _TooLarge(BaseException):
    """Not an `Exception`, which Keras would catch while it builds a layer."""


def draw_up(classifier: Classifier, shape: Shape, classes: int) -> Blueprint:
    """Return the model's blueprint. It is built twice, and refused if the two builds differ."""
    first, second = (_measured(classifier, shape, classes) for _ in range(2))
    if not _alike(first, second):
        raise InputError(
            f"The model {classifier.name} is not the same each time that it is built with one "
            "seed, so its results could not be repeated. Draw random numbers through Keras or "
            "np.random, which each trial seeds, or seed your own generator."
        )
    return first


def check_unchanged(classifier: Classifier, shape: Shape, classes: int) -> None:
    """Refuse a function that does not build, in this process, the model that its id stands for."""
    found = _measured(classifier, shape, classes)
    if found != _FAILS and not _alike(found, classifier.blueprints[shape, classes]):
        raise InputError(
            f"The model {classifier.name} is not the one that the sweep was planned with. A value "
            "or file that it uses has changed or differs on this machine, or a module makes layers "
            "without a seed. Fix that, and run the sweep again."
        )


def _alike(one: Blueprint, other: Blueprint) -> bool:
    if (one.layers, len(one.measures)) != (other.layers, len(other.measures)):
        return False
    pairs = zip(one.measures, other.measures, strict=True)
    return all(
        np.allclose(first, second, atol=_TOLERANCE * first[0], equal_nan=True)
        for first, second in pairs
    )


def _measured(classifier: Classifier, shape: Shape, classes: int) -> Blueprint:
    try:
        with (
            keras.device("cpu:0"),
            _counting_weights(classifier.most_weights),
            models.built(classifier, shape, classes, 0) as model,
        ):
            return _blueprint(model, shape)
    except _TooLarge as large:
        return Blueprint("too large", Size(large.args[0], 0))
    except Exception:
        return _FAILS


def _counting_weights(most: int) -> contextlib.AbstractContextManager[None]:
    """Raise `_TooLarge` before a layer takes the memory for weights past the `most`."""
    add_weight, count = keras.layers.Layer.add_weight, 0

    def counted(layer: Any, *arguments: Any, **keywords: Any) -> Any:
        nonlocal count
        shape = keywords.get("shape", arguments[0] if arguments else None)
        count += 1 if shape is None or isinstance(shape, str) else math.prod(shape)
        if count > most:
            raise _TooLarge(count)
        return add_weight(layer, *arguments, **keywords)

    return overrides.attribute(keras.layers.Layer, "add_weight", counted)


def _blueprint(model: Any, shape: Shape) -> Blueprint:
    # `Model.layers` leaves out the layers that a custom layer holds.
    layers = model._flatten_layers()
    configs = [(type(layer).__name__, layer.trainable, _config(layer)) for layer in layers]
    structure = digest(configs, [(v.shape, v.trainable) for v in model.weights])
    measures = [_measure(variable.numpy()) for variable in model.weights]
    if code := describe_code(layers):
        images = np.random.default_rng(0).uniform(-1, 1, (4, *shape)).astype(np.float32)
        for training in (False, True):
            scores = model(images, training=training)
            measures += [_measure(keras.ops.convert_to_numpy(a)) for a in (scores, *model.losses)]
    rounded = [(f"{typical:.3e}", f"{mix / (typical or 1):z.3f}") for typical, mix in measures]
    size = Size(model.count_params(), sum(map(_input_values, layers)))
    return Blueprint(digest(structure, code, rounded), size, structure, tuple(measures))


def _config(layer: Any) -> Any:
    """Return a layer's configuration without names, or None if Keras cannot serialise it."""
    try:
        config = keras.saving.serialize_keras_object(layer.get_config())
        return json.loads(json.dumps(config, sort_keys=True), object_hook=_unnamed)
    except (NotImplementedError, TypeError, ValueError):
        return None


def _unnamed(entries: dict[str, Any]) -> dict[str, Any]:
    """Return a dict of a configuration without Keras's names, which count the layers made."""
    if "output_layers" in entries:
        numbers = {layer.pop("name"): place for place, layer in enumerate(entries["layers"])}
        for layer in entries["layers"]:
            layer["inbound_nodes"] = _numbered(layer["inbound_nodes"], numbers)
        for key in ("input_layers", "output_layers"):
            entries[key] = _numbered(entries[key], numbers)
    # A layer of a wired model keeps its name until that model is reached.
    dropped = _UNSTABLE_KEYS if "inbound_nodes" in entries else (*_UNSTABLE_KEYS, "name")
    return {key: value for key, value in entries.items() if key not in dropped}


def _numbered(value: Any, numbers: dict[str, int]) -> Any:
    if isinstance(value, dict):
        return {key: _numbered(item, numbers) for key, item in value.items()}
    if isinstance(value, list):
        return [_numbered(item, numbers) for item in value]
    return numbers.get(value, value)


def _measure(array: Any) -> tuple[float, float]:
    """Return the root mean square, and a fixed random mix of the values of about that size."""
    values = np.asarray(array, np.float32).ravel()
    factors = np.random.default_rng(0).random(len(values), np.float32) * 2 - 1
    root = math.sqrt(max(len(values), 1))
    squares, mix = (np.einsum("i,i", values, other, dtype=float) for other in (values, factors))
    return float(np.sqrt(squares) / root), float(mix / root)


def _input_values(layer: Any) -> int:
    """Return how many values a layer takes for one image, or 0 if it takes several tensors."""
    shape = (layer.get_build_config() or {}).get("input_shape") or ()
    return math.prod(shape[1:]) if shape and all(isinstance(n, int) for n in shape[1:]) else 0

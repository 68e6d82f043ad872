"""A filter as a Keras layer, with angles that can learn."""

from collections.abc import Sequence
from itertools import islice
from typing import Any, Self

import keras
import numpy as np
from keras import ops

from filters.circuits.gates import Circuit, make_gate
from filters.closed_form.polynomial import basis_of
from filters.evaluation.routes import product_circuit
from filters.filter import Filter, from_circuits
from filters.keras.operations import (
    check_expressible,
    image_shape,
    keras_features,
    merge_bands,
    monomial_tensor,
    patch_tensor,
)
from filters.keras.trainable import trainable_forms
from filters.parsing import parse, parse_stored
from filters.view import View


@keras.saving.register_keras_serializable(package="filters")
class QuantumFilter(keras.layers.Layer):  # type: ignore[misc]
    """Applies a closed-form filter to images (N, H, W, bands), uint8 or floats in [0, 1].

    With `trainable=True` the gate angles are weights, which start at the filter's own.
    """

    def __init__(self, f: Filter | str, trainable: bool = False, **keywords: Any) -> None:
        # Half precision is too coarse for angles, so a mixed-precision policy is not inherited.
        super().__init__(trainable=trainable, **{"dtype": "float32", **keywords})
        self.filter = parse(f) if isinstance(f, str) else f
        check_expressible(self.filter)
        start = [angle for gate in self.filter.gates for angle in gate.angles]
        self.angles = None
        if trainable and start:
            self._forms = trainable_forms(self.filter)
            self.angles = self.add_weight(name="angles", shape=(len(start),), initializer="zeros")
            self.angles.assign(np.array(start, np.float32))

    def build(self, input_shape: Sequence[Any]) -> None:
        self.compute_output_shape(input_shape)

    def call(self, images: Any) -> Any:
        if self.angles is None:
            return keras_features(self.filter, images)
        view, angles = self.filter.view, ops.convert_to_tensor(self.angles)
        patches, outputs, start = patch_tensor(images, view), [], 0
        for circuit, form in zip(self._circuits(), self._forms, strict=True):
            products = monomial_tensor(patches, basis_of(view.encoding), form.monomials)
            outputs.append(ops.matmul(products, form.coefficients(angles[start:])))
            start += sum(len(gate.angles) for gate in circuit)
        return merge_bands(ops.concatenate(outputs, axis=-1))

    def compute_output_shape(self, input_shape: Sequence[Any]) -> tuple[Any, ...]:
        rows, columns, bands = self.filter.view.grid(image_shape(input_shape))
        return input_shape[0], rows, columns, bands * len(self.filter.channels)

    def current_filter(self) -> Filter:
        """The filter with the angles that the layer has now."""
        if self.angles is None:
            return self.filter
        # A float32's shortest digits keep the text readable.
        angles = (float(str(angle)) for angle in self.angles.numpy())
        circuits = tuple(
            tuple(make_gate(g.name, g.wires, islice(angles, len(g.angles))) for g in circuit)
            for circuit in self._circuits()
        )
        return from_circuits(circuits, self.filter.view)

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "filter": self.filter.text,
            "view": self.filter.view.settings(),
            "has_angles": self.angles is not None,
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        config = dict(config)
        f = parse_stored(config.pop("filter"), View.of(**config.pop("view")))
        # A layer that was frozen after training still has its angles to load.
        trainable = config.pop("trainable")
        layer = cls(f, trainable=config.pop("has_angles"), **config)
        layer.trainable = trainable
        return layer

    def _circuits(self) -> list[Circuit]:
        return [product_circuit(part, self.filter.view) for part in self.filter.parts]

"""One classifier of any kind, trained by Keras's own `fit`."""

import contextlib
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import filters
from filters.arrays import Array
from sweep.spec.arrays import Arrays, Floats, Indexes, in_order, numbered
from sweep.spec.trials import Training
from sweep.training import backend, blueprints, models
from sweep.training.answers import Answers
from sweep.training.bank import Bank, Section

keras = backend.keras()

_STEPS_AT_ONCE = 16
"""Enough to hide Python's share of a step, and few enough to notice Ctrl-C."""


class Single:
    """Has the methods of a `Cohort`, with one member."""

    def __init__(
        self,
        training: Training,
        labels: Indexes,
        open_bank: Callable[..., Bank],
        lifetime: contextlib.ExitStack,
    ) -> None:
        """The model can be used until `lifetime` closes."""
        inputs, recipe = training.inputs, training.recipe
        self._labels, self._batch = labels, min(recipe.batch_size, len(training.split.train))
        shape = inputs.view.output_shape(training.image_shape, len(inputs.channels))
        signs = np.array(inputs.signs, np.float32)

        def arrange(values: Floats) -> Floats:
            return np.multiply(values.swapaxes(1, 2), signs, order="C").reshape(-1, *shape)

        self.bank = open_bank(inputs.channels, [Section()], arrange)
        classes, seed = len(training.split.classes), training.split.seed
        if recipe.model.build:
            blueprints.check_unchanged(recipe.model, training.shape, classes)
        if backend.owns_process:
            # Keras keeps every model's graph alive unless told otherwise.
            keras.backend.clear_session()
        self._layer = None
        if inputs.learning:
            self._layer = filters.QuantumFilter(training.learning, trainable=True)
            pixels = keras.Input(shape)
            features = self._layer(pixels)
        head = models.built(recipe.model, training.shape, classes, seed)
        self._head = lifetime.enter_context(head)
        self._logits = models.gives_logits(self._head, training.shape)
        self._model = keras.Model(pixels, self._head(features)) if self._layer else self._head
        models.compile_for_fit(
            self._model,
            self._logits,
            recipe,
            len(training.split.train),
            steps_per_execution=_STEPS_AT_ONCE,
        )
        self._model.optimizer.build(self._model.trainable_variables)

    def train(self, rows: Indexes) -> tuple[Array, Array]:
        totals = np.zeros((2, 1))
        for [(features, places)], chunk in self.bank.chunks(rows, self._batch):
            history = self._model.fit(
                features[places], self._labels[chunk], self._batch, shuffle=False, verbose=0
            ).history
            totals += np.array([history["loss"], history["accuracy"]]) * len(chunk)
        return totals[0] / len(rows), totals[1] / len(rows)

    def score(self, rows: Indexes, with_probabilities: bool = False) -> Answers:
        # Scoring holds fewer values for an image than training does.
        batch = min(4 * self._batch, max(self._batch, 128))
        inputs = (features[places] for [(features, places)], _ in self.bank.chunks(rows, batch))
        scores = np.concatenate([self._model.predict(chunk, batch, verbose=0) for chunk in inputs])
        answers = Answers.of(scores, self._logits, self._labels[rows])
        return answers if with_probabilities else answers._replace(probabilities=None)

    def trained_filters(self) -> Sequence[str | None]:
        if not self._layer:
            return [None]
        finite = np.isfinite(self._layer.get_weights()).all()
        return [self._layer.current_filter().text if finite else ""]

    def weights(self) -> list[Arrays]:
        arrays = numbered("weights", self._head.get_weights())
        # The architecture lets `qpf export` rebuild a user's model without its code. A model that
        # Keras cannot serialise still trains.
        with contextlib.suppress(NotImplementedError, TypeError, ValueError):
            arrays["config"] = np.frombuffer(self._head.to_json().encode(), np.uint8)
        return [arrays]

    def save(self) -> list[Arrays]:
        return [numbered("variables", [variable.numpy() for variable in self._variables()])]

    def restore(self, states: Sequence[Arrays]) -> None:
        values = in_order("variables", states[0])
        for variable, value in zip(self._variables(), values, strict=True):
            variable.assign(value)

    def _variables(self) -> list[Any]:
        """Return the weights, the optimiser's moments, and the state of layers such as dropout."""
        return [*self._model.variables, *self._model.optimizer.variables]

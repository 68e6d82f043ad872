"""The classical controls: the pixels themselves, and a fixed random map of them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from filters.channel import Channel, Output, Source, digest, shared_channel
from filters.closed_form.polynomial import PIXELS, Polynomial
from filters.evaluation.patches import Array, unit, without_background
from filters.view import View

RAW, IDENTITY, RANDOM_CLASSICAL = CONTROLS = ("raw", "identity", "random-classical")


@dataclass(frozen=True)
class RandomMap(Source):
    """tanh(weights @ patch + bias), with one fixed draw for each output."""

    pixels: int
    outputs: int

    @cached_property
    def parameters(self) -> tuple[Array, Array]:
        """Weights (outputs, pixels) and bias (outputs,)."""
        # NumPy promises to keep this generator's stream, which stored results rely on.
        draws = np.random.RandomState(self.pixels).standard_normal((self.outputs, self.pixels + 1))
        # The gain takes tanh well out of its linear range, and each output turns near mid-gray.
        weights = draws[:, 1:] * 4 / np.sqrt(self.pixels)
        bias = draws[:, 0] - weights.sum(axis=1) / 2
        return weights.round(2).astype(np.float32), bias.round(2).astype(np.float32)

    def table(self, patches: Array) -> tuple[Array, Array]:
        weights, bias = self.parameters
        kept, index = without_background(patches)
        return np.tanh(weights @ unit(kept) + bias[:, None]), index

    def formula(self, row: int) -> str:
        """One output in terms of the pixels."""
        weights, bias = self.parameters
        terms = [((2 * pixel,), float(weight)) for pixel, weight in enumerate(weights[row])]
        return f"tanh({Polynomial.of(PIXELS, [*terms, ((), float(bias[row]))]).formulas[1]})"


def classical_channels(name: str, view: View) -> list[tuple[Channel, int]]:
    """The channels of `raw`, or of `random-classical`, which has as many as a circuit would."""
    if name == RAW:
        pixels = (Polynomial.of(PIXELS, [((2 * pixel,), 1.0)]) for pixel in range(view.pixels))
        return [shared_channel(pixel, view) for pixel in pixels]
    source = RandomMap(view.pixels, view.outputs(view.wires))
    return [
        (
            Channel(
                digest(name, view.geometry, row), view, Output(source, row, source.formula(row))
            ),
            1,
        )
        for row in range(source.outputs)
    ]

"""Controls: the filters that circuits are compared with. `CONTROLS` declares each one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from filters.arrays import Array
from filters.channel import Output, Source
from filters.closed_form.polynomial import Polynomial
from filters.encodings import Encoding
from filters.evaluation.patches import unit, without_background
from filters.view import View


class Control(NamedTuple):
    """What a control computes, and whether it is `always` run, in every sweep."""

    outputs: Callable[[View], Sequence[Polynomial] | Sequence[Output]] | None
    """Returns polynomials in the pixels, or a `patch_map`. None is the circuit with no gates."""
    always: bool = False


@dataclass(frozen=True)
class PatchMap(Source):
    """A classical function of the patch. `patch_map` describes it."""

    function: Callable[[Any, Any], Any]

    def table(self, patches: Array) -> tuple[Array, Array]:
        kept, index = without_background(patches)
        return self.function(unit(kept), np), index


def patch_map(function: Callable[[Any, Any], Any], formulas: Sequence[str]) -> list[Output]:
    """Return the outputs of `function(x, ops)`, one for each of `formulas`.

    It maps floats (pixels, patches) to (outputs, patches), with `numpy` or `keras.ops` as `ops`.
    Channel keys assume that an output depends only on the control's name, its row and the patch.
    """
    source = PatchMap(function)
    return [Output(source, row, formula) for row, formula in enumerate(formulas)]


def _affine(weights: Array, bias: float = 0.0) -> Polynomial:
    terms = [((2 * pixel,), float(weight)) for pixel, weight in enumerate(weights)]
    return Polynomial.of(Encoding(), [*terms, ((), float(bias))])


def _random_map(view: View) -> list[Output]:
    """Return tanh of a fixed random affine map, with as many outputs as a circuit has."""
    # NumPy promises to keep this generator's stream, which stored results rely on.
    generator = np.random.RandomState(view.pixels)
    draws = generator.standard_normal((view.outputs(view.wires), view.pixels + 1))
    # The gain takes tanh well out of its linear range, and each output turns near mid-gray.
    weights = draws[:, 1:] * 4 / np.sqrt(view.pixels)
    bias = draws[:, 0] - weights.sum(axis=1) / 2
    weights, bias = weights.round(2).astype(np.float32), bias.round(2).astype(np.float32)
    formulas = [f"tanh({affine.formulas[1]})" for affine in map(_affine, weights, bias)]
    return patch_map(partial(_tanh_layer, weights, bias), formulas)


def _tanh_layer(weights: Array, bias: Array, x: Any, ops: Any) -> Any:
    return ops.tanh(ops.add(ops.matmul(weights, x), bias[:, None]))


RAW, IDENTITY = "raw", "identity"
CONTROLS = {
    RAW: Control(lambda view: [_affine(row) for row in np.eye(view.pixels)], always=True),
    IDENTITY: Control(None, always=True),
    "random-classical": Control(_random_map),
}

"""Circuits on PennyLane's own simulators: the route without closed forms, and their oracle."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import matmul
from typing import Any

import numpy as np

from filters.channel import Source
from filters.circuits.program import Part, Program, wire_count
from filters.circuits.readout import Word
from filters.errors import InputError
from filters.evaluation.patches import Array, distinct, unit
from filters.view import NOISE_CHANNELS, View, split_setting

MAX_WIRES = 16
MAX_NOISY_WIRES = 9
_AMPLITUDES_AT_ONCE = 2**18


@dataclass(frozen=True)
class Simulation(Source):
    """The expectations of `words`, or else the outcome probabilities in `basis`."""

    part: Part
    view: View
    words: Sequence[Word] = ()
    basis: str = ""

    def __post_init__(self) -> None:
        wires, noisy = wire_count(self.part, self.view), self.view.noise != "none"
        if wires > (limit := MAX_NOISY_WIRES if noisy else MAX_WIRES):
            raise InputError(
                f"This circuit needs the simulator, which takes up to {limit} wires"
                f"{' with noise' * noisy}, not {wires}. Use a smaller kernel or fewer gates."
            )

    @property
    def chunk(self) -> int:
        # The more patches are sorted together, the more of them repeat.
        return 2**21

    @property
    def simulated(self) -> bool:
        return True

    def table(self, patches: Array) -> tuple[Array, Array]:
        encoding, level = split_setting(self.view.encoding)
        if encoding == "threshold" and not isinstance(self.part, Program):
            patches = (unit(patches) > level).astype(np.uint8) * 255
        kept, index = distinct(patches)
        return self.values(unit(kept)), index

    def values(self, patches: Array) -> Array:
        """(pixels, P) floats in [0, 1] -> float64 (outputs, P)."""
        node, rows = self.qnode(), patches.T.astype(float)
        wires = wire_count(self.part, self.view)
        size = max(1, _AMPLITUDES_AT_ONCE >> wires * (1 if self.view.noise == "none" else 2))
        if isinstance(self.part, Program) and self.part.batching == "one at a time":
            size = 1
        blocks = []
        for start in range(0, len(rows), size):
            batch = rows[start : start + size]
            result = np.array(node(batch if len(batch) > 1 else batch[0]))
            by_output = result.T if self.basis else result
            blocks.append(by_output.reshape(len(by_output), -1) * np.ones(len(batch)))
        values = np.concatenate(blocks, axis=1)
        if not np.isfinite(values).all():
            patch = rows[np.isfinite(values).all(axis=0).argmin()].round(4).tolist()
            raise InputError(
                f"The circuit gives NaN for the patch {patch}. Make it handle every pixel value "
                "from 0 to 1, the all-zero patch included."
            )
        return values

    def qnode(self) -> Any:
        """The QNode from pixels (..., pixels) to the measurements."""
        import pennylane as qml

        def circuit(pixels: Any) -> Any:
            queue_circuit(self.part, self.view, pixels)
            if not self.basis:
                return tuple(qml.expval(observable(word)) for word in self.words)
            for wire, letter in enumerate(self.basis):
                getattr(qml, letter).compute_diagonalizing_gates(wire)
            return qml.probs(wires=range(len(self.basis)))

        name = "default.qubit" if self.view.noise == "none" else "default.mixed"
        return qml.QNode(circuit, qml.device(name, wires=wire_count(self.part, self.view)))


def side_by_side(simulations: Sequence[Simulation]) -> Callable[[Any], Any]:
    """One QNode, or a function that joins the results of several."""
    nodes = [simulation.qnode() for simulation in simulations]
    if len(nodes) == 1:
        only: Callable[[Any], Any] = nodes[0]
        return only
    return lambda pixels: tuple(value for node in nodes for value in node(pixels))


def observable(word: Word) -> Any:
    """A Pauli word as a PennyLane operator."""
    import pennylane as qml

    return reduce(matmul, (getattr(qml, letter)(wire) for wire, letter in word))


def queue_circuit(part: Part, view: View, pixels: Any) -> None:
    """Queue the encoding of `pixels` (..., pixels), then each gate and its noise."""
    import pennylane as qml

    with qml.QueuingManager.stop_recording():
        if isinstance(part, Program):
            operations = part.operations(pixels)
        else:
            operations = [gate.operation() for gate in part]
    if not isinstance(part, Program):
        _queue_encoding(view, pixels)
    noise, probability = split_setting(view.noise)
    for operation in operations:
        qml.apply(operation)
        for wire in operation.wires if noise != "none" else ():
            getattr(qml, NOISE_CHANNELS[noise])(probability, wires=wire)


def _queue_encoding(view: View, pixels: Any) -> None:
    import pennylane as qml

    name, value = split_setting(view.encoding)
    if name == "amplitude":
        # The all-zero patch has no direction, so it is given the first basis state.
        blank = qml.math.sum(pixels, axis=-1)[..., None] == 0
        amplitudes = (pixels + blank * np.eye(view.pixels)[0]) @ np.eye(view.pixels, 2**view.wires)
        norms = qml.math.sqrt(qml.math.sum(amplitudes**2, axis=-1))
        qml.StatePrep(amplitudes / norms[..., None], wires=range(view.wires))
        return
    angles = np.pi * (pixels > value) if name == "threshold" else value * pixels
    for wire in range(view.wires):
        (qml.RX if name == "rx" else qml.RY)(angles[..., wire], wires=wire)

"""Circuits as text drawings."""

import re

import numpy as np

from filters.circuits.circuit import Circuit
from filters.circuits.readout import measured_words
from filters.evaluation.simulator import expectations
from filters.filter import Filter
from filters.lazy import qml
from filters.view import View

_WIDTH = 88


def draw(f: Filter) -> str:
    """Return a text drawing of each circuit of `f`, from its encoding to its measurements."""
    return "\n\n".join(_draw(c, f.view) for c in f.circuits) or "(classical: no circuit)"


def _draw(circuit: Circuit, view: View) -> str:
    with qml.QueuingManager.stop_recording():
        operations = circuit.operations(np.full(view.pixels, 0.5))
        means = expectations(measured_words(view.readout, circuit.wires))
    drawing: str = qml.drawer.tape_text(
        qml.tape.QuantumScript(operations, means),
        wire_order=range(circuit.wires),
        show_all_wires=True,
        # A function's angles depend on the pixels, so one patch's values would mislead.
        decimals=None if circuit.encodes_pixels else 2,
        show_matrices=False,
        max_length=_WIDTH,
    )
    labels = [circuit.encoding.label(wire) for wire in range(circuit.wires)]
    if not (width := max(map(len, labels))):
        return drawing
    return re.sub(
        r"(?m)^( *(\d+): )(?=─)",
        lambda match: f"{match[1]}──{labels[int(match[2])]:─<{width}}─",
        drawing,
    )

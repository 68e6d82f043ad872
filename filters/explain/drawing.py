"""Circuits as text drawings."""

import re

import numpy as np

from filters.circuits.angles import format_angle
from filters.circuits.program import Part, Program, wire_count
from filters.circuits.readout import measured_words
from filters.evaluation.simulator import observable
from filters.filter import Filter
from filters.view import View, split_setting

_WIDTH = 88


def draw(f: Filter) -> str:
    """Each circuit of a filter, from its encoding to its measurements."""
    return "\n\n".join(_draw(part, f.view) for part in f.parts) or "(classical: no circuit)"


def _draw(part: Part, view: View) -> str:
    import pennylane as qml

    wires = wire_count(part, view)
    with qml.QueuingManager.stop_recording():
        if isinstance(part, Program):
            operations = part.operations(np.full(view.pixels, 0.5))
        else:
            operations = [gate.operation() for gate in part]
        means = [qml.expval(observable(word)) for word in measured_words(view.readout, wires)]
    drawing: str = qml.drawer.tape_text(
        qml.tape.QuantumScript(operations, means),
        wire_order=range(wires),
        show_all_wires=True,
        # A function's angles depend on the pixels, so one patch's values would mislead.
        decimals=None if isinstance(part, Program) else 2,
        show_matrices=False,
        max_length=_WIDTH,
    )
    if isinstance(part, Program):
        return drawing
    labels = [_encoding_label(view, wire) for wire in range(wires)]
    width = max(map(len, labels))
    return re.sub(
        r"(?m)^( *(\d+): )(?=─)",
        lambda match: f"{match[1]}──{labels[int(match[2])]:─<{width}}─",
        drawing,
    )


def _encoding_label(view: View, wire: int) -> str:
    name, value = split_setting(view.encoding)
    if name == "amplitude":
        return "|x⟩"
    if name == "threshold":
        return f"|x{wire}>{value:g}⟩"
    return f"{name.upper()}({format_angle(value)} x{wire})"

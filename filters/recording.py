"""Filters from a user's PennyLane function."""

import inspect
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from filters.errors import InputError
from filters.filter import Filter, from_circuits
from filters.functions import FileFunction, function_fingerprint
from filters.gates import INVERSE, SHAPES, SPELLINGS, Circuit, Gate, make_gate
from filters.probing import numbered_wires, probe
from filters.program import Program, record, wire_count
from filters.readout import measured_words
from filters.simulator import observable
from filters.text import MAX_GATES
from filters.view import View

_WITHOUT_EFFECT = ("GlobalPhase", "Barrier", "WireCut", "Snapshot")


def from_pennylane(function: Callable[..., Any], **view_keywords: Any) -> Filter:
    """The filter of a function that queues PennyLane gates.

    A function without arguments queues the gates after the encoding, and is stored as filter text.
    A function of one argument gets a patch's pixels and encodes them itself, and runs on the
    simulator. Either may also take `wires`.
    """
    return from_function(function, View.of(**view_keywords))


def from_function(function: Callable[..., Any], view: View) -> Filter:
    """`from_pennylane` under a checked view."""
    import pennylane as qml

    if not callable(function):
        raise InputError(f"{function!r} is not a function. Pass one that queues PennyLane gates.")
    from_file = isinstance(function, FileFunction)
    label = repr(function) if from_file else f"python:{getattr(function, '__name__', 'circuit')}"
    required = [
        parameter.name
        for parameter in inspect.signature(function).parameters.values()
        if parameter.default is parameter.empty
        and parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    ]
    takes_wires = "wires" in required
    if len(required) - takes_wires > 1:
        raise InputError(
            f"The circuit {label} needs the arguments {', '.join(required)}. It may take only the "
            "pixels and `wires`; give the others default values."
        )
    body = _Body(function)
    if len(required) == takes_wires:
        tape = record(body, label, **({"wires": list(range(view.wires))} if takes_wires else {}))
        result = from_circuits((gate_list(tape.operations, label),), view)
    else:
        blank = Program(body, label, function_fingerprint(function), takes_wires, 0, 0, 0)
        result = Filter(label, view, (probe(blank, view),))
        keywords = {"wires": list(range(view.pixels))} if takes_wires else {}
        tape = record(body, label, np.ones(view.pixels), **keywords)
    words = measured_words(view.readout, wire_count(result.parts[0], view))
    if tape.measurements and tape.measurements != [qml.expval(observable(w)) for w in words]:
        raise InputError(
            f"The circuit {label} measures {tape.measurements}, which is not the readout "
            f"{view.readout!r}. Remove its measurements and choose them with readout."
        )
    return result


class _Body:
    """Calls a function, or the function inside a QNode, which would otherwise run its device."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        import pennylane as qml

        function: Any = self.function
        if isinstance(function, FileFunction):
            function = function.__wrapped__
        body = function.func if isinstance(function, qml.QNode) else function
        return body(*arguments, **keywords)


def gate_list(operations: list[Any], label: str) -> Circuit:
    """PennyLane operations as named gates, with templates and the like decomposed."""
    numbered_wires(operations, label)
    gates = []
    for gate in _named_gates(operations, label):
        gates.append(gate)
        if len(gates) > MAX_GATES:
            raise InputError(f"The circuit {label} has over {MAX_GATES:,} gates. Shorten it.")
    return tuple(gates)


def _named_gates(operations: Iterable[Any], label: str) -> Iterator[Gate]:
    import pennylane as qml

    for operation in operations:
        # An inverse that PennyLane can name otherwise comes out of its decomposition.
        inverse = isinstance(operation, qml.ops.Adjoint) and not operation.base.has_adjoint
        base = operation.base if inverse else operation
        name = SPELLINGS.get(base.name.lower(), "")
        if base.name in _WITHOUT_EFFECT or (name == "I" and len(base.wires) != 1):
            continue
        if operation.batch_size is not None:
            raise InputError(f"{base.name} in {label} has a batch of angles. Give it one value.")
        if name in SHAPES and all(getattr(base, "control_values", ())):
            angles = [float(angle) for angle in base.parameters]
            yield make_gate(name + INVERSE * inverse, map(int, base.wires), angles)
        elif operation.has_decomposition and not isinstance(base, qml.operation.StatePrepBase):
            with qml.QueuingManager.stop_recording():
                steps = operation.decomposition()
            yield from _named_gates(steps, label)
        else:
            raise InputError(
                f"{base.name} in the circuit {label} is not a gate that can follow the encoding. "
                "Use unitary gates, the noise setting for noise, and a function of the pixels to "
                "prepare a state."
            )

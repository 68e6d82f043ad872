"""Filters from a user's PennyLane function."""

import inspect
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from filters.circuits.functions import FileFunction, importing, unwrapped
from filters.circuits.gates import INVERSE, SHAPES, SPELLINGS, Circuit, Gate, make_gate
from filters.circuits.program import Program, record, wire_count
from filters.circuits.readout import measured_words
from filters.circuits.text import MAX_GATES
from filters.errors import InputError
from filters.evaluation.probing import few_patches, numbered_wires, probe
from filters.evaluation.simulator import observable
from filters.filter import Filter, from_circuits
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
    of_pixels = len(required) > takes_wires
    wires = list(range(view.pixels if of_pixels else view.wires))
    arguments = [few_patches(view.pixels)[:, -1]] if of_pixels else []
    keywords = {"wires": wires} if takes_wires else {}
    tape = record(function, label, *arguments, **keywords)
    if of_pixels:
        result = Filter(label, view, (probe(Program(function, label, takes_wires), view),))
    else:
        result = from_circuits((gate_list(tape.operations, label),), view)
    words = measured_words(view.readout, wire_count(result.parts[0], view))
    if tape.measurements and tape.measurements != [qml.expval(observable(w)) for w in words]:
        raise InputError(
            f"The circuit {label} measures {tape.measurements}, which is not the readout "
            f"{view.readout!r}. Remove its measurements and choose them with readout."
        )
    if isinstance(node := unwrapped(function), qml.QNode):
        with importing(function):
            _check_qnode(node, tape, label, view, arguments, keywords)
    return result


def _check_qnode(
    node: Any, tape: Any, label: str, view: View, arguments: list[Any], keywords: dict[str, Any]
) -> None:
    """Only a QNode's function is kept, so refuse one whose shots, transforms or device matter."""
    import pennylane as qml

    if node.shots and node.shots.total_shots != view.shots:
        raise InputError(
            f"The QNode {label} has {node.shots.total_shots:,} shots, but the filter's setting is "
            f"{view.shots or 'exact'}. Give --shots {node.shots.total_shots}, or take the shots "
            "off the QNode."
        )
    same = not (node.compile_pipeline or hasattr(node.device, "original_device"))
    # Any other device may be remote or cost money, so it is never run. A function without pixels
    # starts from a state on which much noise does not show.
    if arguments and tape.measurements and node.device.name.startswith(("default.", "lightning.")):
        try:
            own = qml.set_shots(node, None)(*arguments, **keywords)
        except Exception as error:
            raise InputError(
                f"The QNode {label} raised {type(error).__name__}: {error}. Fix it, or give only "
                "its function."
            ) from error
        noisy = any(isinstance(step, qml.operation.Channel) for step in tape.operations)
        (plain,) = qml.execute([tape], qml.device("default.mixed" if noisy else "default.qubit"))
        values = qml.math.unwrap(own if isinstance(own, list | tuple) else [own])
        same = np.allclose(np.ravel(values), plain, atol=1e-5)
    if not same:
        raise InputError(
            f"The QNode {label} has noise or another transform, on itself or on its device, that "
            "the filter would leave out. Take it off, and set noise with --noise, such as "
            "depolarizing[0.01]."
        )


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
                steps = _decomposition(operation)
            yield from _named_gates(steps, label)
        else:
            raise InputError(
                f"{base.name} in the circuit {label} is not a gate that can follow the encoding. "
                "Use unitary gates, the noise setting for noise, and a function of the pixels to "
                "prepare a state."
            )


def _decomposition(operation: Any) -> list[Any]:
    """PennyLane's decomposition, except where it would round a rotation to a full turn."""
    import pennylane as qml

    if isinstance(operation, qml.ops.Controlled) and len(operation.control_wires) > 1:
        base = operation.base
        matrix = base.matrix() if len(base.wires) == 1 and base.has_matrix else np.eye(2)
        if 1e-12 < np.abs(matrix + np.eye(2)).max() < 0.01:
            factors = qml.RZ(2 * np.pi, base.wires), qml.QubitUnitary(-matrix, base.wires)
            return [qml.ctrl(f, operation.control_wires, operation.control_values) for f in factors]
    return list(operation.decomposition())

"""Record the operations that a user's function queues, and turn operations into gates."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any

import numpy as np

from filters.circuits.functions import as_input_error, importing, unwrapped
from filters.circuits.gates import INVERSE, SHAPES, SPELLINGS, Gate, Gates, make_gate
from filters.circuits.text import MAX_GATES
from filters.errors import InputError
from filters.lazy import qml

_WITHOUT_EFFECT = ("GlobalPhase", "Barrier", "WireCut", "Snapshot")


def record(function: Callable[..., Any], label: str, *arguments: Any, **keywords: Any) -> Any:
    """Return the PennyLane tape of a user's function, or of the function inside a QNode."""
    own = unwrapped(function)
    body = own.func if isinstance(own, qml.QNode) else own
    remedy = "Fix the function; it should only queue PennyLane gates."
    with (
        as_input_error(f"The circuit {label}", remedy),
        importing(function),
        qml.queuing.AnnotatedQueue() as queue,
    ):
        returned = body(*arguments, **keywords)
    # A QNode that is called inside the function runs on its own, and only its numbers come back.
    leaves = qml.pytrees.flatten(returned)[0] if not queue else []
    if any(hasattr(leaf, "dtype") or isinstance(leaf, float) for leaf in leaves):
        raise InputError(
            f"The circuit {label} returns numbers and queues no gates, as when it calls a QNode. "
            "Give the QNode itself, or call its function: `qnode.func`."
        )
    return qml.tape.QuantumScript.from_queue(queue)


def numbered_wires(operations: list[Any], label: str) -> set[int]:
    """Return the wires that PennyLane operations use. Refuses wires that are not numbers."""
    wires = {wire for operation in operations for wire in operation.wires}
    for wire in wires:
        if not isinstance(wire, int | np.integer) or wire < 0:
            raise InputError(f"The circuit {label} uses wire {wire!r}. Number the wires from 0.")
    return {int(wire) for wire in wires}


def gate_list(operations: list[Any], label: str) -> Gates:
    """Return PennyLane operations as named gates, with templates and the like decomposed."""
    numbered_wires(operations, label)
    gates = tuple(islice(_named_gates(operations, label), MAX_GATES + 1))
    if len(gates) > MAX_GATES:
        raise InputError(f"The circuit {label} has over {MAX_GATES:,} gates. Shorten it.")
    return gates


def _named_gates(operations: Iterable[Any], label: str) -> Iterator[Gate]:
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
                "Use unitary gates, --noise for noise, and a function of the pixels to set a state."
            )


def _decomposition(operation: Any) -> list[Any]:
    """Return PennyLane's decomposition, except where it would round a rotation to a full turn."""
    if isinstance(operation, qml.ops.Controlled) and len(operation.control_wires) > 1:
        base = operation.base
        matrix = base.matrix() if len(base.wires) == 1 and base.has_matrix else np.eye(2)
        if 1e-12 < np.abs(matrix + np.eye(2)).max() < 0.01:
            factors = qml.RZ(2 * np.pi, base.wires), qml.QubitUnitary(-matrix, base.wires)
            return [qml.ctrl(f, operation.control_wires, operation.control_values) for f in factors]
    return list(operation.decomposition())

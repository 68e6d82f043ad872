"""A circuit with no gate list: a user's function that takes the pixels itself."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from filters.circuits.functions import FileFunction, importing, unwrapped
from filters.circuits.gates import Circuit
from filters.errors import InputError
from filters.view import View

Batching = Literal["patches first", "pixels first", "one at a time"]


@dataclass(frozen=True)
class Program:
    """`function` queues the whole circuit on `wires` wires for a patch of `pixels` pixels.

    `probing.probe` fills in the fields that have defaults.
    """

    function: Callable[..., Any] = field(compare=False)
    label: str
    takes_wires: bool
    pixels: int = 0
    wires: int = 0
    gate_count: int = 0
    batching: Batching = "one at a time"
    fingerprint: str = ""
    fitted_to: tuple[object, ...] = ()
    """The settings of the view that the other fields depend on."""

    def afresh(self) -> "Program":
        """The program as another process would have it: a file is run again."""
        if isinstance(self.function, FileFunction):
            return replace(self, function=self.function.afresh())
        return self

    def operations(self, pixels: Any) -> list[Any]:
        """The operations for `pixels` (..., pixels), not queued."""
        if self.batching == "pixels first":
            pixels = pixels.T
        keywords = {"wires": list(range(self.pixels))} if self.takes_wires else {}
        return list(record(self.function, self.label, pixels, **keywords).operations)


# One of the circuits that a filter holds side by side.
Part = Circuit | Program


def wire_count(part: Part, view: View) -> int:
    """The wires that a circuit runs on."""
    return part.wires if isinstance(part, Program) else view.wires


def record(function: Callable[..., Any], label: str, *arguments: Any, **keywords: Any) -> Any:
    """The PennyLane tape of a user's function, or of the function inside a QNode."""
    import pennylane as qml

    own = unwrapped(function)
    body = own.func if isinstance(own, qml.QNode) else own
    try:
        with importing(function), qml.queuing.AnnotatedQueue() as queue:
            returned = body(*arguments, **keywords)
    except InputError:
        raise
    except Exception as error:
        raise InputError(
            f"The circuit {label} raised {type(error).__name__}: {error}. Fix the function; it "
            "should only queue PennyLane gates."
        ) from error
    # A QNode that is called inside the function runs on its own, and only its numbers come back.
    leaves = qml.pytrees.flatten(returned)[0] if not queue else []
    if any(hasattr(leaf, "dtype") or isinstance(leaf, float) for leaf in leaves):
        raise InputError(
            f"The circuit {label} returns numbers and queues no gates, as when it calls a QNode. "
            "Give the QNode itself, or call its function: `qnode.func`."
        )
    return qml.tape.QuantumScript.from_queue(queue)

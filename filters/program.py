"""A circuit with no gate list: a user's function that takes the pixels itself."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

from filters.errors import InputError
from filters.gates import Circuit
from filters.view import View

Batching = Literal["patches first", "pixels first", "one at a time"]


@dataclass(frozen=True)
class Program:
    """`function` queues the whole circuit on `wires` wires for a patch of `pixels` pixels."""

    function: Callable[..., Any] = field(compare=False)
    label: str
    fingerprint: str
    takes_wires: bool
    pixels: int
    wires: int
    gate_count: int
    batching: Batching = "one at a time"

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
    """The PennyLane tape of a user's function."""
    import pennylane as qml

    try:
        return qml.tape.make_qscript(function)(*arguments, **keywords)
    except InputError:
        raise
    except Exception as error:
        raise InputError(
            f"The circuit {label} raised {type(error).__name__}: {error}. Fix the function; it "
            "should only queue PennyLane gates."
        ) from error

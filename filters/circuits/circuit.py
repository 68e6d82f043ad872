"""The circuits that a filter holds side by side: gate lists and functions of the pixels."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

from filters.circuits.gates import Gates
from filters.circuits.recording import record
from filters.encodings import Encoding

Batching = Literal["patches first", "pixels first", "one at a time"]


@dataclass(frozen=True)
class Circuit:
    """An encoding on `wires` wires, and the gates that follow it."""

    encoding: Encoding = field(default_factory=Encoding)
    wires: int = 0
    gates: Gates = ()
    batching: Batching = "patches first"
    """How `operations` passes on a batch of patches."""
    fingerprint: str = ""
    """A hash of what a function does. Empty for a gate list, which its text identifies."""
    encodes_pixels = False

    @property
    def gate_count(self) -> int:
        """The number of operations."""
        return len(self.gates)

    def operations(self, pixels: Any) -> list[Any]:
        """Return the PennyLane operations that follow `encoding`, for `pixels` (..., pixels)."""
        return [gate.operation() for gate in self.gates]


@dataclass(frozen=True, kw_only=True)
class PixelFunction(Circuit):
    """A user's function that takes the pixels and queues the whole circuit, encoding included.

    It lists no `gates`. `probing.fit_to_view` calls it to fill in the fields that have defaults.
    """

    function: Callable[..., Any] = field(compare=False)
    label: str
    takes_wires: bool
    pixels: int = 0
    most_operations: int = 0
    fitted_to: tuple[object, ...] = ()
    """The fields of the view that the other fields depend on."""
    encodes_pixels = True

    @property
    def gate_count(self) -> int:
        return self.most_operations

    def operations(self, pixels: Any) -> list[Any]:
        if self.batching == "pixels first":
            pixels = pixels.T
        keywords = {"wires": list(range(self.pixels))} if self.takes_wires else {}
        return list(record(self.function, self.label, pixels, **keywords).operations)

"""A filter: circuits side by side, or a control, under one view."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations
from typing import Literal

from numpy.typing import ArrayLike

from filters.channel import Channel, digest
from filters.circuits.gates import Circuit, Gate
from filters.circuits.program import Part, Program
from filters.circuits.text import format_circuits
from filters.controls import CONTROLS, IDENTITY, classical_channels
from filters.errors import InputError
from filters.evaluation.entropy import PatchSample, mean_entropy
from filters.evaluation.images import feature_maps
from filters.evaluation.patches import Array, checked_images
from filters.evaluation.probing import probe
from filters.evaluation.routes import Signed, circuit_channels
from filters.view import View


@dataclass(frozen=True)
class Filter:
    """Turns each patch of an image into channels. `parts` is empty for a classical control."""

    text: str
    view: View
    parts: tuple[Part, ...] = field(repr=False)

    def __post_init__(self) -> None:
        wires = self.view.wires
        for gate in self.gates:
            if max(gate.wires) >= wires:
                raise _out_of_range(gate, self.view)

    def __call__(self, images: ArrayLike) -> Array:
        """Filter images (N, H, W) or (N, H, W, bands), uint8 or floats in [0, 1].

        The result is float32 (N, rows, columns, bands * channels), each band's channels together.
        """
        return feature_maps(self.channels, self.signs, checked_images(images))

    def __str__(self) -> str:
        return self.text

    def with_view(self, view: View) -> "Filter":
        """The same circuits under another view."""
        if view == self.view:
            return self
        parts = (probe(part, view) if isinstance(part, Program) else part for part in self.parts)
        return replace(self, view=view, parts=tuple(parts))

    @property
    def kind(self) -> Literal["quantum", "control"]:
        """Whether it is a circuit under study or something to compare circuits with."""
        return "control" if self.text in CONTROLS else "quantum"

    @cached_property
    def fingerprint(self) -> str:
        """What tells this filter from others under its view: its text, and what its code does."""
        return digest(self.text, self._meaning) if self._meaning != self.text else self.text

    @property
    def gates(self) -> list[Gate]:
        """Every listed gate, circuit after circuit."""
        return [gate for part in self.parts if not isinstance(part, Program) for gate in part]

    @property
    def gate_count(self) -> int:
        """Gates after the encoding. For a function of the pixels, all that it queues."""
        return sum(p.gate_count if isinstance(p, Program) else len(p) for p in self.parts)

    @cached_property
    def channels(self) -> tuple[Channel, ...]:
        """The canonical channels in output order: output j is `signs[j]` times channel j."""
        return tuple(channel for channel, _ in self._signed)

    @cached_property
    def signs(self) -> tuple[int, ...]:
        """1 or -1 for each channel."""
        return tuple(sign for _, sign in self._signed)

    @cached_property
    def class_id(self) -> str:
        """Equal for filters whose channels agree up to order and sign."""
        return class_of(self._signed)

    @property
    def formulas(self) -> tuple[str, ...]:
        """Each output in terms of the pixels."""
        return tuple(channel.signed_formula(sign) for channel, sign in self._signed)

    @property
    def closed_form(self) -> bool:
        """False on the slower route through PennyLane's simulator."""
        return all(channel.closed_form for channel in self.channels)

    @property
    def layout(self) -> str:
        """How the wires that gates join lie in the patch.

        `diagonal`, `vertical`, `horizontal` or `mixed`; `none` if no gate joins wires, and
        `unknown` if wires do not stand for pixels.
        """
        if any(isinstance(part, Program) for part in self.parts):
            return "unknown"
        width = self.view.kernel[1]
        directions = {
            _direction(divmod(first, width), divmod(second, width))
            for gate in self.gates
            for first, second in combinations(gate.wires, 2)
        }
        if not directions:
            return "none"
        if self.view.encoding == "amplitude":
            return "unknown"
        return directions.pop() if len(directions) == 1 else "mixed"

    def entropy(self, sample: PatchSample) -> float:
        """Mean single-wire von Neumann entropy in bits on `sample`; NaN without a circuit."""
        entropies = [mean_entropy(part, self.view, sample) for part in self.parts]
        return sum(entropies) / len(entropies) if entropies else math.nan

    def owners(self) -> list[tuple[Part, str]]:
        """Each circuit with a name of its own, which seeds its shots."""
        return [(part, f"{self._meaning} #{i}") for i, part in enumerate(self.parts)]

    @property
    def _meaning(self) -> str:
        """Equal for functions that do the same, whatever their names."""
        programs = [part.fingerprint for part in self.parts if isinstance(part, Program)]
        return digest(*programs) if programs else self.text

    @cached_property
    def _signed(self) -> list[Signed]:
        if not self.parts:
            return classical_channels(self.text, self.view)
        return [
            signed
            for part, owner in self.owners()
            for signed in circuit_channels(part, self.view, owner)
        ]


def from_circuits(circuits: tuple[Circuit, ...], view: View) -> Filter:
    """The filter of gate lists side by side."""
    return Filter(format_circuits(circuits), view, circuits)


def control(name: str, view: View) -> Filter:
    """`raw` (the pixels), `identity` (the encoding alone) or `random-classical`."""
    if name not in CONTROLS:
        raise InputError(f"Unknown control {name!r}. Use one of {', '.join(CONTROLS)}.")
    return Filter(name, view, ((),) if name == IDENTITY else ())


def class_of(channels: list[Signed]) -> str:
    """The id of a set of channels, whatever their order and signs."""
    return digest(*sorted(channel.key for channel, _ in channels))


def _direction(first: tuple[int, int], second: tuple[int, int]) -> str:
    if first[0] == second[0]:
        return "horizontal"
    return "vertical" if first[1] == second[1] else "diagonal"


def _out_of_range(gate: Gate, view: View) -> InputError:
    encoded = " under amplitude encoding" if view.encoding == "amplitude" else ""
    return InputError(
        f"{gate} needs {max(gate.wires) + 1} wires, but a {view.settings()['kernel']} patch has "
        f"{view.wires}{encoded}. Use wires 0-{view.wires - 1} or a larger --kernel."
    )

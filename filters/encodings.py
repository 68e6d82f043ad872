"""Encodings: how the pixels of a patch become a quantum state. `ENCODINGS` declares each one."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

import numpy as np

from filters.angles import format_angle, parse_angle
from filters.basis import Basis, Sign, Trigonometric
from filters.errors import InputError


@dataclass(frozen=True)
class Encoding:
    """The base class prepares no state, which suits a function that encodes the pixels itself."""

    value: float = 0.0
    """The number in brackets, as in `ry[pi/2]`."""
    letters: Mapping[str, tuple[int, int]] = field(default_factory=dict, hash=False)
    """Each Pauli letter's mean on an encoded wire, as (function of `basis`, sign), unless zero."""

    @property
    def basis(self) -> Basis | None:
        """The functions that closed forms are made of, or None if there are no closed forms."""
        return None

    def check(self, value: float, text: str) -> None:
        """Raise `InputError` unless the encoding takes `value`, the number in the user's `text`."""
        raise InputError(f"Encoding {text!r} takes no number. Leave out the brackets.")

    def wires(self, pixels: int) -> int:
        """Return the number of wires that a patch of this many pixels needs."""
        return pixels

    def queue(self, pixels: Any) -> None:
        """Queue the PennyLane operations that encode `pixels` (..., pixels)."""

    def label(self, wire: int) -> str:
        """Return the text that starts a wire in a drawing."""
        return ""


@dataclass(frozen=True)
class Rotation(Encoding):
    """Each wire is rotated by `value` times its pixel."""

    gate: str = "RY"

    @property
    def basis(self) -> Basis:
        return Trigonometric(self.value)

    def check(self, value: float, text: str) -> None:
        if value == 0:
            example = f"{self.gate.lower()}[pi/2]"
            raise InputError(f"Encoding {text!r} ignores the pixels. Use a scale, as in {example}.")

    def queue(self, pixels: Any) -> None:
        import pennylane as qml

        for wire in range(np.shape(pixels)[-1]):
            getattr(qml, self.gate)(self.value * pixels[..., wire], wires=wire)

    def label(self, wire: int) -> str:
        return f"{self.gate}({format_angle(self.value)} x{wire})"


class Threshold(Encoding):
    """Each wire starts as 1 if its pixel is above `value`, and otherwise as 0."""

    @property
    def basis(self) -> Basis:
        # Pixels are float32, so a pixel equal to the level must compare equal in either precision.
        return Sign(float(np.float32(self.value)))

    def check(self, value: float, text: str) -> None:
        if not 0 <= value < 1:
            raise InputError(f"The level in {text!r} must be from 0 to below 1, such as 0.5.")

    def queue(self, pixels: Any) -> None:
        Rotation(math.pi).queue(pixels > self.basis.value)

    def label(self, wire: int) -> str:
        return f"|x{wire}>{self.basis.value:g}⟩"


class Amplitude(Encoding):
    """The normalised patch is the state vector."""

    def wires(self, pixels: int) -> int:
        return max(1, (pixels - 1).bit_length())

    def queue(self, pixels: Any) -> None:
        import pennylane as qml

        count = np.shape(pixels)[-1]
        # The all-zero patch has no direction, so it is given the first basis state.
        blank = qml.math.sum(pixels, axis=-1)[..., None] == 0
        amplitudes = (pixels + blank * np.eye(count)[0]) @ np.eye(count, 2 ** self.wires(count))
        norms = qml.math.sqrt(qml.math.sum(amplitudes**2, axis=-1))
        qml.StatePrep(amplitudes / norms[..., None], wires=range(self.wires(count)))

    def label(self, wire: int) -> str:
        return "|x⟩"


ENCODINGS = {
    "ry": Rotation(math.pi, {"X": (1, 1), "Z": (0, 1)}, "RY"),
    "rx": Rotation(math.pi, {"Y": (1, -1), "Z": (0, 1)}, "RX"),
    "threshold": Threshold(0.0, {"Z": (0, 1)}),
    "amplitude": Amplitude(),
}


@lru_cache(maxsize=256)
def encoding_named(text: str) -> Encoding:
    """Return the encoding for canonical text such as `ry` or `ry[pi/2]`."""
    name, _, value = text.rstrip("]").partition("[")
    return replace(ENCODINGS[name], value=parse_angle(value)) if value else ENCODINGS[name]

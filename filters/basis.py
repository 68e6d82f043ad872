"""Bases: the functions of a single pixel that closed forms multiply together.

Each is written once for `ops`, which is `numpy` or `keras.ops`.
"""

from dataclasses import dataclass
from typing import Any

from filters.angles import format_angle


@dataclass(frozen=True)
class Basis:
    """The pixel itself. `name` and `value` enter channel keys, and `size` counts the functions."""

    value: float = 0.0
    name = "pixel"
    size = 1

    def apply(self, function: int, pixels: Any, ops: Any) -> Any:
        """Return the function with this number, of each of `pixels`."""
        return pixels

    def formula(self, function: int, pixel: str) -> str:
        """Return the function with this number as text, for a pixel such as `x0`."""
        return pixel


class Trigonometric(Basis):
    """The cosine (function 0) and sine (function 1) of `value` times the pixel."""

    name = "trig"
    size = 2

    def apply(self, function: int, pixels: Any, ops: Any) -> Any:
        return (ops.cos, ops.sin)[function](ops.multiply(pixels, self.value))

    def formula(self, function: int, pixel: str) -> str:
        return f"{('cos', 'sin')[function]}({format_angle(self.value)} {pixel})"


class Sign(Basis):
    """-1 for a pixel above `value`, and otherwise 1."""

    name = "threshold"

    def apply(self, function: int, pixels: Any, ops: Any) -> Any:
        return ops.where(ops.greater(pixels, self.value), -1.0, 1.0)

    def formula(self, function: int, pixel: str) -> str:
        return f"(-1)^[{pixel}>{self.value:g}]"

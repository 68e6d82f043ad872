"""Closed forms: sums of products of one function of each pixel."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Self

import numpy as np

from filters.circuits.angles import format_angle
from filters.closed_form.pauli import Expansion
from filters.evaluation.patches import Array, bit_patterns
from filters.view import Setting, split_setting

# A product of factors in pixel order. Factor 2 p is the basis's first function of pixel p (cosine,
# sign or the pixel itself), and 2 p + 1 is its sine.
Monomial = tuple[int, ...]

PIXELS = Setting("pixel", 0.0)
# Coefficients count as equal within this, far below what float32 channels can show.
RESOLUTION = 1e-9
_TERMS_SHOWN = 8

# The expectation of X (1), Y (2) and Z (3) on an encoded wire, as (which function, sign).
_ENCODED = {
    "ry": {1: (1, 1), 3: (0, 1)},
    "rx": {2: (1, -1), 3: (0, 1)},
    "threshold": {3: (0, 1)},
}


@dataclass(frozen=True)
class Polynomial:
    """A channel's formula. `basis` is ("trig", scale), ("threshold", level) or `PIXELS`."""

    basis: Setting
    terms: tuple[tuple[Monomial, float], ...]

    @classmethod
    def of(cls, basis: Setting, terms: Iterable[tuple[Monomial, float]]) -> Self:
        """The polynomial of these terms, in canonical order and without vanishing ones."""
        return cls(basis, tuple(sorted(term for term in terms if _quantized(term[1]))))

    def unsigned(self) -> tuple["Polynomial", int]:
        """This polynomial or its negative, whichever starts positive, and the sign taken out."""
        if not self.terms or self.terms[0][1] > 0:
            return self, 1
        return Polynomial(self.basis, tuple((m, -c) for m, c in self.terms)), -1

    @cached_property
    def content(self) -> str:
        """Text that is equal for equal functions, since the monomials are independent."""
        return repr((tuple(self.basis), [(m, _quantized(c)) for m, c in self.terms]))

    @cached_property
    def formulas(self) -> dict[int, str]:
        """The formula under each sign, cut to its largest terms."""
        shown = sorted(self.terms, key=lambda term: -abs(_quantized(term[1])))[:_TERMS_SHOWN]
        hidden = len(self.terms) - len(shown)
        tail = f" + {hidden} smaller term{'s' * (hidden > 1)}" if hidden else ""
        return {sign: self._format(shown, sign) + tail for sign in (1, -1)}

    def _format(self, terms: list[tuple[Monomial, float]], sign: int) -> str:
        text = ""
        for monomial, coefficient in terms:
            words = [self._factor(factor) for factor in monomial]
            if (size := f"{abs(coefficient):.4g}") != "1" or not words:
                words.insert(0, size)
            plus, minus = (" + ", " - ") if text else ("", "-")
            text += (plus if sign * coefficient > 0 else minus) + " ".join(words)
        return text or "0"

    def _factor(self, factor: int) -> str:
        pixel, (name, value) = f"x{factor // 2}", self.basis
        if name == "trig":
            return f"{('cos', 'sin')[factor % 2]}({format_angle(value)} {pixel})"
        return f"(-1)^[{pixel}>{value:g}]" if name == "threshold" else pixel


def basis_of(encoding: str) -> Setting:
    """The functions of a pixel that an encoding's closed forms are made of."""
    name, value = split_setting(encoding)
    return Setting("threshold" if name == "threshold" else "trig", value)


@lru_cache(maxsize=2**16)
def encoded_word(word: int, encoding: str) -> tuple[Monomial, int]:
    """A Pauli word's expectation on the encoded patch, as a monomial times -1, 0 or 1."""
    letters = _ENCODED[split_setting(encoding).name]
    factors, sign = [], 1
    for wire in range((word.bit_length() + 1) // 2):
        if letter := word >> 2 * wire & 3:
            function, factor_sign = letters.get(letter, (0, 0))
            factors.append(2 * wire + function)
            sign *= factor_sign
    return tuple(factors), sign


@lru_cache(maxsize=1024)
def expectation(expansion: Expansion, encoding: str) -> Polynomial:
    """The expectation of a sum of Pauli words on the encoded patch."""
    encoded = ((encoded_word(word, encoding), coefficient) for word, coefficient in expansion)
    return Polynomial.of(basis_of(encoding), ((m, sign * c) for (m, sign), c in encoded))


def parities(bits: int) -> Array:
    """(2 ** bits, 2 ** bits): the product of the signs that subset i picks from pattern j."""
    numbers = np.arange(2**bits)
    return np.where(np.bitwise_count(numbers[:, None] & numbers) % 2, -1.0, 1.0)


def interpolate(table: Array, encoding: str) -> list[Polynomial]:
    """Polynomials in the thresholded pixels from their values (outputs, 2 ** pixels)."""
    pixels = table.shape[1].bit_length() - 1
    monomials = [tuple((2 * np.flatnonzero(bits)).tolist()) for bits in bit_patterns(pixels).T]
    rows = table @ parities(pixels) / table.shape[1]
    return [
        Polynomial.of(basis_of(encoding), zip(monomials, row, strict=True)) for row in rows.tolist()
    ]


def _quantized(coefficient: float) -> int:
    # The irrational offset keeps cell edges away from short decimal and binary fractions, where
    # the last bit of a machine's rounding would pick the cell.
    cell = math.floor(abs(coefficient) / RESOLUTION + 1 / math.pi)
    return cell if coefficient > 0 else -cell

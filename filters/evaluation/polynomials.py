"""Evaluate many closed forms at once: each monomial once, then one matrix product."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import DTypeLike

from filters.arrays import Array, bit_patterns, chunks
from filters.channel import Source
from filters.closed_form.polynomial import Polynomial, coefficient_matrix
from filters.encodings import Encoding
from filters.evaluation.patches import unit, without_background

_MAX_TABULATED_PIXELS = 10
_CACHED_VALUES = 2**18


def can_tabulate(encoding: Encoding, pixels: int) -> bool:
    """Return whether each pixel counts as one bit, and all patterns of bits fit in a table."""
    return encoding.binary and pixels <= _MAX_TABULATED_PIXELS


class PolynomialSource(Source):
    """Polynomials in one basis. `coefficients` is (polynomials, len(monomials))."""

    def __init__(
        self, polynomials: Sequence[Polynomial], pixels: int, dtype: DTypeLike = np.float32
    ) -> None:
        self.encoding = polynomials[0].encoding
        self.pixels = pixels
        used = {monomial for polynomial in polynomials for monomial, _ in polynomial.terms}
        # With its prefix and last factor at hand, each monomial costs one multiplication.
        needed = {m[:end] for m in used for end in range(1, len(m))}
        needed |= {(factor,) for monomial in used for factor in monomial}
        self.monomials = sorted(used | needed, key=lambda m: (len(m), m))
        self._rows = {monomial: row for row, monomial in enumerate(self.monomials)}
        self.coefficients = coefficient_matrix(polynomials, self.monomials).astype(dtype)

    def table(self, patches: Array) -> tuple[Array, Array]:
        if can_tabulate(self.encoding, self.pixels):
            codes = np.zeros(patches.shape[1:], np.uint16)
            for plane in patches:
                codes += codes
                codes += unit(plane) > self.encoding.value
            return self._on_every_pattern, codes.astype(np.intp)
        kept, index = without_background(patches)
        return self.values(unit(kept)), index

    def values(self, patches: Array) -> Array:
        """Return the values (polynomials, P) on `patches` (pixels, P), floats in [0, 1]."""
        dtype, count = self.coefficients.dtype, patches.shape[1]
        # Narrower blocks would stay in cache but spend their time in the interpreter.
        width = min(count, max(2048, _CACHED_VALUES // max(1, len(self.monomials))))
        result = np.empty((len(self.coefficients), count), dtype)
        scratch = np.empty((len(self.monomials), width), dtype)
        for span in chunks(count, width):
            block = patches[:, span].astype(dtype, copy=False)
            products = scratch[:, : block.shape[1]]
            self._fill(list(products), block)
            np.matmul(self.coefficients, products, out=result[:, span])
        return result

    @cached_property
    def _on_every_pattern(self) -> Array:
        return self.values(bit_patterns(self.pixels))

    def _fill(self, products: list[Array], patches: Array) -> None:
        for out, monomial in zip(products, self.monomials, strict=True):
            if len(monomial) > 1:
                prefix, last = self._rows[monomial[:-1]], self._rows[monomial[-1:]]
                np.multiply(products[prefix], products[last], out=out)
            elif monomial:
                pixel, number = divmod(monomial[0], 2)
                out[...] = self.encoding.factor(number, patches[pixel], np, out=out)
            else:
                out[...] = 1

"""Evaluate many closed forms at once: each monomial once, then one matrix product."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import DTypeLike

from filters.channel import Source
from filters.closed_form.polynomial import Monomial, Polynomial
from filters.evaluation.patches import Array, bit_patterns, unit, without_background

MAX_TABULATED_PIXELS = 10
_CACHED_VALUES = 2**18


class Bank(Source):
    """Polynomials in one basis. `coefficients` is (polynomials, len(monomials))."""

    def __init__(
        self, polynomials: Sequence[Polynomial], pixels: int, dtype: DTypeLike = np.float32
    ) -> None:
        self.basis = polynomials[0].basis
        self.pixels = pixels
        used = {monomial for polynomial in polynomials for monomial, _ in polynomial.terms}
        # With its prefix and last factor at hand, each monomial costs one multiplication.
        needed = {m[:end] for m in used for end in range(1, len(m))}
        needed |= {(factor,) for monomial in used for factor in monomial}
        self.monomials: list[Monomial] = sorted(used | needed, key=lambda m: (len(m), m))
        self._rows = {monomial: row for row, monomial in enumerate(self.monomials)}
        self.coefficients: Array = np.zeros((len(polynomials), len(self.monomials)), dtype)
        for row, polynomial in zip(self.coefficients, polynomials, strict=True):
            for monomial, coefficient in polynomial.terms:
                row[self._rows[monomial]] = coefficient

    def table(self, patches: Array) -> tuple[Array, Array]:
        if self.basis.name == "threshold" and self.pixels <= MAX_TABULATED_PIXELS:
            codes = np.zeros(patches.shape[1:], np.uint16)
            for plane in patches:
                codes += codes
                codes += unit(plane) > self.basis.value
            return self._on_every_pattern, codes.astype(np.intp)
        kept, index = without_background(patches)
        return self.values(unit(kept)), index

    def values(self, patches: Array) -> Array:
        """(pixels, P) floats in [0, 1] -> (polynomials, P)."""
        dtype, count = self.coefficients.dtype, patches.shape[1]
        # Narrower blocks would stay in cache but spend their time in the interpreter.
        width = max(1, min(count, max(2048, _CACHED_VALUES // max(1, len(self.monomials)))))
        result = np.empty((len(self.coefficients), count), dtype)
        scratch = np.empty((len(self.monomials), width), dtype)
        for start in range(0, count, width):
            block = patches[:, start : start + width].astype(dtype, copy=False)
            products = scratch[:, : block.shape[1]]
            self._fill(list(products), block)
            np.matmul(self.coefficients, products, out=result[:, start : start + width])
        return result

    @cached_property
    def _on_every_pattern(self) -> Array:
        return self.values(bit_patterns(self.pixels))

    def _fill(self, products: list[Array], patches: Array) -> None:
        name, value = self.basis
        for out, monomial in zip(products, self.monomials, strict=True):
            if len(monomial) > 1:
                prefix, last = self._rows[monomial[:-1]], self._rows[monomial[-1:]]
                np.multiply(products[prefix], products[last], out=out)
            elif not monomial:
                out[...] = 1
            elif name == "trig":
                np.multiply(patches[monomial[0] // 2], value, out=out)
                (np.sin if monomial[0] % 2 else np.cos)(out, out=out)
            elif name == "threshold":
                out[...] = np.where(patches[monomial[0] // 2] > value, -1, 1)
            else:
                out[...] = patches[monomial[0] // 2]

"""Channels, the unit that filters share, and the sources that compute them."""

import hashlib
from abc import ABC, abstractmethod
from dataclasses import dataclass, field

from filters.closed_form.polynomial import Polynomial
from filters.evaluation.patches import Array
from filters.view import View


def digest(*content: object) -> str:
    """16 hex digits that stand for values with a stable `repr`."""
    return hashlib.blake2b(repr(content).encode(), digest_size=8).hexdigest()


class Source(ABC):
    """Computes several outputs of each patch together."""

    @property
    def chunk(self) -> int:
        """How many patches to take at once. The default keeps temporaries in cache."""
        return 2**16

    @property
    def simulated(self) -> bool:
        """Whether it runs PennyLane's simulator."""
        return False

    @abstractmethod
    def table(self, patches: Array) -> tuple[Array, Array]:
        """(pixels, N, features) -> values (outputs, D), and each patch's column (N, features)."""


@dataclass(frozen=True)
class Output:
    """One row of a source's table."""

    source: Source
    row: int
    formula: str


@dataclass(frozen=True)
class Channel:
    """One number for each patch, with its sign taken out. Equal keys mean equal channels."""

    key: str
    view: View = field(compare=False, repr=False)
    form: Polynomial | Output = field(compare=False, repr=False)

    @property
    def formula(self) -> str:
        """The channel in terms of the pixels."""
        return self.signed_formula(1)

    @property
    def closed_form(self) -> bool:
        """False if computing it runs PennyLane's simulator."""
        return isinstance(self.form, Polynomial) or not self.form.source.simulated

    def signed_formula(self, sign: int) -> str:
        """The formula of `sign` times the channel. Only polynomials carry a sign."""
        return self.form.formulas[sign] if isinstance(self.form, Polynomial) else self.form.formula


def shared_channel(polynomial: Polynomial, view: View) -> tuple[Channel, int]:
    """The canonical channel of a closed form, and the sign that turns it back."""
    form, sign = polynomial.unsigned()
    return Channel(digest(view.geometry, form.content), view, form), sign

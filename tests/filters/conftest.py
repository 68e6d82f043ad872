import numpy as np
import pytest

from filters.circuits.gates import SHAPES, make_gate
from filters.circuits.text import format_circuits


@pytest.fixture
def images():
    """Odd, non-square gray images with some background."""
    pixels = np.random.default_rng(0).integers(0, 256, (3, 5, 7), dtype=np.uint8)
    pixels[0, :4] = 0
    pixels[1][pixels[1] < 128] = 0
    return pixels


@pytest.fixture
def random_text():
    """Makes the text of a seeded random circuit."""

    def make(seed, wires, length=6, names=("H", "S", "Tdg", "RX", "Rot", "CNOT", "CZ", "CRY")):
        generator = np.random.default_rng(seed)
        usable = [name for name in names if SHAPES[name][0] <= wires]
        gates = []
        for name in generator.choice(usable, length).tolist():
            count, angles = SHAPES[name]
            placed = generator.permutation(wires)[: count or 3].tolist()
            gates.append(make_gate(name, placed, generator.uniform(-7, 7, angles)))
        return format_circuits([tuple(gates)])

    return make

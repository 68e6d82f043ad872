"""Gates as plain values, and the PennyLane operations they name."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from filters.angles import canonical_angle, format_angle
from filters.arrays import Array
from filters.circuits.expressions import Expression
from filters.errors import InputError, did_you_mean
from filters.lazy import qml

# In place of a number of wires, for a gate that takes any number.
ANY = 0
INVERSE = "dg"

# Listing the shapes here lets a space be read and counted without the seconds that importing
# PennyLane takes.
_NAMES_BY_WIRES_AND_ANGLES = {
    (1, 0): "I H X Y Z S T SX",
    (1, 1): "RX RY RZ PhaseShift U1",
    (1, 2): "U2",
    (1, 3): "Rot U3",
    (2, 0): "CNOT CY CZ CH SWAP ISWAP SISWAP ECR",
    (2, 1): "CRX CRY CRZ ControlledPhaseShift CPhaseShift00 CPhaseShift01 CPhaseShift10 IsingXX "
    "IsingYY IsingZZ IsingXY PSWAP SingleExcitation SingleExcitationPlus SingleExcitationMinus "
    "FermionicSWAP",
    (2, 3): "CRot",
    (3, 0): "Toffoli CSWAP CCZ QubitSum",
    (4, 0): "QubitCarry",
    (4, 1): "DoubleExcitation DoubleExcitationPlus DoubleExcitationMinus OrbitalRotation",
    (ANY, 0): "MultiControlledX QFT",
    (ANY, 1): "MultiRZ",
}
SHAPES = {
    name + suffix: shape
    for shape, names in _NAMES_BY_WIRES_AND_ANGLES.items()
    for name in names.split()
    for suffix in ("", INVERSE)
}
_ALIASES = {
    "cx": "CNOT",
    "ccx": "Toffoli",
    "cphase": "ControlledPhaseShift",
    "sqisw": "SISWAP",
    "hadamard": "H",
    "identity": "I",
    "paulix": "X",
    "pauliy": "Y",
    "pauliz": "Z",
}
SPELLINGS = {name.lower(): name for name in SHAPES} | _ALIASES
# The default space needs no other gates, and so no PennyLane. All other matrices come from there.
_MATRICES = {"CNOT": np.eye(4)[[0, 1, 3, 2]], "CZ": np.diag([1.0, 1.0, 1.0, -1.0])}


class Gate(NamedTuple):
    """One operation of a circuit. Build it with `make_gate`, which checks it."""

    name: str
    wires: tuple[int, ...]
    angles: tuple[Any, ...] = ()
    """Numbers. Only OpenQASM with inputs has expressions here, and such gates have no text."""

    def __str__(self) -> str:
        angles = f"[{','.join(map(format_angle, self.angles))}]" if self.angles else ""
        return f"{self.name}{angles}({','.join(map(str, self.wires))})"

    def operation(self) -> Any:
        """Return the PennyLane operation, which is queued if a circuit is being recorded."""
        base = getattr(qml, self.name.removesuffix(INVERSE))(*self.angles, wires=self.wires)
        return qml.adjoint(base) if self.name.endswith(INVERSE) else base

    def matrix(self) -> Array:
        """Return the gate's unitary, with its first wire as the most significant bit."""
        if self.name in _MATRICES:
            return _MATRICES[self.name]
        with qml.QueuingManager.stop_recording():
            return np.asarray(qml.matrix(self.operation(), wire_order=self.wires))


Gates = tuple[Gate, ...]


def gate_name(spelling: str) -> str:
    """Return the canonical name of a gate, from any letter case or alias."""
    if name := SPELLINGS.get(spelling.lower()):
        return name
    hint = did_you_mean(spelling, [*_ALIASES, *SHAPES]) or " Use a name such as CNOT, H or CRY."
    raise InputError(f"Unknown gate {spelling!r}.{hint}")


def make_gate(spelling: str, wires: Iterable[int], angles: Iterable[Any] = ()) -> Gate:
    """Return a checked gate in canonical form."""
    own = tuple(one if isinstance(one, Expression) else canonical_angle(one) for one in angles)
    gate = Gate(gate_name(spelling), tuple(wires), own)
    wire_count, angle_count = SHAPES[gate.name]
    fewest = wire_count or (2 if gate.name.startswith("MultiControlledX") else 1)
    example = Gate(gate.name, tuple(range(wire_count or 3)), (0.5,) * angle_count)
    if len(gate.wires) < fewest or (wire_count != ANY and len(gate.wires) > wire_count):
        raise InputError(
            f"{gate} has {len(gate.wires)} wire(s), but {gate.name} takes {fewest}. "
            f"Write it like {example}."
        )
    if len(gate.angles) != angle_count:
        raise InputError(
            f"{gate} has {len(gate.angles)} angle(s), but {gate.name} takes {angle_count}. "
            f"Write it like {example}."
        )
    if len(set(gate.wires)) < len(gate.wires):
        raise InputError(f"{gate} uses a wire twice. Give it different wires, like {example}.")
    return gate

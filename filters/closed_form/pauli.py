"""Pull a measured Pauli word back through a circuit, with each gate's meaning from PennyLane.

A word is an integer with two bits for each wire (0 I, 1 X, 2 Y, 3 Z), wire 0 lowest.
"""

from collections.abc import Iterable
from functools import cache, lru_cache, reduce
from itertools import product

import numpy as np

from filters.circuits.gates import Circuit, Gate
from filters.evaluation.patches import Array
from filters.view import NOISE_CHANNELS, split_setting

# A sum of Pauli words: (word, coefficient) pairs in word order.
Expansion = tuple[tuple[int, float], ...]

LETTERS = "IXYZ"
MAX_TERMS = 4096
MAX_GATE_WIRES = 4
# Anything smaller is rounding left over from terms that cancel.
NEGLIGIBLE = 1e-13

_PAULIS = np.array([[[1, 0], [0, 1]], [[0, 1], [1, 0]], [[0, -1j], [1j, 0]], [[1, 0], [0, -1]]])


class NoShortForm(Exception):
    """The circuit has no closed form short enough to beat a simulator."""


def pack(word: Iterable[tuple[int, str]]) -> int:
    """(wire, letter) pairs as one integer."""
    return sum(LETTERS.index(letter) << 2 * wire for wire, letter in word)


def local_words(wires: tuple[int, ...]) -> list[int]:
    """Every word on `wires`, in the order of a transfer matrix's rows."""
    words = product(LETTERS, repeat=len(wires))
    return [pack(zip(wires, letters, strict=True)) for letters in words]


@lru_cache(maxsize=1024)
def transfer_matrix(name: str, angles: tuple[float, ...], wires: int, noise: str) -> Array:
    """(4 ** wires, 4 ** wires): row P is word P pulled back through the noise, then the gate."""
    import pennylane as qml

    if wires > MAX_GATE_WIRES:
        raise NoShortForm
    with qml.QueuingManager.stop_recording():
        operation = Gate(name, tuple(range(wires)), angles).operation()
        matrix = _pulled_back([qml.matrix(operation, wire_order=range(wires))], wires)
        if noise != "none":
            kind, probability = split_setting(noise)
            kraus = getattr(qml, NOISE_CHANNELS[kind])(probability, wires=0).kraus_matrices()
            matrix = reduce(np.kron, [_pulled_back(kraus, 1)] * wires) @ matrix
    # Exact zeros and ones keep Clifford circuits exact, so that they share cached steps.
    snapped: Array = np.where(abs(matrix - matrix.round()) < NEGLIGIBLE, matrix.round(), matrix)
    return snapped


def pull_back(word: int, circuit: Circuit, noise: str) -> Expansion:
    """The observable before the circuit that equals `word` measured after it."""
    expansion: Expansion = ((word, 1.0),)
    for gate in reversed(circuit):
        # Short sums recur throughout a space; long ones would only fill the cache.
        expansion = (_cached_step if len(expansion) <= 8 else step)(expansion, gate, noise)
    return expansion


def step(expansion: Expansion, gate: Gate, noise: str) -> Expansion:
    """Pull a sum of words back through one gate."""
    mask, moves = _moves(gate, noise)
    total: dict[int, float] = {}
    for word, coefficient in expansion:
        rest = word & ~mask
        for local, weight in moves[word & mask]:
            total[rest | local] = total.get(rest | local, 0.0) + coefficient * weight
    terms = [term for term in total.items() if abs(term[1]) > NEGLIGIBLE]
    if len(terms) > MAX_TERMS:
        raise NoShortForm
    return tuple(sorted(terms))


_cached_step = lru_cache(maxsize=2**16)(step)


@lru_cache(maxsize=4096)
def _moves(gate: Gate, noise: str) -> tuple[int, dict[int, list[tuple[int, float]]]]:
    matrix = transfer_matrix(gate.name, gate.angles, len(gate.wires), noise)
    words = local_words(gate.wires)
    return words[-1], {
        word: [(words[column], weight) for column, weight in enumerate(row) if weight]
        for word, row in zip(words, matrix.tolist(), strict=True)
    }


def _pulled_back(kraus: list[Array], wires: int) -> Array:
    words = _word_matrices(wires)
    pulled = np.sum([operator.conj().T @ words @ operator for operator in kraus], axis=0)
    traces = pulled.reshape(len(words), -1) @ words.reshape(len(words), -1).conj().T
    return np.asarray(traces.real / 2**wires)


@cache
def _word_matrices(wires: int) -> Array:
    return np.array([reduce(np.kron, factors) for factors in product(_PAULIS, repeat=wires)])

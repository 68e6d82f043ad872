"""Pull a measured Pauli word back through a circuit.

A word is an integer with two bits for each wire (0 I, 1 X, 2 Y, 3 Z), wire 0 lowest.
"""

from collections.abc import Iterable
from functools import cache, lru_cache, reduce
from itertools import product

import numpy as np

from filters.arrays import Array
from filters.circuits.gates import Gate, Gates
from filters.circuits.noise import noise_operation
from filters.circuits.readout import Word, measured_words
from filters.lazy import qml

# A sum of Pauli words: (word, coefficient) pairs in word order.
Expansion = tuple[tuple[int, float], ...]
# For each word on a gate's wires, the sum that it becomes. The last key has all those wires' bits.
Rules = dict[int, list[tuple[int, float]]]

LETTERS = "IXYZ"
MAX_TERMS = 4096
MAX_GATE_WIRES = 4
# Anything smaller is rounding left over from terms that cancel.
NEGLIGIBLE = 1e-13

_PAULIS = np.array([[[1, 0], [0, 1]], [[0, 1], [1, 0]], [[0, -1j], [1j, 0]], [[1, 0], [0, -1]]])


class NoShortForm(Exception):
    """The circuit has no closed form short enough to beat a simulator."""


def pack(word: Iterable[tuple[int, str]]) -> int:
    """Return a word's (wire, letter) pairs as one integer."""
    return sum(LETTERS.index(letter) << 2 * wire for wire, letter in word)


def unpack(word: int) -> Word:
    letters = (word >> 2 * wire & 3 for wire in range((word.bit_length() + 1) // 2))
    return tuple((wire, LETTERS[letter]) for wire, letter in enumerate(letters) if letter)


@lru_cache(maxsize=1024)
def transfer_matrix(name: str, angles: tuple[float, ...], wires: int, noise: str) -> Array:
    """Return (4 ** wires, 4 ** wires): row P is word P pulled back through noise, then gate."""
    if wires > MAX_GATE_WIRES:
        raise NoShortForm
    matrix = _kraus_transfer_matrix([Gate(name, tuple(range(wires)), angles).matrix()], wires)
    if noise != "none":
        with qml.QueuingManager.stop_recording():
            kraus = noise_operation(noise, 0).kraus_matrices()
        matrix = reduce(np.kron, [_kraus_transfer_matrix(kraus, 1)] * wires) @ matrix
    # Exact zeros and ones keep Clifford circuits exact, so that they share cached steps.
    snapped: Array = np.where(abs(matrix - matrix.round()) < NEGLIGIBLE, matrix.round(), matrix)
    return snapped


@lru_cache(maxsize=256)
def packed_words(readout: str, wires: int) -> tuple[int, ...]:
    """Return the measured words as integers."""
    return tuple(map(pack, measured_words(readout, wires)))


def pull_back(word: int, gates: Gates, noise: str) -> Expansion:
    """Return the observable before `gates` that equals `word` measured after them."""
    expansion: Expansion = ((word, 1.0),)
    for gate in reversed(gates):
        # Short sums recur throughout a space; long ones would only fill the cache.
        step = _cached_pull_back_gate if len(expansion) <= 8 else pull_back_gate
        expansion = step(expansion, gate, noise)
    return expansion


def pull_back_gate(expansion: Expansion, gate: Gate, noise: str) -> Expansion:
    """Return a sum of words pulled back through one gate and its noise."""
    return substitute(expansion, _gate_rules(gate, noise))


_cached_pull_back_gate = lru_cache(maxsize=2**16)(pull_back_gate)


def substitute(expansion: Expansion, rules: Rules) -> Expansion:
    """Return the sum with `rules` applied to each word. Raises `NoShortForm` if it is too long."""
    mask = next(reversed(rules))
    total: dict[int, float] = {}
    for word, coefficient in expansion:
        rest = word & ~mask
        for local, weight in rules[word & mask]:
            total[rest | local] = total.get(rest | local, 0.0) + coefficient * weight
    terms = [term for term in total.items() if abs(term[1]) > NEGLIGIBLE]
    if len(terms) > MAX_TERMS:
        raise NoShortForm
    return tuple(sorted(terms))


@lru_cache(maxsize=1024)
def local_words(wires: tuple[int, ...]) -> list[int]:
    """Return the words on `wires`, in the order of a transfer matrix's rows and columns."""
    return [pack(zip(wires, word, strict=True)) for word in product(LETTERS, repeat=len(wires))]


@lru_cache(maxsize=4096)
def _gate_rules(gate: Gate, noise: str) -> Rules:
    matrix = transfer_matrix(gate.name, gate.angles, len(gate.wires), noise)
    words = local_words(gate.wires)
    return {
        word: [(words[column], weight) for column, weight in enumerate(row) if weight]
        for word, row in zip(words, matrix.tolist(), strict=True)
    }


def _kraus_transfer_matrix(kraus: list[Array], wires: int) -> Array:
    words = _word_matrices(wires)
    pulled = np.sum([operator.conj().T @ words @ operator for operator in kraus], axis=0)
    traces = pulled.reshape(len(words), -1) @ words.reshape(len(words), -1).conj().T
    return np.asarray(traces.real / 2**wires)


@cache
def _word_matrices(wires: int) -> Array:
    return np.array([reduce(np.kron, factors) for factors in product(_PAULIS, repeat=wires)])

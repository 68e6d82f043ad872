"""A circuit's closed form as a differentiable function of its gate angles."""

from functools import cache, reduce
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from filters.circuits.gates import Circuit, Gate
from filters.closed_form.pauli import MAX_TERMS, NoShortForm, local_words, transfer_matrix
from filters.closed_form.polynomial import encoded_word
from filters.errors import InputError
from filters.evaluation.patches import Array
from filters.evaluation.routes import packed_words, product_circuit
from filters.filter import Filter
from filters.view import View


class _Step(NamedTuple):
    """One gate. New word i is word `columns[i]` on the gate's wires, fed by old `sources[i]`."""

    harmonics: Array
    angles: range
    sources: Array
    columns: Array


class TrainableForm:
    """Follows every word that some choice of angles can reach, back through the circuit."""

    def __init__(self, circuit: Circuit, view: View) -> None:
        measured = packed_words(view.readout, view.wires)
        words = sorted(set(measured))
        self._start = np.equal.outer(measured, words).astype(np.float32)
        self._steps = []
        stop = sum(len(gate.angles) for gate in circuit)
        for gate in reversed(circuit):
            harmonics = _harmonics(gate.name, len(gate.wires), len(gate.angles), view.noise)
            words, sources, columns = _reach(words, gate, abs(harmonics).max(axis=0))
            angles = range(stop - len(gate.angles), stop)
            self._steps.append(_Step(harmonics, angles, sources, columns))
            stop = angles.start
        encoded = [encoded_word(word, view.encoding) for word in words]
        # One vanishing word is kept if all vanish, so that no tensor is empty.
        kept = [i for i, (_, sign) in enumerate(encoded) if sign] or [0]
        self._kept = np.array(kept, np.int32)
        self._signs = np.array([encoded[i][1] for i in kept], np.float32)
        self.monomials = [encoded[i][0] if encoded[i][1] else () for i in kept]

    def coefficients(self, angles: Any) -> Any:
        """The circuit's angles in order (angles,) -> (monomials, outputs)."""
        from keras import ops

        terms = ops.convert_to_tensor(self._start)
        for harmonics, positions, sources, columns in self._steps:
            weights = ops.ones(1, "float32")
            for position in positions:
                waves = _waves(angles[position], _order(len(positions)))
                weights = ops.reshape(ops.outer(weights, waves), (-1,))
            matrix = ops.tensordot(weights, harmonics, axes=1)
            # The added zero stands for words that are not among the old ones.
            gathered = ops.take(ops.pad(terms, [(0, 0), (0, 1)]), sources, axis=1)
            terms = ops.sum(gathered * ops.take(ops.transpose(matrix), columns, axis=0), axis=-1)
        return ops.transpose(ops.take(terms, self._kept, axis=1) * self._signs)


def trainable_forms(f: Filter) -> list[TrainableForm]:
    """One form for each of the filter's circuits. Refuses a filter whose angles cannot learn."""
    if f.view.counts_outcomes:
        cause = "shots and the ones readout have no gradient. Use exact Pauli expectations"
    elif f.view.encoding == "amplitude":
        cause = "amplitude encoding has no closed form. Use another encoding"
    elif not all(isinstance(part, tuple) for part in f.parts):
        cause = "it is a function of the pixels. Write it as gates that follow the encoding"
    else:
        try:
            return [TrainableForm(product_circuit(part, f.view), f.view) for part in f.parts]
        except NoShortForm:
            cause = "it has no short closed form in them. Use fewer gates or a smaller kernel"
    raise InputError(f"The angles of {f.text} cannot learn, because {cause}.")


def _reach(words: list[int], gate: Gate, linked: Array) -> tuple[list[int], Array, Array]:
    local = local_words(gate.wires)
    mask, rows = local[-1], {word: row for row, word in enumerate(local)}
    reached = sorted(
        {w & ~mask | local[column] for w in words for column in linked[rows[w & mask]].nonzero()[0]}
    )
    if len(reached) > MAX_TERMS:
        raise NoShortForm
    # Complete noise can leave no word at all; the identity word then carries the zero.
    reached = reached or [0]
    old = {word: position for position, word in enumerate(words)}
    sources = [[old.get(word & ~mask | part, len(old)) for part in local] for word in reached]
    columns = [rows[word & mask] for word in reached]
    return reached, np.array(sources, np.int32), np.array(columns, np.int32)


def _order(angles: int) -> int:
    """The highest multiple of half an angle in a gate's transfer matrix."""
    return 4 if angles == 1 else 2


def _phases(order: int) -> tuple[Array, Array]:
    """Frequencies and shifts that make cos(frequency * angle - shift) a Fourier basis."""
    numbers = np.arange(2 * order + 1)
    return (numbers + 1) // 2 / 2, numbers % 2 * np.pi / 2


def _waves(angle: Any, order: int) -> Any:
    from keras import ops

    frequencies, shifts = (array.astype(np.float32) for array in _phases(order))
    return ops.cos(angle * frequencies - shifts)


@cache
def _harmonics(name: str, wires: int, angles: int, noise: str) -> Array:
    """(waves, 4 ** wires, 4 ** wires): the transfer matrix as a Fourier series in its angles.

    The series is finite, so sampling PennyLane's matrices at as many points gives it exactly.
    """
    frequencies, shifts = _phases(_order(angles))
    points = np.linspace(0, 4 * np.pi, len(shifts), endpoint=False)
    inverse = np.linalg.inv(np.cos(np.outer(points, frequencies) - shifts))
    grid = product(points.tolist(), repeat=angles)
    samples = np.array([transfer_matrix(name, point, wires, noise) for point in grid])
    factors: list[Array] = [np.eye(1), *[inverse] * angles]
    series = np.tensordot(reduce(np.kron, factors), samples, axes=1)
    return np.where(abs(series) > 1e-10, series, 0).astype(np.float32)

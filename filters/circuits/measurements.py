"""What a circuit's channels measure, as sums of Pauli words: a read-out, or a function's own."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial, reduce
from itertools import compress
from operator import matmul
from typing import Any

import numpy as np

from filters.arrays import Array, bit_patterns, parities
from filters.circuits.readout import MAX_SAMPLED_WIRES, PROBS, Word, format_word, measured_words
from filters.errors import InputError
from filters.lazy import qml

Variances = tuple[tuple[int, int], ...]
"""For each variance: the row with the mean square, and an extra row at the end with the mean."""


@dataclass(frozen=True, eq=False)
class Measurements:
    """Row i of `weights` (rows, words) makes channel i from the means of `words`."""

    words: tuple[Word, ...]
    weights: Array
    formulas: tuple[str, ...]
    own: Callable[[], list[Any]] | None = None
    """Makes PennyLane's measurements, unless they are just the means of `words`."""
    variances: Variances = ()

    def in_pennylane(self) -> list[Any]:
        """Return PennyLane's measurements, which are queued if a circuit is being recorded."""
        return self.own() if self.own else [qml.expval(_operator(word)) for word in self.words]

    def by_basis(self, wires: int) -> dict[str, Array]:
        """Return, for few choices of a letter for each wire, the (rows, outcomes) weights.

        A row is the sum of those weights times the outcomes' probabilities in each basis.
        """
        groups: list[tuple[dict[int, str], list[int]]] = []
        for place, word in enumerate(self.words):
            fits = (g for g in groups if all(g[0].get(wire, one) == one for wire, one in word))
            if (group := next(fits, None)) is None:
                groups.append(group := ({}, []))
            group[0].update(word)
            group[1].append(place)
        masks = np.array([sum(1 << wires - 1 - wire for wire, _ in word) for word in self.words])
        return {
            "".join(letters.get(wire, "Z") for wire in range(wires)): self.weights[:, places]
            @ parities(wires, masks[places])
            for letters, places in groups
        }


def with_variances(rows: Array, variances: Variances) -> Array:
    """Return the channels, from the (rows, P) means that `Measurements.weights` describe."""
    for square, mean in variances:
        rows[square] -= rows[mean] ** 2
    return rows[: len(rows) - len(variances)]


def means_of(words: Sequence[Word]) -> Measurements:
    return Measurements(
        tuple(words), np.eye(len(words)), tuple(f"<{format_word(w)}>" for w in words)
    )


@lru_cache(maxsize=64)
def of_readout(readout: str, wires: int) -> Measurements:
    return (
        probabilities("Z" * wires) if readout == PROBS else means_of(measured_words(readout, wires))
    )


@lru_cache(maxsize=64)
def probabilities(letters: str) -> Measurements:
    """Return the probability of each outcome, when each wire is measured in its letter."""
    word = tuple(enumerate(letters))
    words, weights = _outcomes(word)
    formulas = tuple(_outcome_formulas(word))
    return Measurements(tuple(words), weights, formulas, partial(_probs, word))


def _probs(word: Word) -> list[Any]:
    plain = all(letter == "Z" for _, letter in word)
    return [qml.probs(wires=range(len(word))) if plain else qml.probs(op=_operator(word))]


def _queued(processes: Sequence[Any]) -> list[Any]:
    return [qml.apply(one) if qml.QueuingManager.recording() else one for one in processes]


def from_pennylane(processes: Sequence[Any], label: str) -> Measurements:
    """Return the channels of a circuit's own measurements. `label` names the circuit."""
    pieces, formulas, means, variances = [], list[str](), [], []
    with qml.QueuingManager.stop_recording():
        for process in processes:
            kind, observable = type(process).__name__, process.obs
            if kind == "ProbabilityMP" and process.mv is None:
                letters = _measured_letters(process, label)
                pieces.append(_outcomes(letters))
                formulas += _outcome_formulas(letters)
            elif kind == "ExpectationMP" and observable is not None:
                pieces.append(_sum_of_words(_sentence(observable)))
                formulas.append(f"<{_name(observable)}>")
            elif kind == "VarianceMP" and observable is not None:
                sentence = _sentence(observable)
                pieces.append(_sum_of_words(sentence @ sentence))
                means.append(_sum_of_words(sentence))
                variances.append(len(formulas))
                formulas.append(f"var({_name(observable)})")
            else:
                raise InputError(
                    f"The circuit {label} returns {process}, which gives no channels. Return "
                    "qml.expval, qml.var or qml.probs of its wires."
                )
    pieces += means
    columns = {word: n for n, word in enumerate(dict.fromkeys(w for one, _ in pieces for w in one))}
    blocks = [np.zeros((len(weights), len(columns))) for _, weights in pieces]
    for block, (words, weights) in zip(blocks, pieces, strict=True):
        block[:, [columns[word] for word in words]] = weights
    pairs = tuple((row, len(formulas) + extra) for extra, row in enumerate(variances))
    own = partial(_queued, tuple(processes))
    return Measurements(tuple(columns), np.vstack(blocks), tuple(formulas), own, pairs)


def _measured_letters(process: Any, label: str) -> Word:
    """Return the wires of a `qml.probs` in its own order, each with its letter."""
    letters = dict.fromkeys(process.wires, "Z")
    if process.obs is not None:
        letters = dict(next(iter(sentence))) if len(sentence := _sentence(process.obs)) == 1 else {}
    if letters.keys() != set(process.wires) or len(letters) > MAX_SAMPLED_WIRES:
        raise InputError(
            f"The circuit {label} returns {process}. Probabilities can be of up to "
            f"{MAX_SAMPLED_WIRES} wires, each measured as X, Y or Z."
        )
    return tuple((int(wire), letters[wire]) for wire in process.wires)


def _outcomes(letters: Word) -> tuple[list[Word], Array]:
    """Return the words and weights of probabilities: the Walsh transform of products of wires."""
    words = [tuple(sorted(compress(letters, bits))) for bits in bit_patterns(len(letters)).T]
    return words, parities(len(letters)) / len(words)


def _outcome_formulas(letters: Word) -> list[str]:
    wires = ",".join(str(wire) for wire, _ in letters)
    return [f"P({n:0{len(letters)}b} on {wires})" for n in range(2 ** len(letters))]


def _sentence(observable: Any) -> Any:
    if observable.pauli_rep is not None:
        return observable.pauli_rep
    return qml.pauli_decompose(qml.matrix(observable), wire_order=observable.wires, pauli=True)


def _sum_of_words(sentence: Any) -> tuple[list[Word], Array]:
    words = [
        tuple(sorted((int(wire), letter) for wire, letter in word.items())) for word in sentence
    ]
    return words, np.array([[complex(weight).real for weight in sentence.values()]])


def _name(observable: Any) -> str:
    words, weights = _sum_of_words(_sentence(observable))
    plain = len(words) == 1 and words[0] and weights[0, 0] == 1
    return format_word(words[0]) if plain else " ".join(str(observable).split())[:80]


def _operator(word: Word) -> Any:
    return reduce(matmul, (getattr(qml, letter)(wire) for wire, letter in word))

"""Merge a circuit's elements into a few wide steps, and plan where each amplitude lies."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from filters.arrays import Array
from filters.statevector.elements import Element, Fixed, Phase, Start, Wires, applied
from filters.statevector.steps import Amplitudes, Matrix, Phases, Reorder, Step

_BLOCK_WIRES = 5
"""Wider matrices cost more arithmetic than they save in passes over the state."""


def fuse(
    elements: Sequence[Element], count: int, dtype: DTypeLike
) -> tuple[Array, list[Step], list[int]]:
    """Return the start state, the steps, and the wire of each bit of a row after the last step.

    The elements hold no noise, and act on `count` wires that start as 0.
    """
    order, steps = list(range(count)), list[Step]()
    starts = [element for element in elements if isinstance(element, Start)]
    layers = _layers(_phases_first((one for one in elements if not isinstance(one, Start)), count))
    state = np.zeros((2,) * count, complex)
    state.flat[0] = 1
    if starts:
        steps.append(_amplitudes(starts, order))
    else:
        for gate in layers.pop(0, ()):
            state = applied(gate.matrices[0], gate.wires, state)
    for number, layer in sorted(layers.items()):
        if number % 2:
            steps.append(_phases(layer, order))
            continue
        for block in _blocks(layer):
            places = sorted(map(order.index, {wire for gate in block for wire in gate.wires}))
            wires = [order[place] for place in places]
            if places[-1] - places[0] >= len(places):
                moved = wires + [wire for wire in order if wire not in wires]
                steps.append(Reorder(_local_states(order, moved)))
                order, places = moved, [0]
            steps.append(Matrix(_product(block, wires, dtype), 2 ** places[0]))
    return state.reshape(-1, 1).astype(dtype), steps, order


def _local_states(wires: Sequence[int], order: Sequence[int]) -> Array:
    """Return each row's basis state of `wires`, when the bits of a row stand for `order`."""
    rows, states = np.arange(2 ** len(order)), np.zeros(2 ** len(order), np.intp)
    for wire in wires:
        states += states + (rows >> len(order) - 1 - order.index(wire) & 1)
    return states


def rows_in(order: Sequence[int]) -> Array:
    """Return the usual number of the basis state in each row, when its bits stand for `order`."""
    return _local_states(sorted(order), order)


def _phases_first(elements: Iterable[Fixed | Phase], count: int) -> Iterator[Fixed | Phase]:
    """Yield the elements, with phases moved before gates that make no superposition, like CNOT.

    The phases between such gates then share one step, and so do the gates.
    """
    passed, targets = list[Fixed](), np.arange(2**count)
    for element in elements:
        if isinstance(element, Phase):
            yield _before(element, targets, count) if passed else element
        elif (np.count_nonzero(element.matrices[0], axis=0) == 1).all():
            # Follow each basis state through the gate, by flipping the bits of its wires.
            old = _local_states(element.wires, range(count))[targets]
            flips = old ^ np.abs(element.matrices[0]).argmax(axis=0)[old]
            for bit, wire in enumerate(reversed(element.wires)):
                targets ^= (flips >> bit & 1) << count - 1 - wire
            passed.append(element)
        else:
            yield from (*passed, element)
            passed, targets = [], np.arange(2**count)
    yield from passed


def _before(phase: Phase, targets: Array, count: int) -> Phase:
    """Return the phase as it acts before gates that take each basis state to its `targets`."""
    rates = phase.rates[_local_states(phase.wires, range(count))[targets]].reshape((2,) * count)
    wires = tuple(w for w in range(count) if w in phase.wires or np.diff(rates, axis=w).any())
    own = tuple(slice(None) if wire in wires else 0 for wire in range(count))
    return Phase(wires, rates[own].ravel(), phase.row)


def _layers(elements: Iterable[Fixed | Phase]) -> dict[int, list[Any]]:
    """Return each element in the first layer that it can reach: even if fixed, odd if a phase."""
    layers, reached = defaultdict(list), defaultdict[int, int](int)
    for element in elements:
        number = max(reached[wire] for wire in element.wires)
        number += (number + isinstance(element, Phase)) % 2
        layers[number].append(element)
        reached.update(dict.fromkeys(element.wires, number))
    return layers


def _blocks(gates: list[Fixed]) -> list[list[Fixed]]:
    """Return the gates in groups on few wires. Each joins the first that it can reach."""
    blocks: list[tuple[set[int], list[Fixed]]] = []
    reached: dict[int, int] = {}
    for gate in gates:
        first = max(reached.get(wire, 0) for wire in gate.wires)
        fitting = (
            n
            for n in range(first, len(blocks))
            if len(blocks[n][0].union(gate.wires)) <= _BLOCK_WIRES
        )
        if (number := next(fitting, len(blocks))) == len(blocks):
            blocks.append((set(), []))
        blocks[number][0].update(gate.wires)
        blocks[number][1].append(gate)
        reached.update(dict.fromkeys(gate.wires, number))
    return [block for _, block in blocks]


def _product(gates: list[Fixed], wires: list[int], dtype: DTypeLike) -> Array:
    size = 2 ** len(wires)
    tensor = np.eye(size, dtype=complex).reshape(*(2,) * len(wires), size)
    for gate in gates:
        tensor = applied(gate.matrices[0], map(wires.index, gate.wires), tensor)
    matrix = tensor.reshape(size, size).astype(dtype)
    return matrix if np.abs(matrix.imag).max() > 1e-15 else matrix.real.copy()


def _phases(layer: list[Phase], order: list[int]) -> Phases:
    rows = sorted({phase.row for phase in layer})
    rates = np.zeros((2 ** len(order), len(rows)))
    for phase in layer:
        rates[:, rows.index(phase.row)] += phase.rates[_local_states(phase.wires, order)]
    # Opposite phases are conjugates, so only one of them needs a sine and a cosine.
    negative = rates[np.arange(len(rates)), (rates != 0).argmax(axis=1)] < 0
    rates[negative] *= -1
    distinct, index = np.unique(rates.round(12) + 0, axis=0, return_inverse=True)
    return Phases(rows, distinct / (2 * np.pi), index + len(distinct) * negative)


def _amplitudes(starts: list[Start], order: list[int]) -> Amplitudes:
    others: Wires = tuple(set(order).difference(*(start.wires for start in starts)))
    (filled,) = np.nonzero(_local_states(others, order) == 0)
    rows = [np.array(start.rows)[_local_states(start.wires, order)[filled]] for start in starts]
    return Amplitudes(filled, rows)

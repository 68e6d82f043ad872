"""Try a user's function of the pixels, to learn its wires and how it takes a batch."""

from contextlib import suppress
from dataclasses import replace
from typing import Any, get_args

import numpy as np

from filters.errors import InputError
from filters.program import Batching, Program
from filters.readout import canonical_readout
from filters.simulator import Simulation
from filters.view import View


def probe(program: Program, view: View) -> Program:
    """`program` fitted to the patches of `view`."""
    program = _fitted(replace(program, pixels=view.pixels, batching="one at a time"), view)
    canonical_readout(view.readout, program.wires)
    view.check_sampling(program.wires)
    return program


def numbered_wires(operations: list[Any], label: str) -> set[int]:
    """The wires that PennyLane operations use, which must be numbers."""
    wires = {wire for operation in operations for wire in operation.wires}
    for wire in wires:
        if not isinstance(wire, int | np.integer) or wire < 0:
            raise InputError(f"The circuit {label} uses wire {wire!r}. Number the wires from 0.")
    return {int(wire) for wire in wires}


def _fitted(program: Program, view: View) -> Program:
    # More patches than pixels, so that mixing up the two axes cannot go unnoticed.
    patches = np.random.default_rng(0).random((view.pixels, view.pixels + 2))
    patches[:, 0], patches[:, 1] = 0, 1
    circuits = [program.operations(patch) for patch in patches.T]
    wires = numbered_wires([gate for circuit in circuits for gate in circuit], program.label)
    if not wires:
        raise InputError(f"The circuit {program.label} queues no gates. Make it apply some.")
    program = replace(program, wires=max(wires) + 1, gate_count=max(map(len, circuits)))
    words = tuple(((wire, letter),) for wire in range(program.wires) for letter in "XYZ")
    try:
        expected = Simulation(program, view, words).values(patches)
    except InputError:
        raise
    except Exception as error:
        raise InputError(
            f"PennyLane cannot simulate the circuit {program.label}: {error}. Use unitary gates "
            "only, and the noise setting for noise."
        ) from error
    # People write both pixels[..., i] and pixels[i], and not every gate takes a batch on every
    # device. So a batch is used only if it changes nothing.
    for batching in get_args(Batching)[:-1]:
        batched = replace(program, batching=batching)
        with suppress(Exception):
            if np.allclose(Simulation(batched, view, words).values(patches), expected):
                return batched
    return program

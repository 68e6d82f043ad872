"""Try a user's function of the pixels, to learn its wires, how it takes a batch, and what it does.

A function is identified by its behaviour and not by its code, which can reach anything.
"""

import hashlib
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Any, get_args

import numpy as np

from filters.channel import Channel, Output
from filters.circuits.program import Batching, Program
from filters.circuits.readout import canonical_readout, measured_words
from filters.errors import InputError
from filters.evaluation.outcomes import Outcomes
from filters.evaluation.patches import Array
from filters.evaluation.simulator import Simulation
from filters.view import View

_DECIMALS = 6
"""Filtered images are float32, and the last digits of float64 vary between machines."""


def probe(program: Program, view: View) -> Program:
    """`program` fitted to the patches of `view`, with its fingerprint."""
    if view.encoding != View().encoding:
        raise InputError(
            f"The circuit {program.label} encodes the pixels itself, so the encoding "
            f"{view.encoding} would have no effect on it. Run it without --encoding, or write a "
            "function without arguments, whose gates follow the encoding."
        )
    if program.fitted_to != (view.pixels, view.noise, view.readout):
        program = _fitted(replace(program, pixels=view.pixels, batching="one at a time"), view)
        fingerprint = _fingerprint(program, view)
        if _fingerprint(program.afresh(), view) != fingerprint:
            raise InputError(
                f"The circuit {program.label} is not the same each time that it is loaded or "
                "called, so its results could not be repeated. Seed its random numbers, as in "
                "np.random.default_rng(0), and draw them outside the function."
            )
        fitted_to = (view.pixels, view.noise, view.readout)
        program = replace(program, fingerprint=fingerprint, fitted_to=fitted_to)
    view.check_sampling(program.wires)
    return program


def check_unchanged(channels: Iterable[Channel]) -> None:
    """Refuse channels whose function no longer does, in this process, what its id stands for."""
    sources = {channel.form.source for channel in channels if isinstance(channel.form, Output)}
    for source in sources:
        inner = source.distribution if isinstance(source, Outcomes) else source
        if not isinstance(inner, Simulation) or not isinstance(program := inner.part, Program):
            continue
        if _fingerprint(program, inner.view) != program.fingerprint:
            raise InputError(
                f"The circuit {program.label} no longer does what it did when the filter was made. "
                "A value or file that it uses has changed or differs on this machine, or a module "
                "draws random numbers without a seed. Fix that, and make the filter again."
            )


def numbered_wires(operations: list[Any], label: str) -> set[int]:
    """The wires that PennyLane operations use, which must be numbers."""
    wires = {wire for operation in operations for wire in operation.wires}
    for wire in wires:
        if not isinstance(wire, int | np.integer) or wire < 0:
            raise InputError(f"The circuit {label} uses wire {wire!r}. Number the wires from 0.")
    return {int(wire) for wire in wires}


def few_patches(pixels: int) -> Array:
    """(pixels, patches): a black patch, a white one, and seeded random ones."""
    # More patches than pixels, so that mixing up the two axes cannot go unnoticed.
    patches = np.random.default_rng(0).random((pixels, pixels + 2))
    patches[:, 0], patches[:, 1] = 0, 1
    return patches


def _many_patches(pixels: int) -> Array:
    """(patches, pixels), to take a function down its branches.

    Every 8-bit level comes in a flat patch, and at every pixel among other levels. Patches of
    black, white and a few other pixels follow.
    """
    random, levels = np.random.default_rng(0), np.arange(256) / 255
    flat = np.repeat(levels[:, None], pixels, axis=1)
    sparse = np.clip(random.uniform(-2, 3, (128, pixels)), 0, 1)
    return np.concatenate([flat, random.permuted(flat, axis=0), sparse])


def _fitted(program: Program, view: View) -> Program:
    circuits = [program.operations(patch) for patch in few_patches(view.pixels).T]
    wires = numbered_wires([gate for circuit in circuits for gate in circuit], program.label)
    if not wires:
        raise InputError(f"The circuit {program.label} queues no gates. Make it apply some.")
    program = replace(program, wires=max(wires) + 1, gate_count=max(map(len, circuits)))
    canonical_readout(view.readout, program.wires)
    try:
        expected = _outputs(program, view)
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
            if np.allclose(_outputs(batched, view), expected):
                return batched
    return program


def _outputs(program: Program, view: View) -> Array:
    """Each wire's Bloch vector and the measured words, on a few patches."""
    axes = (((wire, letter),) for wire in range(program.wires) for letter in "XYZ")
    words = (*axes, *measured_words(view.readout, program.wires))
    return Simulation(program, view, words).values(few_patches(view.pixels))


def _fingerprint(program: Program, view: View) -> str:
    """A hash of the operations that are queued for many patches, and of the outputs for a few.

    The outputs cover what an operation's name, wires and parameters leave out, such as the layout
    of a template.
    """
    import pennylane as qml

    found = hashlib.blake2b(digest_size=8)

    def add(values: Any) -> None:
        # Adding zero turns -0.0 into 0.0.
        found.update((np.asarray(values, complex).round(_DECIMALS) + 0).tobytes())

    patches = _many_patches(program.pixels)
    for pixels in patches if program.batching == "one at a time" else [patches]:
        for operation in program.operations(pixels):
            controls = [*map(bool, getattr(operation, "control_values", ()))]
            found.update(f"{operation.name}{[*map(int, operation.wires)]}{controls}".encode())
            for parameter in operation.data:
                add(qml.math.toarray(parameter))
        found.update(b";")
    add(_outputs(program, view))
    return found.hexdigest()

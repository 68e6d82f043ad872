"""Filters the slow standard way, straight through PennyLane."""

from collections.abc import Callable
from typing import Any

from numpy.typing import ArrayLike

from filters.circuits.program import wire_count
from filters.circuits.readout import ONES, measured_words
from filters.errors import InputError
from filters.evaluation.images import feature_maps
from filters.evaluation.patches import Array, checked_images
from filters.evaluation.routes import simulated_channels
from filters.evaluation.simulator import Simulation, side_by_side
from filters.filter import Filter


def simulate(f: Filter, images: ArrayLike) -> Array:
    """What `f(images)` gives, from `default.qubit` or `default.mixed` and no closed form.

    Shots are the same seeded draws, made from PennyLane's probabilities. A classical control has
    no circuit and is simply applied.
    """
    if not f.parts:
        return f(images)
    channels = [
        channel
        for part, owner in f.owners()
        for channel, _ in simulated_channels(part, f.view, owner)
    ]
    return feature_maps(channels, [1] * len(channels), checked_images(images))


def qnode(f: Filter) -> Callable[[Any], Any]:
    """The QNode from pixels (..., pixels) in [0, 1] to a tuple of exact expectation values."""
    if not f.parts or f.view.readout == ONES:
        raise InputError(
            f"{f.text} with readout {f.view.readout} has no expectation values. Use a circuit "
            "with a Pauli readout."
        )
    return side_by_side(
        [
            Simulation(part, f.view, measured_words(f.view.readout, wire_count(part, f.view)))
            for part in f.parts
        ]
    )

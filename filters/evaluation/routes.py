"""Choose how a circuit's channels are computed: closed form, table or simulator."""

from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from itertools import compress

import numpy as np

from filters.channel import Channel, Output, Source, digest, shared_channel
from filters.circuits.gates import Circuit
from filters.circuits.program import Part, Program, wire_count
from filters.circuits.readout import ONES, format_word, measured_basis, measured_words
from filters.closed_form.pauli import MAX_TERMS, Expansion, NoShortForm, pack, pull_back
from filters.closed_form.polynomial import expectation, interpolate, parities
from filters.evaluation.bank import MAX_TABULATED_PIXELS, Bank
from filters.evaluation.outcomes import Outcomes
from filters.evaluation.patches import bit_patterns
from filters.evaluation.simulator import Simulation
from filters.view import View

Signed = tuple[Channel, int]


def circuit_channels(part: Part, view: View, owner: str) -> list[Signed]:
    """A circuit's channels with their signs. `owner` names it where they cannot be shared."""
    if not view.counts_outcomes:
        with suppress(NoShortForm):
            return pauli_channels(product_circuit(part, view), view)
    source = _source(part, view, owner, simulate=False)
    if _has_table(part, view):
        # Any function of a few bits is a polynomial in their signs, so it can be shared after all.
        values, index = source.table(bit_patterns(view.pixels)[:, None].astype(np.float32))
        return [shared_channel(p, view) for p in interpolate(values[:, index[0]], view.encoding)]
    return _own_channels(source, _formulas(part, view, owner), view, owner)


def pauli_channels(circuit: Circuit, view: View) -> list[Signed]:
    """The measured words' exact expectations as closed forms. Raises `NoShortForm`."""
    return [
        expansion_channel(pull_back(word, circuit, view.noise), view)
        for word in packed_words(view.readout, view.wires)
    ]


def simulated_channels(part: Part, view: View, owner: str) -> list[Signed]:
    """The same channels straight from PennyLane's simulator."""
    source = _source(part, view, owner, simulate=True)
    return _own_channels(source, _observables(part, view), view, owner)


def product_circuit(part: Part, view: View) -> Circuit:
    """The gate list, if it acts on one wire for each pixel, as closed forms need."""
    if isinstance(part, Program) or view.encoding == "amplitude":
        raise NoShortForm
    return part


@lru_cache(maxsize=256)
def packed_words(readout: str, wires: int) -> tuple[int, ...]:
    """The measured words as integers."""
    return tuple(map(pack, measured_words(readout, wires)))


@lru_cache(maxsize=1024)
def expansion_channel(expansion: Expansion, view: View) -> Signed:
    """The channel of a measured word that has been pulled back to the encoding."""
    return shared_channel(expectation(expansion, view.encoding), view)


def _has_table(part: Part, view: View) -> bool:
    return (
        view.encoding.startswith("threshold")
        and view.pixels <= MAX_TABULATED_PIXELS
        and not view.shots
        and not isinstance(part, Program)
    )


def _source(part: Part, view: View, owner: str, *, simulate: bool) -> Source:
    wires = wire_count(part, view)
    if not view.counts_outcomes:
        return Simulation(part, view, words=measured_words(view.readout, wires))
    basis = measured_basis(view.readout, wires)
    distribution: Source = Simulation(part, view, basis=basis)
    if not simulate:
        with suppress(NoShortForm):
            distribution = _closed_distribution(product_circuit(part, view), view, basis)
    return Outcomes(distribution, wires, view, digest(owner, view))


def _closed_distribution(circuit: Circuit, view: View, basis: str) -> Bank:
    """Outcome probabilities are the Walsh transform of the means of every product of wires."""
    means, terms = [], 0
    for subset in bit_patterns(view.wires).T:
        expansion = pull_back(pack(compress(enumerate(basis), subset)), circuit, view.noise)
        if (terms := terms + len(expansion)) > 2 * MAX_TERMS:
            raise NoShortForm
        means.append(expectation(expansion, view.encoding))
    bank = Bank(means, view.pixels, np.float64)
    bank.coefficients = parities(view.wires) @ bank.coefficients / len(means)
    return bank


def _own_channels(source: Source, formulas: list[str], view: View, owner: str) -> list[Signed]:
    return [
        (Channel(digest(owner, view, row), view, Output(source, row, formula)), 1)
        for row, formula in enumerate(formulas)
    ]


def _observables(part: Part, view: View) -> list[str]:
    if view.readout == ONES:
        return [f"ones in the most {'frequent' if view.shots else 'probable'} outcome"]
    words = measured_words(view.readout, wire_count(part, view))
    return [f"<{format_word(word)}>" for word in words]


def _formulas(part: Part, view: View, owner: str) -> list[str]:
    if not view.shots:
        return _observables(part, view)
    if view.readout == ONES:
        means = _observables(part, view)
    else:
        exact = circuit_channels(part, replace(view, shots=0), owner)
        means = [channel.signed_formula(sign) for channel, sign in exact]
    return [f"{mean}, from {view.shots} shots" for mean in means]

"""Choose how a circuit's channels are computed: closed form, table or simulator."""

from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from itertools import compress

import numpy as np

from filters.arrays import bit_patterns
from filters.channel import Output, SignedChannel, Source, signed_channel
from filters.circuits.circuit import Circuit
from filters.circuits.gates import Gates
from filters.circuits.readout import ONES, format_word, measured_basis, measured_words
from filters.closed_form import pauli
from filters.closed_form.pauli import Expansion, NoShortForm
from filters.closed_form.polynomial import expectation, interpolate, parities
from filters.evaluation.outcomes import Outcomes
from filters.evaluation.polynomials import PolynomialSource, can_tabulate
from filters.evaluation.simulator import Simulation
from filters.hashing import short_hash
from filters.view import View


def circuit_channels(circuit: Circuit, view: View, circuit_id: str) -> list[SignedChannel]:
    """Return a circuit's channels by the fastest route. `circuit_id` keys unshared ones."""
    if not view.counts_outcomes:
        with suppress(NoShortForm):
            return pauli_channels(closed_form_gates(circuit), view)
    source = _source(circuit, view, circuit_id, simulate=False)
    if not view.shots and can_tabulate(circuit.encoding, view.pixels):
        # Any function of a few bits is a polynomial in their signs, so it can be shared after all.
        values, index = source.table(bit_patterns(view.pixels)[:, None].astype(np.float32))
        polynomials = interpolate(values[:, index[0]], circuit.encoding)
        return [signed_channel(polynomial, view) for polynomial in polynomials]
    formulas = _observables(circuit, view)
    if view.shots and view.readout != ONES:
        exact = circuit_channels(circuit, replace(view, shots=0), circuit_id)
        formulas = [channel.signed_formula(sign) for channel, sign in exact]
    return _unshared_channels(source, formulas, view, circuit_id)


def pauli_channels(gates: Gates, view: View) -> list[SignedChannel]:
    """Return the measured words' exact expectations as closed forms. Raises `NoShortForm`."""
    return [
        expansion_channel(pauli.pull_back(word, gates, view.noise), view)
        for word in pauli.packed_words(view.readout, view.wires)
    ]


def simulated_channels(circuit: Circuit, view: View, circuit_id: str) -> list[SignedChannel]:
    """Return what `circuit_channels` does, but always from PennyLane's simulator."""
    source = _source(circuit, view, circuit_id, simulate=True)
    return _unshared_channels(source, _observables(circuit, view), view, circuit_id)


def closed_form_gates(circuit: Circuit) -> Gates:
    """Return the circuit's gates. Raises `NoShortForm` if its encoding has no closed forms."""
    if not circuit.encoding.letters:
        raise NoShortForm
    return circuit.gates


@lru_cache(maxsize=1024)
def expansion_channel(expansion: Expansion, view: View) -> SignedChannel:
    """Return the channel of a measured word that has been pulled back to the encoding."""
    return signed_channel(expectation(expansion, view.encoding), view)


def _source(circuit: Circuit, view: View, circuit_id: str, *, simulate: bool) -> Source:
    if not view.counts_outcomes:
        return Simulation(circuit, view, words=measured_words(view.readout, circuit.wires))
    letters = measured_basis(view.readout, circuit.wires)
    distribution: Source = Simulation(circuit, view, letters=letters)
    if not simulate:
        with suppress(NoShortForm):
            distribution = _closed_distribution(closed_form_gates(circuit), view, letters)
    return Outcomes(distribution, circuit.wires, view, short_hash(circuit_id, view.identity))


def _closed_distribution(gates: Gates, view: View, letters: str) -> Source:
    """Return the outcome probabilities: the Walsh transform of every product of wires' mean."""
    means, terms = [], 0
    for subset in bit_patterns(view.wires).T:
        word = pauli.pack(compress(enumerate(letters), subset))
        expansion = pauli.pull_back(word, gates, view.noise)
        if (terms := terms + len(expansion)) > 2 * pauli.MAX_TERMS:
            raise NoShortForm
        means.append(expectation(expansion, view.encoding))
    source = PolynomialSource(means, view.pixels, np.float64)
    source.coefficients = parities(view.wires) @ source.coefficients / len(means)
    return source


def _unshared_channels(
    source: Source, formulas: list[str], view: View, circuit_id: str
) -> list[SignedChannel]:
    shots = f", from {view.shots} shots" if view.shots else ""
    outputs = (Output(source, row, formula + shots) for row, formula in enumerate(formulas))
    return [signed_channel(output, view, circuit_id, view.identity) for output in outputs]


def _observables(circuit: Circuit, view: View) -> list[str]:
    if view.readout == ONES:
        return [f"ones in the most {'frequent' if view.shots else 'probable'} outcome"]
    return [f"<{format_word(word)}>" for word in measured_words(view.readout, circuit.wires)]

"""How entangled a circuit leaves each wire, on patches of the data."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from filters.arrays import Array
from filters.circuits.circuit import Circuit
from filters.closed_form.pauli import Expansion, NoShortForm, pull_back
from filters.closed_form.polynomial import expectation
from filters.errors import InputError
from filters.evaluation.patches import checked_images, planes, unit
from filters.evaluation.polynomials import PolynomialSource
from filters.evaluation.routes import closed_form_gates
from filters.evaluation.simulator import Simulation
from filters.view import View

_IMAGES = 512
_PATCHES = 2048
_SIMULATED_PATCHES = 256


@dataclass(frozen=True, eq=False)
class PatchSample:
    """`patches` (pixels, P) in [0, 1], and the wire entropies already worked out on them."""

    patches: Array
    known: dict[tuple[object, ...], float] = field(default_factory=dict, repr=False)


def sample_patches(images: ArrayLike, view: View) -> PatchSample:
    """Return a fixed random sample of the patches that `view` cuts from a batch of `images`."""
    array, generator = np.asarray(images), np.random.default_rng(0)
    if not array.size:
        raise InputError("There are no images to sample patches from. Pass at least one.")
    # Large images have patches enough in a few of them.
    count = min(len(array), _IMAGES, max(8, 2**20 // array[0].size))
    chosen = checked_images(array[np.sort(generator.choice(len(array), count, replace=False))])
    patches = planes(chosen, view).reshape(view.pixels, -1)
    columns = generator.choice(patches.shape[1], min(_PATCHES, patches.shape[1]), replace=False)
    return PatchSample(unit(patches[:, columns]))


def mean_entropy(circuit: Circuit, view: View, sample: PatchSample) -> float:
    """Return the von Neumann entropy of one wire in bits, averaged over wires and patches."""
    wires = circuit.wires
    try:
        gates = closed_form_gates(circuit)
        axes = [
            tuple([pull_back(letter << 2 * wire, gates, view.noise) for letter in (1, 2, 3)])
            for wire in range(wires)
        ]
    except NoShortForm:
        words = tuple(((wire, letter),) for letter in "XYZ" for wire in range(wires))
        patches = sample.patches[:, :_SIMULATED_PATCHES]
        values, index = Simulation(circuit, view, words).table(patches)
        return _entropy(values[:, index].reshape(3, -1))
    return sum(_wire_entropy(wire, view, sample) for wire in axes) / wires


def _wire_entropy(axes: tuple[Expansion, ...], view: View, sample: PatchSample) -> float:
    key = (view.encoding, axes)
    if (entropy := sample.known.get(key)) is None:
        bloch = [expectation(axis, view.encoding) for axis in axes]
        entropy = _entropy(PolynomialSource(bloch, view.pixels, np.float64).values(sample.patches))
        # Only short sums recur in other circuits.
        if sum(map(len, axes)) <= 64:
            sample.known[key] = entropy
    return entropy


def _entropy(bloch: Array) -> float:
    """Return the mean entropy of qubits with Bloch vectors (3, P)."""
    radius = np.minimum(np.sqrt((bloch**2).sum(axis=0)), 1)
    spectrum = np.stack([1 + radius, 1 - radius]) / 2
    bits = -(spectrum * np.log2(np.maximum(spectrum, 1e-300))).sum(axis=0).mean()
    return abs(round(float(bits), 10))

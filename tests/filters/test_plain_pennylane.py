"""Every route against circuits written here in plain PennyLane, which share no code with them."""

import numpy as np
import pennylane as qml
import pytest

import filters

TEXT = "H(0) CRY[0.7](0,1) Rot[0.1,-2,3](1) Sdg(0) CNOT(1,0)"
ENCODINGS = {
    "ry": lambda x: qml.AngleEmbedding(np.pi * x, range(4), rotation="Y"),
    "rx[-2.5]": lambda x: qml.AngleEmbedding(-2.5 * x, range(4), rotation="X"),
    "threshold[0.4]": lambda x: qml.BasisState((x > 0.4).astype(int), range(4)),
    "amplitude": lambda x: qml.AmplitudeEmbedding(x, range(2), normalize=True),
}
NOISES = {
    "none": lambda wire: None,
    "depolarizing[0.1]": lambda wire: qml.DepolarizingChannel(0.1, wire),
    "bit-flip[0.1]": lambda wire: qml.BitFlip(0.1, wire),
    "phase-flip[0.1]": lambda wire: qml.PhaseFlip(0.1, wire),
    "amplitude-damping[0.2]": lambda wire: qml.AmplitudeDamping(0.2, wire),
    "phase-damping[0.2]": lambda wire: qml.PhaseDamping(0.2, wire),
}
READOUTS = {
    "z": lambda wires: [qml.Z(wire) for wire in wires],
    "x": lambda wires: [qml.X(wire) for wire in wires],
    "y": lambda wires: [qml.Y(wire) for wire in wires],
    "pauli[Y0X1|Z1]": lambda wires: [qml.Y(0) @ qml.X(1), qml.Z(1)],
}
IMAGES = np.random.default_rng(0).random((2, 4, 6), dtype=np.float32) ** 2
PATCHES = IMAGES.reshape(2, 2, 2, 3, 2).swapaxes(2, 3).reshape(-1, 4).astype(float)


def measured(measure, patch, encoding="ry", noise="none", shots=None):
    """Return `measure(wires)` after the gates of `TEXT`, on one patch."""
    wires = range(2 if encoding == "amplitude" else 4)
    gates = [
        qml.H(0),
        qml.CRY(0.7, [0, 1]),
        qml.Rot(0.1, -2, 3, 1),
        qml.PhaseShift(-np.pi / 2, 0),
        qml.CNOT([1, 0]),
    ]

    def circuit():
        ENCODINGS[encoding](patch)
        for gate in gates:
            qml.apply(gate)
            for wire in gate.wires:
                NOISES[noise](wire)
        return measure(wires)

    node = qml.QNode(circuit, qml.device("default.mixed", wires=wires, seed=0))
    return np.array(qml.set_shots(node, shots)())


def assert_both_routes_give(expected, f):
    for maps in (f(IMAGES), filters.simulate(f, IMAGES)):
        np.testing.assert_allclose(maps.reshape(np.shape(expected)), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("readout", "noise"), [*((r, "none") for r in READOUTS), *(("x", n) for n in list(NOISES)[1:])]
)
@pytest.mark.parametrize("encoding", ENCODINGS)
def test_expectations(encoding, readout, noise):
    def means(wires):
        return [qml.expval(word) for word in READOUTS[readout](wires)]

    expected = [measured(means, patch, encoding, noise) for patch in PATCHES]
    f = filters.parse(TEXT, encoding=encoding, readout=readout, noise=noise)
    assert_both_routes_give(expected, f)


@pytest.mark.parametrize("noise", ["none", "bit-flip[0.1]"])
@pytest.mark.parametrize("encoding", ENCODINGS)
def test_ones_counts_the_bits_of_the_most_probable_outcome(encoding, noise):
    chances = [measured(qml.probs, patch, encoding, noise) for patch in PATCHES]
    expected = [int(outcomes.round(9).argmax()).bit_count() for outcomes in chances]
    assert len(set(expected)) > 1
    f = filters.parse(TEXT, encoding=encoding, readout="ones", noise=noise)
    assert_both_routes_give(expected, f)


@pytest.mark.parametrize("encoding", ["ry", "threshold"])
def test_a_tie_goes_to_the_lowest_outcome(encoding):
    # From a blank patch, 0110 and 1000 are equally probable.
    f = filters.parse("H(0) X(1) CNOT(0,1) CNOT(1,2)", encoding=encoding, readout="ones")
    blank = np.zeros((1, 2, 2))
    assert (f(blank).item(), filters.simulate(f, blank).item()) == pytest.approx((2, 2))


def test_a_deep_circuit_that_has_no_closed_form():
    weights = np.random.default_rng(0).uniform(0, 6, (3, 9, 3))
    image = np.random.default_rng(1).random((1, 3, 3))

    @qml.qnode(qml.device("default.qubit", wires=9))
    def plain():
        qml.AngleEmbedding(np.pi * image.ravel(), range(9), rotation="Y")
        qml.StronglyEntanglingLayers(weights, range(9))
        return [qml.expval(qml.Z(wire)) for wire in range(9)]

    f = filters.from_pennylane(lambda wires: qml.StronglyEntanglingLayers(weights, wires), kernel=3)
    assert not f.closed_form
    np.testing.assert_allclose(f(image).ravel(), plain(), atol=1e-5)


@pytest.mark.parametrize("view", [{}, {"noise": "depolarizing[0.1]"}, {"encoding": "amplitude"}])
def test_entropy(view):
    def entropies(wires):
        return [qml.vn_entropy(wire, log_base=2) for wire in wires]

    f = filters.parse(TEXT, **view)
    expected = np.mean([measured(entropies, patch, **view) for patch in PATCHES])
    assert f.entropy(filters.sample_patches(IMAGES, f.view)) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    ("readout", "view"),
    [("z", {}), ("y", {"encoding": "rx[-2.5]"}), ("z", {"noise": "bit-flip[0.1]"}), ("x", {})],
)
def test_shots_have_the_joint_distribution_that_pennylane_samples(readout, view):
    def samples(wires):
        return [qml.sample(word) for word in READOUTS[readout](wires)]

    def frequencies(signs):
        return np.bincount((signs < 0) @ [8, 4, 2, 1], minlength=16) / count

    patch, count = np.array([0.2, 0.6, 0.3, 0.1]), 20_000
    f = filters.parse(TEXT, readout=readout, shots=1, **view)
    ours = f(np.tile(patch.reshape(1, 2, 2), (1, 1, count))).reshape(count, 4)
    theirs = measured(samples, patch, shots=count, **view).T
    # Four standard deviations of the difference between two such frequencies.
    np.testing.assert_allclose(frequencies(ours), frequencies(theirs), atol=0.02)

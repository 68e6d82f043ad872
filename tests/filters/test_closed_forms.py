"""Closed forms against PennyLane's simulators."""

import subprocess
import sys

import numpy as np
import pennylane as qml
import pytest

import filters
from filters.circuits.gates import SHAPES
from filters.circuits.noise import NOISE_CHANNELS

ENCODINGS = ["ry", "rx", "ry[pi/2]", "rx[-2.5]", "threshold", "threshold[0.4]"]


def assert_matches_pennylane(f, images):
    assert f.closed_form
    np.testing.assert_allclose(f(images), filters.simulate(f, images), atol=1e-5, err_msg=f.text)


def test_the_oracle_is_the_circuit_as_published():
    @qml.qnode(qml.device("default.qubit", wires=4))
    def published(patch):
        for wire in range(4):
            qml.RY(np.pi * patch[wire], wire)
        qml.CNOT([0, 3])
        qml.CRX(0.3, [2, 1])
        return [qml.expval(qml.Z(wire)) for wire in range(4)]

    image = np.random.default_rng(0).random((1, 2, 2))
    f = filters.parse("CNOT(0,3) CRX[0.3](2,1)")
    expected = published(image.ravel())
    np.testing.assert_allclose(filters.simulate(f, image).ravel(), expected, atol=1e-6)
    np.testing.assert_allclose(filters.qnode(f)(image.ravel()), expected, atol=1e-12)


def test_every_default_variant(images):
    for f in filters.space(filters.View()):
        assert_matches_pennylane(f, images)


@pytest.mark.parametrize("name", [name for name in SHAPES if name[-2:] != "dg"])
def test_every_gate_and_its_inverse(name, images, random_text):
    gate, inverse = (random_text(1, 4, 1, [n]) for n in (name, name + "dg"))
    before, after = random_text(2, 4), random_text(3, 4)
    assert_matches_pennylane(filters.parse(f"{before} {gate} {after}"), images)
    noisy = filters.parse(f"{before} {inverse} {after}", noise="amplitude-damping[0.1]")
    assert_matches_pennylane(noisy, images[2:, :2])
    undone = filters.parse(f"{before} {gate} {inverse} {after}")
    assert undone.class_id == filters.parse(f"{before} {after}").class_id


@pytest.mark.parametrize("readout", ["z", "x", "y", "pauli[Z0Z1|X1|Y0X1]", "ones"])
@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("kernel", ["2x2", "1x2", "3x2"])
def test_every_encoding_and_readout(kernel, encoding, readout, images, random_text):
    view = {"kernel": kernel, "encoding": encoding, "readout": readout}
    text = random_text(list(str(view).encode()), filters.View.of(**view).wires, 8)
    assert_matches_pennylane(filters.parse(text, **view), images)


@pytest.mark.parametrize("encoding", ["ry", "threshold"])
@pytest.mark.parametrize("seed", range(3))
def test_nine_wires(seed, encoding, images, random_text):
    f = filters.parse(random_text(seed, 9, 10), kernel=3, stride=1, encoding=encoding)
    assert_matches_pennylane(f, images)


@pytest.mark.parametrize("noise", NOISE_CHANNELS)
@pytest.mark.parametrize("view", [{}, {"encoding": "rx", "readout": "y"}, {"readout": "ones"}])
def test_every_noise_channel(noise, view, images, random_text):
    f = filters.parse(random_text(len(noise), 4, 10), noise=f"{noise}[0.07]", **view)
    assert_matches_pennylane(f, images)


def test_noise_follows_each_gate_on_its_wires():
    f = filters.parse("X(0) X(0) CZ(0,1)", noise="bit-flip[0.1]")
    np.testing.assert_allclose(f(np.zeros((1, 2, 2))).ravel(), [0.8**3, 0.8, 1, 1], atol=1e-6)


def test_amplitude_encoding_normalises_the_patch():
    f = filters.parse("CNOT(0,1)", encoding="amplitude")
    image = np.array([[[0.1, 0.2, 0, 0], [0.3, 0.4, 0, 0]]])
    p = np.array([0.1, 0.2, 0.4, 0.3]) ** 2 / 0.3
    expected = [[p @ [1, 1, -1, -1], p @ [1, -1, 1, -1]], [1, 1]]
    assert not f.closed_form
    np.testing.assert_allclose(f(image)[0, 0], expected, atol=1e-6)


def test_deep_circuits_take_the_simulator_unless_a_table_will_do(images, random_text):
    text = random_text(0, 9, 70, ["Rot", "CNOT"])
    f = filters.parse(text, kernel=3)
    assert not f.closed_form
    np.testing.assert_allclose(f(images), filters.simulate(f, images), atol=1e-5)
    assert_matches_pennylane(filters.parse(text, kernel=3, encoding="threshold"), images)


def test_circuits_side_by_side_are_concatenated_within_each_band(random_text):
    colors = np.random.default_rng(0).random((2, 4, 4, 2))
    texts = [random_text(seed, 4) for seed in range(3)]
    apart = [filters.parse(text, color="channels")(colors).reshape(2, 2, 2, 2, 4) for text in texts]
    together = filters.parse("|".join(texts), color="channels")(colors)
    np.testing.assert_allclose(together, np.concatenate(apart, -1).reshape(2, 2, 2, 24), atol=1e-6)


def test_entropy_of_the_controls(images):
    sample = filters.sample_patches(images, filters.View())
    assert filters.parse("identity").entropy(sample) == 0
    assert np.isnan(filters.parse("raw").entropy(sample))


def test_qnode_runs_under_jit():
    jax = pytest.importorskip("jax")
    f = filters.parse("H(0) CNOT(0,3) | CRY[1](1,2)")
    patches = np.random.default_rng(0).random((5, 4), dtype=np.float32)
    values = np.stack(jax.jit(filters.qnode(f))(patches), axis=-1)
    np.testing.assert_allclose(values, f(patches.reshape(5, 2, 2))[:, 0, 0], atol=1e-5)


def test_the_default_space_needs_no_pennylane_even_with_shots():
    code = (
        "import sys, filters; classes = {f.class_id for f in filters.space(filters.View.of())}; "
        "filters.parse('CNOT(0,1) CZ(1,2)', shots=9)([[[0, 0.5], [1, 0.2]]]); "
        "print(len(classes), 'pennylane' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "97 False\n"

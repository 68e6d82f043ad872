"""Our simulator, the encodings that need it, and the descriptors, against PennyLane."""

import numpy as np
import pennylane as qml
import pytest
from scipy.stats import unitary_group
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import filters
from filters import InputError, View, from_pennylane, parse
from filters.circuits.gates import SHAPES
from filters.circuits.text import parse_circuits
from filters.evaluation.images import evaluate

NOISES = ["none", "none", "depolarizing[0.1]", "amplitude-damping[0.2]"]


def assert_matches_pennylane(f, images):
    np.testing.assert_allclose(f(images), filters.simulate(f, images), atol=1e-5, err_msg=f.text)


@pytest.mark.parametrize("seed", range(36))
def test_random_gates_after_each_simulated_encoding(seed, images, random_text):
    choose = np.random.default_rng(seed).choice
    view = {
        "encoding": ["iqp", "reupload", "amplitude", "iqp[1]", "reupload[3]", "amplitude"][
            seed % 6
        ],
        "readout": choose(["z", "y", "probs", "pauli[Z0Z1|X1|Y0X1]"]),
        "noise": choose(NOISES),
    }
    kernels = ["2x2", "2x2", "1x3"] + ["3x2", "3x3"] * (view["noise"] == "none")
    view["kernel"] = choose(kernels)
    f = parse(random_text(seed, View.of(**view).wires, 14), **view)
    assert not f.closed_form
    assert_matches_pennylane(f, images[1:])


@pytest.mark.parametrize("seed", range(14))
def test_random_functions_with_pixels_in_any_gate(seed, images, random_text):
    wires, random = [3, 4, 7][seed % 3], np.random.default_rng(seed)
    (gates,) = parse_circuits(random_text(seed, wires, 16, [n for n in SHAPES if SHAPES[n][0]]))
    varying = random.random(len(gates)) < 0.7

    def circuit(x):
        for place, (gate, varies) in enumerate(zip(gates, varying, strict=True)):
            angles = [a * x[(place + n) % 4] + x[n] ** 2 for n, a in enumerate(gate.angles)]
            qml.RY(3 * x[place % 4], gate.wires[0])
            (gate._replace(angles=angles) if varies else gate).operation()

    f = from_pennylane(circuit, noise=NOISES[seed % 4] if wires < 5 else "none")
    assert f.circuits[0].route == "traced"
    assert_matches_pennylane(f, images[2:, :2])


@pytest.mark.parametrize("seed", range(10))
def test_phases_between_gates_that_make_no_superposition_share_one_step(seed, images):
    random, noise = np.random.default_rng(seed), NOISES[seed % 4]
    fixed = [qml.CNOT, qml.Toffoli, qml.SWAP, qml.ISWAP, qml.CSWAP, qml.CY, qml.Y, qml.T]
    turning = [qml.RZ, qml.PhaseShift, qml.CRZ, qml.IsingZZ]
    gates = [(random.choice(kinds), random.permutation(4)) for kinds in [fixed, fixed, turning] * 6]

    def circuit(x):
        for wire in range(4):
            qml.Rot(1, 1 + wire, 2, wire)
        for gate, wires in gates:
            angles = [3 * x[wires[0]] + x[wires[1]]] * (gate in turning)
            gate(*angles, wires=wires[: gate.num_wires].tolist())
        for wire in range(4):
            qml.H(wire)

    f = from_pennylane(circuit, noise=noise)
    assert_matches_pennylane(f, images[2:, :2])
    if noise == "none":
        (program,) = f.channels[0].form.source.programs
        assert [type(step).__name__ for step in program.steps] == ["Phases", "Matrix"]


def test_the_encodings_are_pennylanes_templates():
    x = np.random.default_rng(0).random(4, np.float32)

    def probabilities(*steps):
        def circuit():
            for step in steps:
                step()
            return qml.probs(range(4))

        return qml.QNode(circuit, qml.device("default.qubit"))()

    gate = lambda: qml.CRX(1.0, [0, 2])  # noqa: E731
    angles = lambda: qml.AngleEmbedding(np.pi * x.astype(float), range(4), "Y")  # noqa: E731
    iqp = lambda: qml.IQPEmbedding(np.pi * x.astype(float), range(4), n_repeats=2)  # noqa: E731
    for encoding, steps in {
        "ry": [angles, gate],
        "iqp": [iqp, gate],
        "reupload[3]": [angles, gate] * 3,
    }.items():
        f = parse("CRX[1](0,2)", encoding=encoding, readout="probs")
        np.testing.assert_allclose(f(x.reshape(1, 2, 2)).ravel(), probabilities(*steps), atol=1e-5)
        assert f.closed_form == (encoding == "ry")


@pytest.mark.parametrize(
    "view", [{}, {"noise": "amplitude-damping[0.1]"}, {"kernel": "2x3"}, {"readout": "probs"}]
)
def test_circuits_share_their_channels_after_iqp(view, images):
    found = filters.space(View.of(encoding="iqp", **view), gates="CNOT,CZ,X", depth=3, sample=8)
    channels = list({channel.key: channel for f in found for channel in f.channels}.values())
    assert len(channels) < sum(len(f.channels) for f in found)
    together = dict(zip(channels, evaluate(channels, images[..., None]), strict=True))
    for f in found:
        maps = np.stack([together[one] for one in f.channels], axis=-1) * f.signs
        expected = filters.simulate(f, images)
        np.testing.assert_allclose(maps.reshape(expected.shape), expected, atol=1e-5)


def test_the_default_gates_make_as_few_filters_after_iqp():
    assert len({f.class_id for f in filters.space(View.of(encoding="iqp"))}) == 97


@pytest.mark.parametrize("view", [{"encoding": "reupload"}, {"encoding": "iqp", "kernel": 3}])
def test_blocks_threads_and_repeated_patches_change_nothing(view):
    images = np.random.default_rng(0).integers(256, size=(8, 6, 6), dtype=np.uint8)
    f, count = parse("H(0) CNOT(0,3) RX[1](3)", **view), 300 if "kernel" in view else 8000
    np.testing.assert_allclose(
        f(np.tile(images, (count, 1, 1))), np.tile(f(images), (count, 1, 1, 1)), atol=2e-6
    )


def test_meyer_wallach_is_zero_for_products_and_14_17ths_on_average(images):
    sample = filters.sample_patches(images, View())
    for view in ({}, {"noise": "depolarizing[0.2]"}, {"encoding": "reupload"}):
        assert parse("H(0) RX[1](2) Rot[1,2,3](3)", **view).meyer_wallach(sample) == 0
    blank = filters.sample_patches(np.zeros((1, 2, 2)), View())
    assert parse("H(0) CNOT(0,1) CNOT(1,2) CNOT(2,3)").meyer_wallach(blank) == pytest.approx(1)

    def random(unitary):
        return from_pennylane(lambda x: (qml.RX(x[0], 0), qml.QubitUnitary(unitary, range(4))))

    found = [random(one).meyer_wallach(sample) for one in unitary_group.rvs(16, 30, random_state=0)]
    # One state's measure has a standard deviation of 0.07.
    assert np.mean(found) == pytest.approx(14 / 17, abs=0.03)


# One layer on four qubits, from Sim et al., arXiv 1905.10876, as qml-essentials quotes them.
EXPRESSIBILITY = [0.300, 0.286, 0.240, 0.134, 0.060, 0.004, 0.098, 0.086, 0.677, 0.229]
EXPRESSIBILITY += [0.131, 0.198, 0.052, 0.014, 0.189, 0.260, 0.136, 0.234, 0.081]


@pytest.mark.parametrize("number", range(1, 20))
def test_the_templates_have_their_published_expressibility(number):
    (f,) = filters.space(View(), name=f"sim{number}:1", depth=1)
    assert f.name == f"sim{number}-0"
    # Each estimate from 5,000 pairs varies by about a tenth.
    assert f.expressibility == pytest.approx(EXPRESSIBILITY[number - 1], rel=0.25, abs=0.004)


def test_gates_without_angles_are_as_inexpressive_as_can_be():
    assert parse("H(0) CNOT(0,1)").expressibility == pytest.approx(15 * np.log(75), abs=1e-3)
    assert np.isnan([parse("raw").expressibility, parse("H(0)", kernel=3).expressibility]).all()


@pytest.mark.parametrize(
    ("name", "template"),
    [("basic", qml.BasicEntanglerLayers), ("strong", qml.StronglyEntanglingLayers)],
)
def test_spaces_of_pennylanes_templates(name, template):
    found = filters.space(View(), name=f"{name}:3", depth=3)
    angles = np.reshape([a for gate in found[2].gates for a in gate.angles], template.shape(3, 4))
    assert from_pennylane(lambda: template(angles, range(4))).text == found[2].text
    assert [f.name for f in found] == [f"{name}-{index}" for index in range(3)]
    assert found[:2] == filters.space(View(), name=f"{name}:2", depth=3)
    assert len({f.class_id for f in filters.space(View(), name="sim:2")}) == 38


@pytest.mark.parametrize("seed", range(8))
def test_openqasm_reads_back_with_its_pixels(seed, images, random_text):
    view = {"encoding": ["ry", "rx[-2]", "iqp", "reupload"][seed % 4], "readout": "zy"[seed // 4]}
    f = parse(random_text(seed, 4, 8, list(SHAPES)), **view)
    np.testing.assert_allclose(parse(filters.to_qasm(f))(images), f(images), atol=1e-5)
    alone = parse(filters.to_qasm(parse(f.text), encoding=False), **view)
    np.testing.assert_allclose(alone(images), f(images), atol=1e-5)


INPUTS = "OPENQASM 3.0; input float a; input angle[32] b; qubit[2] q; gate g(t) r { rx(t / 2) r; }"


def test_openqasm_inputs_are_the_pixels():
    text = f"{INPUTS} g(-a * pi) q[0]; cu(sin(b), a ** 2, 1, a - b) q[0], q[1]; delay[9dt] q; h q;"

    @qml.qnode(qml.device("default.qubit"))
    def plain(a, b):
        (
            qml.RX(-a * np.pi / 2, 0),
            qml.PhaseShift(a - b, 0),
            qml.ctrl(qml.U3, 0)(np.sin(b), a**2, 1, 1),
        )
        return qml.expval(qml.X(0)), qml.expval(qml.X(1))

    f = parse(text, kernel="1x2")
    assert f.circuits[0].route == "traced"
    np.testing.assert_allclose(f(np.array([[[0.3, 0.8]]])).ravel(), plain(0.3, 0.8), atol=1e-5)
    with pytest.raises(InputError, match="2 unbound parameters, but a patch has 4 pixels"):
        parse(text)
    with pytest.raises(InputError, match="only be part of a gate's angle"):
        parse(f"{INPUTS} h q[a];")
    with pytest.raises(InputError, match="cannot express"):
        filters.to_qasm(parse("H(0)", encoding="amplitude"))


def test_a_filter_is_a_step_of_a_pipeline(digits):
    x, y = digits
    np.testing.assert_array_equal(
        filters.FilterTransformer("edges").transform(x.reshape(len(x), -1)),
        parse("edges")(x).reshape(len(x), -1),
    )
    choices = {"filtertransformer__filter": [parse("H(0)", readout="y"), "CNOT(0,3)"]}
    search = GridSearchCV(
        make_pipeline(filters.FilterTransformer(), LogisticRegression(C=0.01)), choices, cv=2
    )
    assert search.fit(x, y).best_index_ == 1 and search.best_score_ > 0.7
    with pytest.raises(InputError, match="image_shape"):
        filters.FilterTransformer().transform(np.zeros((2, 30)))


def test_rc3x_is_a_toffoli_of_three_controls_up_to_phases():
    gates = parse("OPENQASM 2.0; qreg q[4]; rc3x q[0], q[1], q[2], q[3];").gates
    matrix = qml.matrix(qml.tape.QuantumScript([gate.operation() for gate in gates]), range(4))
    expected = np.eye(16, dtype=complex)
    expected[12:, 12:] = [[1j, 0, 0, 0], [0, -1j, 0, 0], [0, 0, 0, 1], [0, 0, -1, 0]]
    np.testing.assert_allclose(matrix, expected, atol=1e-12)

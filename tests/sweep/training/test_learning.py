"""Filters that learn in cohorts, against PennyLane's gradients and plain Keras `fit`."""

import numpy as np
import pennylane as qml
import pytest

import filters
from filters.circuits.gates import SHAPES
from filters.keras import trainable
from filters.learning import own_places
from sweep.commands.preparing import prepare
from sweep.options import Options
from sweep.planning.trials import make_plan, trainings_of
from sweep.spec.arrays import in_order
from sweep.spec.jobs import Job, Saved
from sweep.training import backend, models
from sweep.training.fitting import overlap
from sweep.training.seeds import image_order
from sweep.training.trainer import Trainer

ANGLED = [name for name, (wires, angles) in SHAPES.items() if angles and not name.endswith("dg")]


@pytest.mark.parametrize(
    "view",
    [
        {"encoding": "rx"},
        pytest.param({"noise": "amplitude-damping[0.1]"}, marks=pytest.mark.both_backends),
    ],
)
def test_gradients_agree_with_pennylanes(keras, view):
    random, texts = np.random.default_rng(0), []
    for name in ANGLED if "encoding" in view else ["CRY", "Rot"]:
        wires = ",".join(map(str, random.permutation(4)[: SHAPES[name][0] or 3]))
        angles = ",".join(map(str, random.uniform(-3, 3, SHAPES[name][1])))
        texts.append(f"RY[0.3](1) CH(1,2) T(0) {name}[{angles}]({wires}) H(3) RX[1](0) CNOT(3,0)")
    chosen = [filters.parse(text, **view) for text in texts]
    patches, outer = (
        random.random((4, 3), np.float32),
        random.random((len(chosen), 4, 3), np.float32),
    )
    family, start, tables = trainable.learners(chosen)

    def both(parameters, tables):
        values, backward = family.channels(parameters, tables, keras.ops.convert_to_tensor(patches))
        return values, backward(outer.reshape(-1, 3))

    values, gradients = map(np.asarray, backend.compiled(both)(start, tables))
    for f, own, weights, gradient in zip(
        chosen, values.reshape(outer.shape), outer, gradients, strict=True
    ):
        places = own_places(f, len(gradient))

        @qml.qnode(qml.device("default.mixed" if "noise" in view else "default.qubit", wires=4))
        def circuit(angles, f=f):
            f.view.encoder.queue(patches.T.astype(float))
            left = iter(angles)
            for gate in f.gates:
                gate._replace(angles=[next(left) for _ in gate.angles]).operation()
                for wire in gate.wires if "noise" in view else ():
                    qml.AmplitudeDamping(0.1, wire)
            return [qml.expval(qml.Z(wire)) for wire in range(4)]

        angles = qml.numpy.array([angle for gate in f.gates for angle in gate.angles])
        np.testing.assert_allclose(own, circuit(angles), atol=1e-5, err_msg=f.text)
        expected = qml.grad(lambda a, w=weights: (qml.math.stack(circuit(a)) * w).sum())(angles)
        np.testing.assert_allclose(gradient[places], expected, atol=2e-5, err_msg=f.text)
        assert not np.delete(gradient, places).any()


@pytest.mark.parametrize(
    "options",
    [
        {"filter": ["CRY[0.5](0,3) | RX[1](1) RY[2](1)", "RY[1](0) CNOT(0,1) | CRX[2](2,1)"]},
        {"filter": "learned-classical", "model": "mlp:6", "weight_decay": [0.5, 0], "anneal": 2},
    ],
    ids=["circuits", "networks"],
)
def test_a_learning_cohort_equals_keras_fit_and_resumes(digits, keras, options):
    usual = {"epochs": 2, "seeds": 1, "batch_size": 32, "learning_rate": 0.01}
    given = Options.of(data=digits, train_angles="CRY" in str(options), **usual | options)
    (dataset,), settings, _ = prepare(given)
    members = [t for t in trainings_of(make_plan(given, settings).trials) if t.inputs.learning]
    assert len(members) == 2

    def run(trainings, **job):
        job = Job(tuple(trainings), 2, 1 << 30, checkpoint_s=0, **job)
        return list(Trainer(backend.Device("cpu")).run(job, dataset.images, dataset.labels))

    events, training = run(members), members[0]
    ours, split = events[-1].outcomes[0], training.split
    layer = filters.QuantumFilter(training.learning, trainable=True)
    with models.built(training.recipe.model, training.shape, 10, split.seed) as head:
        oracle = keras.Sequential(
            [keras.Input(dataset.images.shape[1:], dtype="uint8"), layer, head]
        )
        models.compile_for_fit(oracle, True, training.recipe, len(split.train))
        for epoch in range(2):
            rows = split.train[image_order(split.seed, epoch, len(split.train))]
            oracle.fit(dataset.images[rows], dataset.labels[rows], 32, shuffle=False, verbose=0)
        weights = in_order("weights", ours.finished.weights)
        for found, expected in zip(weights, head.get_weights(), strict=True):
            np.testing.assert_allclose(found, expected, atol=1e-4)
    learned = filters.parse(ours.trained_filter)(dataset.images[:20])
    np.testing.assert_allclose(learned, layer.current_filter()(dataset.images[:20]), atol=1e-4)
    assert abs(learned - training.learning(dataset.images[:20])).max() > 0.01

    (saved,) = (event for event in events if isinstance(event, Saved))
    states = tuple(saved.states[member.id] for member in members)
    resumed = run(members, start=1, states=states)[-1].outcomes[0]
    np.testing.assert_allclose(
        filters.parse(resumed.trained_filter)(dataset.images[:20]), learned, atol=1e-6
    )


def test_the_overlap_is_that_of_a_ridge_regression(keras):
    random = np.random.default_rng(0)
    values, weights = random.normal(size=(9, 50)), random.normal(size=(2, 3, 7))
    products = values @ values.T / 50

    def explained(w):
        x, y = (w @ values[:7]).T / 50**0.5, values[7:].T / 50**0.5
        fit = np.linalg.lstsq(np.vstack([x, 1e-3**0.5 * np.eye(3)]), np.pad(y, [(0, 3), (0, 0)]))
        return (y**2).sum() - fit[1].sum()

    arrays = (weights, products[:7, :7], products[:7, 7:])
    own, *moments = (keras.ops.convert_to_tensor(np.float32(array)) for array in arrays)
    scores, gradient = map(np.asarray, overlap(own, moments))
    np.testing.assert_allclose(scores, [*map(explained, weights)], rtol=1e-4)
    step = 1e-5 * random.normal(size=(3, 7))
    change = explained(weights[0] + step) - explained(weights[0] - step)
    assert 2 * (gradient[0] * step).sum() == pytest.approx(change, rel=1e-3)

"""The trainer against plain Keras `fit` on features from PennyLane's simulator."""

import math
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy.special import softmax
from sklearn import metrics

import filters
from sweep.commands.preparing import prepare
from sweep.options import Options
from sweep.planning.trials import make_plan, trainings_of
from sweep.spec.arrays import in_order
from sweep.spec.jobs import Ended, Job, Saved
from sweep.spec.metrics import auc, scores
from sweep.storage.rows import finished_columns, score_columns
from sweep.training import backend, bank, trainer
from sweep.training.margin import find_margin
from sweep.training.seeds import first_weights, image_order
from sweep.training.trainer import Trainer

CIRCUITS = ["CNOT(0,3) CNOT(1,2)", "CNOT(0,3)", "X(1) CRY[0.7](2,0) SWAP(1,3)"]
PLENTY = 1 << 30
BOTH = pytest.mark.both_backends


def planned(digits, **given):
    usual = {"filter": CIRCUITS, "epochs": 3, "seeds": 1, "batch_size": 32, "learning_rate": 0.01}
    options = Options.of(data=digits, **usual | given)
    (dataset,), settings, _ = prepare(options)
    return dataset, make_plan(options, settings)


def events(dataset, job):
    return list(Trainer(backend.Device("cpu")).run(job, dataset.images, dataset.labels))


def outcomes(dataset, trainings, **changes):
    job = replace(Job(tuple(trainings), trainings[0].recipe.epochs, PLENTY), **changes)
    ended = events(dataset, job)[-1]
    assert isinstance(ended, Ended) and not ended.diverged
    return {outcome.training: outcome for outcome in ended.outcomes}


def weights(outcome):
    return in_order("weights", outcome.finished.weights)


def columns_of(outcome):
    return score_columns(outcome) | finished_columns(outcome.finished)


def assert_same(found, expected, atol=2e-5):
    for ours, theirs in zip(weights(found), weights(expected), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=atol)
    for name in ("train_loss_curve", "val_loss_curve", "test_loss"):
        np.testing.assert_allclose(columns_of(found)[name], columns_of(expected)[name], atol=atol)


TUNED = {"standardize": True, "anneal": 4, "learning_rate": [0.01, 0.003], "weight_decay": [2, 0]}


@pytest.mark.parametrize(
    ("hidden", "options"),
    [
        ((), {"center": True}),
        pytest.param((12, 7), {"model": "mlp:12,7", **TUNED}, marks=BOTH),
    ],
)
def test_a_cohort_equals_keras_fit(digits, keras, hidden, options):
    dataset, plan = planned(digits, **options)
    found = outcomes(dataset, trainings_of(plan.trials))
    assert len(found) == len(plan.trials) >= 5
    # One trial of each setting, each with another filter.
    for trial in plan.trials[:: len(plan.trials) // 4 + 1]:
        recipe = trial.training.recipe
        key, f, split = trial.training.id, trial.filter, trial.training.split
        assert len(split.train) % 32, "the last batch must be short"
        canonical = np.argsort([channel.key for channel in f.channels])
        x = (filters.simulate(f, dataset.images) * f.signs)[..., canonical].astype(np.float32)
        x, y = x - x[split.train].mean(axis=0), dataset.labels
        x /= x[split.train].std(axis=(0, 1, 2)) if recipe.standardize else 1
        layers = [keras.layers.Dense(units, "relu") for units in hidden]
        oracle = keras.Sequential(
            [keras.Input(x.shape[1:]), keras.layers.Flatten(), *layers, keras.layers.Dense(10)]
        )
        oracle.set_weights(first_weights(0, (x[0].size, *hidden, 10)))
        loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
        rate = recipe.learning_rate
        if recipe.anneal:
            rate = keras.optimizers.schedules.CosineDecay(
                rate, 4 * math.ceil(len(split.train) / 32)
            )
        oracle.compile(
            keras.optimizers.Adam(rate, weight_decay=recipe.weight_decay),
            loss,
            metrics=["accuracy"],
        )
        columns = columns_of(found[key])
        for epoch in range(3):
            rows = split.train[image_order(0, epoch, len(split.train))]
            held_out = x[split.val], y[split.val]
            history = oracle.fit(
                x[rows], y[rows], 32, shuffle=False, validation_data=held_out, verbose=0
            ).history
            for name, (value,) in history.items():
                curve = f"{name}_curve" if name.startswith("val") else f"train_{name}_curve"
                assert columns[curve][epoch] == pytest.approx(value, abs=1e-4)
        for ours, theirs in zip(weights(found[key]), oracle.get_weights(), strict=True):
            np.testing.assert_allclose(ours, theirs, atol=5e-4)
        tested = oracle.evaluate(x[split.test], y[split.test], verbose=0)
        assert [columns["test_loss"], columns["test_accuracy"]] == pytest.approx(tested, abs=1e-4)
        odds = softmax(oracle(x[split.test]), axis=1)
        area = metrics.roc_auc_score(y[split.test], odds, multi_class="ovr")
        assert columns["test_auc"] == pytest.approx(area, abs=5e-4)


def test_it_also_does_on_the_other_back_end():
    other = "jax" if backend.name() == "tensorflow" else "tensorflow"
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "-p",
        "no:cacheprovider",
        Path(__file__).parent,
    ]
    command += ["-m", "both_backends"]
    done = subprocess.run(
        command, env=os.environ | {"KERAS_BACKEND": other}, capture_output=True, text=True
    )
    assert done.returncode == 0 and " passed" in done.stdout, done.stdout


def test_a_result_does_not_depend_on_its_cohort(digits):
    dataset, plan = planned(digits)
    trainings = trainings_of(plan.trials)
    together = outcomes(dataset, trainings)
    apart = outcomes(dataset, trainings[:1]) | outcomes(dataset, trainings[:0:-1])
    for key in together:
        assert_same(apart[key], together[key])


def test_filtering_in_chunks_equals_holding_everything(digits):
    dataset, plan = planned(digits, standardize=True)
    trainings = trainings_of(plan.trials)
    whole, chunked = outcomes(dataset, trainings), outcomes(dataset, trainings, bank_bytes=250_000)
    for key in whole:
        assert_same(chunked[key], whole[key], atol=2e-4)


@pytest.mark.parametrize("case", [pytest.param("whole", marks=BOTH), "in chunks"])
def test_a_margin_changes_nothing(digits, monkeypatch, case):
    framed = np.pad(digits[0], [(0, 0), (4, 4), (4, 4)])
    framed[::25] |= np.random.default_rng(0).integers(99, size=(20, 18, 18), dtype=np.uint8)
    dataset, plan = planned(
        (framed, digits[1]), standardize=True, weight_decay=[0, 1], model="mlp:8", batch_size=64
    )
    trainings = trainings_of(plan.trials)
    plain = outcomes(dataset, trainings)
    found = []

    def spy(*arguments):
        found.append(find_margin(*arguments))
        return found[0]

    monkeypatch.setattr(trainer, "WORTH_A_MARGIN", 0)
    monkeypatch.setattr(trainer, "find_margin", spy)
    saving = outcomes(dataset, trainings, bank_bytes=10**6 if case == "in chunks" else PLENTY)
    assert 0 < found[0].reached.mean() < 0.5
    for key in plain:
        assert_same(saving[key], plain[key], atol=2e-4)


def test_cohorts_share_a_margin_only_if_they_see_the_same_batches(digits, monkeypatch):
    dataset, plan = planned(digits, seeds=2, stride=[1, 2], batch_size=[16, 32], epochs=1)
    trainings, asked = trainings_of(plan.trials), []

    def batches(training):
        return training.split.seed, training.inputs.view.geometry, training.recipe.batch_size

    monkeypatch.setattr(trainer, "WORTH_A_MARGIN", 0)
    monkeypatch.setattr(trainer, "find_margin", lambda job, _: asked.append(job.trainings[0]))
    worker = Trainer(backend.Device("cpu"))
    for training in sorted(trainings, key=batches):
        worker._margin(Job((training,), 1, PLENTY), dataset.images)
    assert len(trainings) > 8
    assert list(map(batches, asked)) == sorted(set(map(batches, trainings)))


@BOTH
@pytest.mark.parametrize("own, level", [("", 0), ("--xla_gpu_autotune_level=2", 2)])
def test_xla_does_not_tune_itself_unless_the_users_flags_say_so(tmp_path, own, level):
    script = (
        "from sweep.training import backend; backend.claim_process(1, False);"
        "backend.compiled(lambda x: x * 2)(backend.keras().ops.ones(2))"
    )
    flags = f"--xla_dump_to={tmp_path} {own}"
    subprocess.run(
        [sys.executable, "-c", script], env=os.environ | {"XLA_FLAGS": flags}, check=True
    )
    used = next(tmp_path.glob("*debug_options")).read_text()
    assert "xla_gpu_enable_triton_gemm: false" in used
    assert f"xla_gpu_autotune_level: {level}" in used


def with_dropout(shape, classes):
    import keras

    layers = [keras.layers.Flatten(), keras.layers.Dropout(0.3), keras.layers.BatchNormalization()]
    return keras.Sequential([keras.Input(shape), *layers, keras.layers.Dense(classes, "softmax")])


@BOTH
@pytest.mark.parametrize("model", ["mlp:5", with_dropout])
def test_a_checkpoint_continues_to_the_same_result(digits, model):
    dataset, plan = planned(digits, model=model)
    trainings = trainings_of(plan.trials)[: 3 if model == "mlp:5" else 1]
    *earlier, ended = events(dataset, Job(tuple(trainings), 3, PLENTY, checkpoint_s=0))
    states = next(event for event in earlier if isinstance(event, Saved)).states
    assert {state.epoch for state in states.values()} == {1}
    resumed = outcomes(dataset, trainings, start=1, states=tuple(states.values()))
    for outcome in ended.outcomes:
        assert_same(resumed[outcome.training], outcome, atol=1e-7)


def test_a_member_that_diverges_leaves_the_others_alone(digits, monkeypatch):
    dataset, plan = planned(digits)
    trainings = trainings_of(plan.trials)
    clean = outcomes(dataset, trainings)
    (raw,) = [t.training for t in plan.trials if t.filter.text == "raw"]
    evaluate = bank.evaluate

    def poisoned(channels, images, *rest):
        evaluate(channels, images, *rest)[channels.index(raw.inputs.channels[0])] = math.nan

    monkeypatch.setattr(bank, "evaluate", poisoned)
    ended = events(dataset, Job(tuple(trainings), 3, PLENTY))[-1]
    assert ended.diverged == [raw.id] and len(ended.outcomes) == 4
    for outcome in ended.outcomes:
        assert_same(outcome, clean[outcome.training])


def test_first_weights_are_glorot_uniform(keras):
    kernel, bias = first_weights(3, (400, 50))
    theirs = np.asarray(keras.initializers.GlorotUniform(0)((400, 50)))
    assert not bias.any()
    assert (kernel.max(), kernel.std()) == pytest.approx((theirs.max(), theirs.std()), rel=0.02)


@pytest.mark.filterwarnings("ignore:y_pred contains classes")
@pytest.mark.parametrize("seed", range(10))
def test_scores_equal_scikit_learn(seed):
    labels, guesses = np.random.default_rng(seed).integers(7, size=(2, 12))
    assert scores(labels, guesses, 8) == pytest.approx(
        {
            "accuracy": metrics.accuracy_score(labels, guesses),
            "balanced_accuracy": metrics.balanced_accuracy_score(labels, guesses),
            "macro_f1": metrics.f1_score(labels, guesses, average="macro"),
        }
    )


@pytest.mark.parametrize("seed", range(10))
def test_auc_equals_scikit_learn_and_its_influences_the_jackknife(seed):
    random, classes = np.random.default_rng(seed), 2 + seed % 3
    labels = random.permutation(np.arange(60) % 5 % classes)
    # Few levels, so that many images tie.
    odds = random.integers(1, 4, (60, classes)) + np.eye(classes)[labels]
    odds /= odds.sum(axis=1, keepdims=True)

    def theirs(rows):
        return metrics.roc_auc_score(np.eye(classes)[labels[rows]], odds[rows])

    area, influence = auc(labels, odds.T)
    assert area == pytest.approx(theirs(slice(None)))
    without = [area - theirs(np.arange(60) != image) for image in range(8)]
    # Leaving an image out changes the area by n / (n - 1) times its influence, n being 12 or more.
    np.testing.assert_allclose(influence[:8], without, rtol=0.1, atol=0.05 * influence.std())
    assert np.isnan(auc(labels * 0, odds.T)[0])

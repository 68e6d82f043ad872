"""Whole sweeps in this process."""

import runpy

import duckdb
import numpy as np
import pandas as pd
import pennylane as qml
import polars
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import filters
import sweep
from faults.trial import check_same_rows, rows
from sweep.report import status
from sweep.storage.folder import Folder
from sweep.strategies import halving
from sweep.training.trainer import Trainer


def trained(jobs):
    count = sum(len(job.trainings) for job in jobs)
    jobs.clear()
    return count


def test_the_default_space_gives_578_rows_that_any_reader_opens(quick):
    frame = sweep.run(**quick)
    assert len(frame) == frame["trial_id"].nunique() == 578
    assert set(frame[frame["kind"] == "control"]["filter"]) == {"raw", "identity"}
    assert frame["test_accuracy"].between(0.3, 1).all()
    assert (frame.groupby("class_id")["test_loss"].nunique() == 1).all()
    files = str(quick["out"] / "results/*")
    assert len(pd.read_parquet(quick["out"] / "results")) == len(polars.read_parquet(files)) == 578
    assert len(duckdb.read_parquet(files).fetchall()) == 578


def test_only_what_is_new_is_trained(quick, jobs, digits):
    first = sweep.run(**quick, filter="CNOT(0,3)")
    assert trained(jobs) == 3
    pd.testing.assert_frame_equal(sweep.run(**quick, filter="cx(0, 3)"), first)
    assert trained(jobs) == 0
    more = sweep.run(**quick, filter=["CNOT(0,3) X(1)", "CNOT(1,2)"]).set_index("filter")
    assert trained(jobs) == 1
    assert (
        more["test_loss"]["CNOT(0,3) X(1)"] == first.set_index("filter")["test_loss"]["CNOT(0,3)"]
    )
    assert len(sweep.run(**quick | {"seeds": 2}, filter="CNOT(0,3)")) == 6
    assert trained(jobs) == 3
    both = [quick["data"], (255 - digits[0], digits[1])]
    assert len(sweep.run(**quick | {"data": both}, filter="CNOT(0,3)")) == 6
    assert trained(jobs) == 3
    assert sweep.rank(quick["out"])["setting_id"].nunique() == 2


@pytest.mark.parametrize("in_spec", [False, True])
def test_an_edited_list_of_filters_is_read_again(quick, tmp_path, monkeypatch, in_spec):
    monkeypatch.setenv("HOME", str(tmp_path))
    (spec := tmp_path / "spec.toml").write_text('space = "~/mine"')
    for text, count in (("X(0)", 3), ("X(0)\nY(0)", 4)):
        (tmp_path / "mine").write_text(text)
        frame = sweep.run(spec, **quick) if in_spec else sweep.run(**quick, space="~/mine")
        assert len(frame) == count


def test_functions_of_one_name_each_get_their_own_line(quick):
    def make(scale):
        def circuit(pixels):
            for wire in range(4):
                qml.RY(scale * pixels[..., wire], wire)

        return circuit

    frame = sweep.run(**quick, filter=[make(scale) for scale in (3, 0, 1)]).set_index("filter_id")
    ranked = sweep.rank(quick["out"]).query("kind == 'quantum'").set_index("filter_id")
    assert ranked["test_accuracy"].to_dict() == frame["test_accuracy"][ranked.index].to_dict()
    assert list(ranked["filter"]) == [f"python:circuit [{key[:6]}]" for key in ranked.index]
    assert ranked["test_accuracy"].nunique() == 3
    page = sweep.write_report(quick["out"]).read_text()
    assert all(name in page for name in ranked["filter"])


def test_more_classes_than_predictions_can_hold_are_refused(quick):
    labels = np.arange(3 * 65_537) // 3
    images = np.random.default_rng(0).integers(256, size=(len(labels), 4, 4), dtype=np.uint8)
    with pytest.raises(sweep.InputError, match="65,537 classes, and the limit is 65,536"):
        sweep.run(**quick | {"data": (images, labels)})


def test_shards_add_up_to_the_whole_even_with_another_count(quick, tmp_path, jobs):
    given = quick | {"gates": "CNOT", "depth": 1, "seeds": 2}
    sweep.run(**given | {"out": tmp_path / "whole"})
    needed = trained(jobs)
    sweep.run(**given, shard="0/3")
    assert sweep.status(quick["out"])["left"].item() > 0
    for shard in ("0/2", "1/2"):
        sweep.run(**given, shard=shard)
    assert trained(jobs) == needed
    check_same_rows(rows(quick["out"]), rows(tmp_path / "whole"))


def test_axes_have_matching_controls(quick):
    axes = {"encoding": "ry,threshold", "kernel": [2, (3, 2)], "train_size": [100, 200]}
    frame = sweep.run(**quick | {"epochs": 1}, filter=["CNOT(0,3)", "random-classical"], **axes)
    groups = frame.groupby("setting_id")["filter"].agg(sorted)
    assert groups.tolist() == [["CNOT(0,3)", "identity", "random-classical", "raw"]] * 8


def test_shots_differ_by_seed_but_rank_as_one_filter(quick):
    frame = sweep.run(**quick | {"seeds": 2}, filter="H(0) CNOT(0,3)", shots=4)
    assert frame["training_id"].nunique() == 6
    assert sweep.rank(quick["out"])["seeds"].tolist() == [2, 2, 2]


def test_pairs_of_classes_are_averaged(quick, digits):
    three = digits[0][digits[1] < 3], digits[1][digits[1] < 3]
    given = quick | {"data": three, "seeds": 2, "validation": 0}
    frame = sweep.run(**given, filter="CNOT(0,3)", classes="pairs", per_class=(20, 10))
    assert set(frame["classes"]) == {"0,1", "0,2", "1,2"} and frame["split_id"].nunique() == 6
    ranked = sweep.rank(quick["out"]).set_index("filter")["test_accuracy"]
    assert ranked.to_dict() == pytest.approx(
        frame.groupby("filter")["test_accuracy"].mean().to_dict()
    )


def test_angles_learn(quick):
    frame = sweep.run(**quick, filter=["CRY[0.5](0,3)", "CNOT(0,3)"], train_angles=True)
    (learned,) = frame["trained_filter"].dropna()
    assert learned.startswith("CRY[") and filters.parse(learned).text != "CRY[0.5](0,3)"


MODEL = """
import keras

def build(shape, classes):
    if shape[-1] == {refused}:
        raise RuntimeError("I need channels")
    layers = [keras.layers.Flatten(), keras.layers.Dense(classes)]
    return keras.Sequential([keras.Input(shape), *layers])
"""


def test_a_failing_model_is_recorded_and_tried_again_and_an_edit_is_new(quick, tmp_path, jobs):
    path = tmp_path / "model.py"
    path.write_text(MODEL.format(refused=1))
    given = quick | {"model": f"{path}:build", "filter": "CZ(0,1)", "epochs": 1}
    assert sorted(sweep.run(**given)["filter"]) == ["CZ(0,1)", "identity"]
    assert trained(jobs) == 2
    described = status.describe(Folder(quick["out"]))
    assert "2 done, 1 failed, 0 left" in described and "RuntimeError: I need channels" in described
    assert "raw" not in set(sweep.rank(quick["out"])["filter"])
    sweep.run(**given)
    assert trained(jobs) == 1
    path.write_text(MODEL.format(refused=0))
    assert len(sweep.run(**given | {"model": runpy.run_path(str(path))["build"]})) == 3
    assert trained(jobs) == 1, "the edit changes the model for one channel only"


def test_divergence_is_a_failure_not_a_result(quick):
    assert sweep.run(**quick | {"learning_rate": 1e38}, filter="X(0)").empty
    assert "not finite" in status.describe(Folder(quick["out"]))


def test_halving_stops_weak_filters_and_resumes_to_the_same_end(quick, tmp_path, jobs, monkeypatch):
    monkeypatch.setattr(halving, "FIRST_RUNG_STEPS", 20)
    given = quick | {"epochs": 12, "gates": "CNOT", "validation": 0.3}
    kept = sweep.run(**given, halving=True)
    assert sum(len(job.trainings) * (job.until - job.start) for job in jobs) < 98 * 12 / 2
    tally = sweep.status(quick["out"]).iloc[0]
    assert (tally["done"], tally["left"]) == (len(kept), 0) and tally["stopped"] > len(kept)
    assert set(sweep.rank(quick["out"], all=True)["filter"]) == set(kept["filter"]) > {"raw"}
    assert not any(quick["out"].glob("checkpoints/*"))

    run, again = Trainer.run, given | {"out": tmp_path / "again"}

    def interrupted(self, job, *data):
        if job.until == 12:
            raise KeyboardInterrupt
        return run(self, job, *data)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Trainer, "run", interrupted)
        sweep.run(**again, halving=True)
    jobs.clear()
    sweep.run(**again, halving=True)
    assert all(job.start for job in jobs)
    check_same_rows(rows(again["out"]), rows(quick["out"]))

    whole = sweep.run(**given | {"out": tmp_path / "whole"}).set_index("trial_id").sort_index()
    check_same_rows(rows(quick["out"]), whole.loc[sorted(kept["trial_id"])])
    assert len(sweep.run(**given)) == len(whole)


def test_tensorboard_reads_the_curves(quick):
    frame = sweep.run(**quick, filter="CNOT(0,3)", tensorboard=True).set_index("filter")
    (run,) = quick["out"].glob("tensorboard/*/CNOT(0,3)*/seed 0")
    points = EventAccumulator(str(run)).Reload().Scalars("val_accuracy")
    np.testing.assert_allclose([p.value for p in points], frame["val_accuracy_curve"]["CNOT(0,3)"])

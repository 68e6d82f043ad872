"""Whole sweeps whose folder is damaged, copied or handed over."""

import os
import shutil

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import sweep
from faults.trial import check_same_rows, rows
from sweep.options import arguments
from sweep.storage.folder import Folder


@pytest.mark.parametrize(
    ("table", "column", "trained_again"),
    [
        ("results", "val_accuracy", True),
        ("results", "trial_id", True),
        ("results", "train_loss_curve", True),
        ("trainings", "weights", True),
        ("splits", "test_labels", False),
        ("splits", None, False),
        ("datasets", None, False),
        ("plans", "trial_ids", False),
    ],
)
def test_damage_is_named_and_made_again(
    quick, command, damage_column, jobs, table, column, trained_again
):
    words, out = ["run", *arguments(quick), "--filter", "CNOT(0,3)"], quick["out"]
    ranked = command(*words)[1]
    before = rows(out)
    (path,) = out.glob(f"{table}/*")
    damage_column(path, column) if column else os.truncate(path, 100)
    jobs.clear()

    code, _, messages = command("verify", out)
    assert code == 2 and f"{path} is damaged" in messages
    code, printed, messages = command(*words)
    assert (code, printed) == (0, ranked) and path.name in messages
    assert bool(jobs) == trained_again
    assert len(list(out.glob(f"damaged/{table}-{path.name}*"))) == 1
    check_same_rows(rows(out), before)
    assert all(len(getattr(Folder(out), name).read()) for name in ("splits", "datasets", "plans"))
    assert "damaged" not in command(*words)[2]


def test_trials_that_lost_their_classifier_are_not_called_done(quick):
    sweep.run(**quick, filter="CNOT(0,3)")
    shutil.rmtree(quick["out"] / "trainings")
    assert sweep.status(quick["out"])[["done", "left"]].to_numpy().tolist() == [[0, 3]]


def test_two_folders_copied_into_one_rank_as_the_two_do(quick, tmp_path, jobs):
    first, second = quick["out"], tmp_path / "second"
    sweeps = [{"filter": "CNOT(0,3)"}, {"filter": "CNOT(1,2)", "seeds": 2}]
    sweep.run(**quick | sweeps[0])
    sweep.run(**quick | sweeps[1] | {"out": second, "noise": "none,bit-flip[0.1]"})
    apart = sweep.rank(first, second)
    shutil.copytree(second, first, dirs_exist_ok=True)
    pd.testing.assert_frame_equal(sweep.rank(first), apart)
    assert sweep.status(first)["done"].tolist() == [7, 6]
    jobs.clear()
    assert [len(sweep.run(**quick | given)) for given in sweeps] == [3, 6]
    assert not jobs


def test_the_newest_run_decides_the_metric(quick):
    for metric in ("accuracy", "macro_f1", "accuracy", "accuracy"):
        sweep.run(**quick, filter="CNOT(0,3)", metric=metric)
        assert set(sweep.rank(quick["out"])["ranked_on"]) == {f"val_{metric}"}
    assert len(Folder(quick["out"]).plans.read()) == 3, "a repeat of the last run adds no record"


def test_an_export_takes_the_scale_of_the_data_that_was_named_last(quick, digits, tmp_path, keras):
    images, labels = digits
    answers = []
    for pixels in (images, images / np.float32(255), images):
        sweep.run(**quick | {"data": (pixels, labels)}, filter="CNOT(0,3)")
        assert sweep.export(quick["out"], out=tmp_path / "m.keras")["scale"] == [0, pixels.max()]
        answers.append(keras.saving.load_model(tmp_path / "m.keras").predict(pixels, verbose=0))
    np.testing.assert_allclose(answers[1], answers[0], atol=1e-5)


@pytest.mark.parametrize("name", ["mlp:x.py:f", "x.py:f"])
def test_a_folder_cannot_name_code_to_run(quick, command, tmp_path, monkeypatch, name):
    sweep.run(**quick, filter="CNOT(0,3)")
    monkeypatch.chdir(tmp_path)
    (tmp_path / name.removesuffix(":f")).write_text("open('RAN', 'w')\ndef f(*_): pass")
    (path,) = quick["out"].glob("results/*")
    table = pq.read_table(path)
    for column in ("model", "filter"):
        altered = table.set_column(table.column_names.index(column), column, pa.array([name] * 3))
        pq.write_table(altered, path)
        for words in (["export", "--out", "m.keras"], ["verify"]):
            assert command(*words, quick["out"])[0] == 2
        assert command("report", quick["out"])[0] == 0
    assert not (tmp_path / "RAN").exists()

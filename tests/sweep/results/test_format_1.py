"""`format-1` was written by release 0.1.0, from the images below. It is never rewritten."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import sweep
from sweep.training.trainer import Trainer

SWEEP = {"filter": ["CNOT(0,3)", "CNOT(0,3) X(1)"], "epochs": 2, "seeds": 2, "workers": 0}


def images():
    """Made without a random generator, whose stream a library might change."""
    pixels = (np.arange(60 * 16) ** 2 % 251).astype(np.uint8)
    return pixels.reshape(60, 4, 4), np.arange(60) % 3


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(Path(__file__).with_name("format-1"), tmp_path / "old")


def test_every_command_reads_it(folder, tmp_path):
    assert sweep.status(folder)[["done", "left"]].to_numpy().tolist() == [[8, 0]]
    assert sweep.rank(folder).set_index("filter")["variants"]["CNOT(0,3)"] == 2
    assert "CNOT(0,3)" in sweep.write_report(folder).read_text()
    assert sweep.export(folder, out=tmp_path / "m.keras")["class_names"] == ["0", "1", "2"]
    assert sweep.verify(folder, rows=1, data=images())["ok"].all()


def test_its_trials_keep_their_ids(folder, monkeypatch):
    monkeypatch.delattr(Trainer, "run")
    # Another metric makes it a sweep that has to be planned anew.
    assert len(sweep.run(data=images(), out=folder, metric="macro_f1", **SWEEP)) == 8
    assert sweep.status(folder)["done"].tolist() == [8]

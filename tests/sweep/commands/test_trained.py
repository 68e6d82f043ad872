"""Exported models and `verify`."""

import json
import os
import subprocess
import sys
import zipfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import filters
import sweep
from sweep import data
from sweep.commands.trained import TrainedRow
from sweep.storage.folder import Folder
from sweep.training import bank

PLAIN, MERGED = "CNOT(0,3) CNOT(1,2)", "CNOT(0,3) CNOT(1,2) X(2) SWAP(0,2) SWAP(2,3) Y(1)"

LOADER = """
import sys
sys.modules["filters"] = sys.modules["sweep"] = None
import keras, numpy as np
images = np.load(sys.argv[1])
for path in sys.argv[2:]:
    np.save(path + ".npy", keras.saving.load_model(path).predict(images, verbose=0))
"""


def held_out(source):
    dataset = data.load(source)
    (split,) = data.splits(dataset, data.Protocol(), [0])
    return dataset.images[split.test], dataset.labels[split.test]


def own_model(shape, classes):
    import keras

    layers = [keras.layers.Conv2D(3, 2), keras.layers.Flatten()]
    return keras.Sequential([keras.Input(shape), *layers, keras.layers.Dense(classes, "softmax")])


def test_every_merged_variant_scores_its_row_on_its_own_channels(quick):
    frame = sweep.run(**quick, gates="CNOT,X,SWAP", depth=3, sample=25, filter=[PLAIN, MERGED])
    assert frame["training_id"].nunique() < len(frame)
    images, labels = held_out(quick["data"])
    for row in frame.itertuples():
        with TrainedRow.of(Folder(quick["out"]), row.trial_id).with_weights() as model:
            kernel, bias = model.get_weights()
        features = filters.simulate(filters.parse(row.filter), images).reshape(len(images), -1)
        assert np.mean((features @ kernel + bias).argmax(axis=1) == labels) == row.test_accuracy


def test_exports_score_their_rows_in_a_new_process_on_both_back_ends(quick, tmp_path, digits):
    # Colour images on a scale of their own, with named classes.
    tints = np.stack([digits[0], digits[0] // 2, 255 - digits[0]], axis=-1)
    source = tints / np.float32(255), np.array(list("abcdefghij"))[digits[1]]
    cases = [
        (MERGED, {"center": True, "color": "channels"}),
        (MERGED, {"model": "mlp:9", "stride": 1, "padding": "same"}),
        (MERGED, {"model": "cnn", "epochs": 1}),
        ("raw", {"kernel": 3}),
        (MERGED, {"model": own_model, "center": True}),
        ("CRY[0.5](0,3)", {"train_angles": True}),
    ]
    recorded = {}
    for number, (text, given) in enumerate(cases):
        out, path = tmp_path / str(number), tmp_path / f"{number}.keras"
        listed = [text] if "model" in given else [PLAIN, text]
        sweep.run(**quick | {"data": source, "out": out} | given, filter=listed)
        recorded[path] = sweep.export(out, text.lower(), out=path)["test_accuracy"]
        assert json.loads(zipfile.ZipFile(path).read("class_names.json")) == list("abcdefghij")
    images, labels = held_out(source)
    np.save(tmp_path / "images.npy", images / np.float32(255))
    for name in ("tensorflow", "jax"):
        command = [sys.executable, "-c", LOADER, tmp_path / "images.npy", *recorded]
        subprocess.run(command, env=os.environ | {"KERAS_BACKEND": name}, check=True)
        for path, accuracy in recorded.items():
            probabilities = np.load(f"{path}.npy")
            np.testing.assert_allclose(probabilities.sum(axis=1), 1, atol=1e-5)
            assert np.mean(probabilities.argmax(axis=1) == labels) == pytest.approx(accuracy), path


def test_export_takes_the_best_circuit_and_says_what_it_cannot_do(quick, tmp_path, keras):
    sweep.run(**quick, gates="CNOT", depth=1)
    ranked = sweep.rank(quick["out"]).query("kind == 'quantum'")
    row = sweep.export(quick["out"], out=tmp_path / "best.keras")
    assert row["filter"] == ranked["filter"].iloc[0]
    images, labels = held_out(quick["data"])
    guesses = keras.saving.load_model(tmp_path / "best.keras").predict(images[..., 0], verbose=0)
    assert np.mean(guesses.argmax(axis=1) == labels) == row["test_accuracy"]
    assert sweep.export(quick["out"], "RAW", out=tmp_path / "raw.keras")["filter"] == "raw"
    with pytest.raises(sweep.InputError, match=r"No finished trial has filter X\(0\)"):
        sweep.export(quick["out"], "X(0)", out=tmp_path / "x.keras")
    with pytest.raises(sweep.InputError, match=r"end the name in \.keras"):
        sweep.export(quick["out"], out=tmp_path / "x.h5")


def test_verify_passes_an_honest_folder_and_fails_an_altered_one(quick, qpf):
    sweep.run(**quick, filter=[PLAIN, MERGED, "CZ(0,1)"], center=True)
    lines = sweep.verify(quick["out"], rows=5)
    assert lines["ok"].all() and {PLAIN, MERGED} < set(lines["filter"])
    (part,) = quick["out"].glob("results/*")
    frame = pq.read_table(part).to_pandas()
    frame.loc[frame["filter"] == "raw", "test_accuracy"] += 0.01
    pq.write_table(pa.Table.from_pandas(frame), part)
    done = qpf("verify", quick["out"], "--rows", 1)
    assert done.returncode == 1 and "MISMATCH in 1 " in done.stdout


def test_verify_catches_a_wrong_closed_form(quick, monkeypatch):
    evaluate = bank.evaluate
    with monkeypatch.context() as patch:
        patch.setattr(bank, "evaluate", lambda c, x, *rest: evaluate(c, x[:, ::-1], *rest))
        sweep.run(**quick, filter=PLAIN)
    assert not sweep.verify(quick["out"], rows=1)["ok"].all()


def test_verify_gives_pennylane_the_images_that_it_has_time_for(quick, monkeypatch):
    sweep.run(**quick, filter="RY[1](0) CNOT(0,3) CNOT(1,2)", noise="depolarizing[0.1]")
    monkeypatch.setattr("sweep.commands.verify._PENNYLANE_S", 0.03)
    lines = sweep.verify(quick["out"], rows=1)
    assert lines["ok"].all() and lines["check"].str.contains("PennyLane's, 11 of 500 images").any()
    simulate = filters.simulate
    monkeypatch.setattr(filters, "simulate", lambda f, images: 0.999 * simulate(f, images))
    assert list(sweep.verify(quick["out"], rows=1).query("not ok")["recomputed"] < 1) == [True]


def test_verify_asks_for_what_the_folder_cannot_hold(quick, digits):
    sweep.run(**quick | {"data": digits, "epochs": 1}, filter="CZ(0,1)", model=own_model)
    with pytest.raises(sweep.InputError, match="came from Python"):
        sweep.verify(quick["out"])
    with pytest.raises(sweep.InputError, match="not the"):
        sweep.verify(quick["out"], data=(255 - digits[0], digits[1]))
    with pytest.raises(sweep.InputError, match="with --model"):
        sweep.verify(quick["out"], data=digits)
    assert sweep.verify(quick["out"], rows=1, data=digits, model=own_model)["ok"].all()

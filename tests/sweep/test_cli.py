import contextlib
import gzip
import json
import os
import signal

import numpy as np
import pytest

import filters
import sweep
from sweep.commands import apply
from sweep.options import arguments, flag_name
from sweep.strategies import enumeration


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--gates", "CNOT,CNTO"], "CNOT"),
        (["--filter", "CNOT(0,4)"], "Use wires 0-3"),
        (["--epoch", "3"], "--epochs"),
        (["--epochs", "many"], "'many' for --epochs"),
        (["--model", "resnet"], "not a model"),
        (["--kernel", "5", "--resize", "4"], "larger than the 4x4 image"),
        (["--depth", "9"], "2,641,807,540,224"),
        (["--memory", "100MB"], "Raise --memory"),
        (["--data", "nowhere.npz"], "nowhere.npz"),
        (["--data", "cut"], "train-images-idx3-ubyte.gz"),
        (["--out", "file/below"], "Cannot write to the output folder"),
        (["nothing.toml"], "Cannot read nothing.toml"),
        (["--gates", "CNOT", "--gates", "CZ"], "--gates is given 2 times"),
        (["--center", "--no-center"], "--center is given 2 times"),
        (["--space", "random:200000", "--seeds", "100"], "20,000,200 trials"),
        (["--space", "random:200000x256"], "rotations in all"),
        (
            ["--shots", ",".join(map(str, range(200))), "--kernel", "2," * 99 + "2"],
            "20,000 settings",
        ),
        (["--batch-size", "9" * 20], "for --batch-size"),
        (["--memory", "0"], "for --memory"),
        (["--model", "mlp:" + "9" * 5000], "not a model"),
        (["--train-angles"], "nothing to learn"),
        (["--train-angles", "--gates", "RY[1]", "--encoding", "amplitude"], "cannot learn"),
        (["--train-angles", "--gates", "RY[1]", "--shots", "5"], "cannot learn"),
        (["--train-angles", "--filter", "mine.py:circuit"], "cannot learn"),
        (["--encoding", "ry,rx", "--filter", "mine.py:circuit"], "encodes the pixels itself"),
        (["--filter", "file.qasm"], "file.qasm"),
    ],
)
def test_bad_input_exits_2_before_training(command, quick, tmp_path, monkeypatch, words, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "file").touch()
    (tmp_path / "file.qasm").touch()
    (tmp_path / "mine.py").write_text("import pennylane\ndef circuit(x): pennylane.RY(x[0], 0)")
    (tmp_path / "cut").mkdir()
    sizes = {
        "images-idx3": b"\0\0\x08\x03\0\0\0\x09\0\0\0\x04\0\0\0\x04",
        "labels-idx1": b"\0\0\x08\x01\0\0\0\x09",
    }
    for name, header in sizes.items():
        (tmp_path / f"cut/train-{name}-ubyte.gz").write_bytes(gzip.compress(header + bytes(9)))
    others = {name: value for name, value in quick.items() if flag_name(name) not in words}
    code, out, messages = command("run", *arguments(others), *words)
    assert (code, out) == (2, "") and cause in messages and "Traceback" not in messages
    assert not any(tmp_path.glob("**/results/*"))


def test_run_status_and_rank(command, quick):
    code, out, messages = command("run", *arguments(quick), "--filter", "CNOT(0,3)")
    assert code == 0 and "500 images of 10x10" in messages
    assert all(word in out for word in ("CNOT(0,3)", "raw", "identity", str(quick["out"])))
    assert "3 done, 0 failed, 0 left" in command("status", quick["out"])[1]
    ranked = json.loads(command("rank", quick["out"], "--format", "json")[1])
    scores = [line["val_accuracy"] for line in ranked]
    assert len(scores) == 3 and scores == sorted(scores, reverse=True)
    assert command("status", quick["out"] / "results")[0] == 2


def test_failed_trials_exit_1(command, quick):
    code, _, messages = command("run", *arguments(quick | {"learning_rate": 1e38}), "--depth", 1)
    assert code == 1 and "26 trials failed" in messages


@pytest.mark.parametrize("replaced", [False, True])
def test_a_signal_stops_the_run_even_if_a_library_swallows_it(
    command, quick, monkeypatch, replaced
):
    make_plan = enumeration.make_plan

    def swallowing(*arguments):
        with contextlib.suppress(BaseException):
            signal.raise_signal(signal.SIGTERM)
        if replaced:
            raise ImportError("an interrupted import")
        return make_plan(*arguments)

    monkeypatch.setattr(enumeration, "make_plan", swallowing)
    code, _, messages = command("run", *arguments(quick))
    assert code == 128 + signal.SIGTERM and "again to resume" in messages


def test_light_commands_import_nothing_heavy(quick, qpf):
    given = {name: value for name, value in quick.items() if name != "workers"} | {"depth": 1}
    sweep.run(**given, workers=0)
    for words in (["run", *arguments(given)], ["rank", quick["out"]], ["--help"]):
        done = qpf(*words, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
        imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
        assert done.returncode == 0 and "typer" in imported
        assert not imported & {"ray", "keras", "tensorflow", "pennylane", "matplotlib"}


def test_explain_prints_the_formulas(command):
    code, out, _ = command("explain", "cx(0,3); cx(1,2)")
    assert code == 0 and "cos(pi x0) cos(pi x3)" in out and "diagonal" in out


def test_apply_writes_what_the_filter_gives(command, digits, tmp_path, monkeypatch):
    monkeypatch.setattr(apply, "_CHUNK_BYTES", 10_000)
    (x, y), source, out = digits, tmp_path / "in.npz", tmp_path / "out.npz"
    np.savez(source, x_train=x[::2], y_train=y[::2] + 5, x_test=x[1::2], y_test=y[1::2] + 5)
    assert command("apply", "CNOT(0,3)", "--data", source, "--stride", 1, "--out", out)[0] == 0
    f, found = filters.parse("CNOT(0,3)", stride=1), np.load(out)
    for part, rows in (("train", slice(0, None, 2)), ("test", slice(1, None, 2))):
        np.testing.assert_array_equal(found[f"x_{part}"], f(x[rows]))
        np.testing.assert_array_equal(found[f"y_{part}"], y[rows] + 5)
    assert command("apply", "X(0)", "--data", source, "--out", source)[0] == 2


def test_apply_splits_data_that_has_no_test_images(command, digits_file, tmp_path):
    assert command("apply", "X(0)", "--data", digits_file, "--out", tmp_path / "f.npz")[0] == 0
    assert [len(array) for array in np.load(tmp_path / "f.npz").values()] == [400, 400, 100, 100]

"""Commands replace only their own earlier outputs, and a stopped one leaves nothing behind."""

import shutil
import signal
import sys

import numpy as np
import pytest

import sweep
from faults.processes import QPF, Session, wait_for


@pytest.mark.parametrize("verb", ["apply", "report", "export"])
def test_only_an_earlier_output_of_the_same_kind_is_replaced(quick, command, tmp_path, verb):
    folder, images = quick["out"], shutil.copy(quick["data"], tmp_path / "images.npz")
    sweep.run(**quick, filter="X(0)")
    words = [verb, *(["X(0)", "--data", images] if verb == "apply" else [folder]), "--out"]
    (tmp_path / "own.keras").write_bytes(images.read_bytes())
    before = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    for path in [images, tmp_path / "own.keras", folder / "format.json", *folder.glob("*/part-*")]:
        code, _, messages = command(*words, path)
        assert code == 2 and str(path) in messages
    assert command(*words, folder / "results/new.keras")[0] == 2
    assert before == {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    for _ in range(2):
        assert command(*words, tmp_path / "new.keras")[0] == 0


def test_an_output_is_not_replaced_while_it_is_the_input(command, digits_file, tmp_path):
    out = tmp_path / "f.npz"
    assert command("apply", "raw", "--kernel", 1, "--data", digits_file, "--out", out)[0] == 0
    code, _, messages = command("apply", "X(0)", "--data", out, "--out", out)
    assert code == 2 and "is the data itself" in messages


def test_figures_replace_only_figures(quick, tmp_path):
    sweep.run(**quick, filter="X(0)")
    for _ in range(2):
        sweep.write_report(quick["out"], figures=tmp_path)
    (tmp_path / "gains.png").write_text("mine")
    with pytest.raises(sweep.InputError, match=r"gains\.png exists"):
        sweep.write_report(quick["out"], figures=tmp_path)
    assert (tmp_path / "gains.png").read_text() == "mine"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_stopped_apply_leaves_nothing(tmp_path, number):
    noise = np.random.default_rng(0).integers(256, size=(2000, 28, 28), dtype=np.uint8)
    np.savez(tmp_path / "in.npz", x=noise, y=np.arange(2000) % 2)
    words = ["apply", "H(0)", "--shots", 10**6, "--stride", 1, "--data", "in.npz", "--out", "o.npz"]
    with Session([*QPF, *words], cwd=tmp_path) as session:
        wait_for(lambda: list(tmp_path.glob(".tmp*")), "the temporary file")
        session.process.send_signal(number)
        assert (session.finish(), session.output()) == (128 + number, "")
    assert [path.name for path in tmp_path.iterdir()] == ["in.npz"]


@pytest.mark.parametrize("module", ["typer", "numpy", "pyarrow"])
def test_ctrl_c_while_the_command_loads_prints_no_traceback(tmp_path, module):
    script = (
        "import signal, sys\n"
        f"wanted = lambda event, about: event == 'import' and about[0] == {module!r}\n"
        "sys.addaudithook(lambda *heard: wanted(*heard) and signal.raise_signal(signal.SIGINT))\n"
        "from sweep.cli import main\n"
        "main()"
    )
    with Session([sys.executable, "-c", script, "run"], cwd=tmp_path) as session:
        assert (session.finish(), session.output()) == (130, "")
    assert not any(tmp_path.iterdir())

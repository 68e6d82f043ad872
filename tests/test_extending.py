"""A copy of the source gets a training option, a control and a descriptor, with one line each."""

import os
import shutil
from pathlib import Path

import pandas as pd

import sweep
from sweep.options import arguments

ROOT = Path(__file__).parents[1]

ADDITIONS = {
    "sweep/spec/declarations.py": (
        '    """Training"""\n',
        '    warm_up: Annotated[int, Option(COUNT, "Epochs at a lower rate.", 1, axis=True)]\n',
    ),
    "filters/controls.py": (
        "CONTROLS = {\n",
        '    "squares": Control(lambda view: patch_map(lambda x, ops: x * x, ["x^2"] * 4)),\n',
    ),
    "filters/descriptors.py": (
        "DESCRIPTORS = {\n",
        '    "wire_sum": Descriptor("sum of wires", int, '
        "lambda f, _: sum(sum(gate.wires) for gate in f.gates)),\n",
    ),
}


def test_each_addition_reaches_flags_columns_and_report_and_keeps_the_ids(quick, tmp_path, qpf):
    for package in ("filters", "sweep"):
        shutil.copytree(ROOT / package, tmp_path / "source" / package)
    for name, (after, line) in ADDITIONS.items():
        text = (tmp_path / "source" / name).read_text()
        assert text.count(after) == 1, name
        (tmp_path / "source" / name).write_text(text.replace(after, after + line))

    def extended(*words):
        done = qpf(
            *words, env=os.environ | {"PYTHONPATH": str(tmp_path / "source"), "COLUMNS": "200"}
        )
        assert done.returncode == 0, done.stderr
        return done.stdout + done.stderr

    flags = extended("run", "--help")
    assert "--warm-up" in flags and "Epochs at a lower rate." in flags and "squares" in flags

    given, out = quick | {"gates": "CNOT", "depth": 1}, quick["out"]
    earlier = sweep.run(**given)
    said = extended("run", *arguments(given), "--warm-up", "1,2", "--filter", "squares")
    assert "Trials, with controls and seeds: 30. To run: 16," in said
    assert "warm-up 2" in said

    stored = pd.concat(map(pd.read_parquet, out.glob("results/*"))).set_index("trial_id")
    assert stored.index.is_unique and stored.loc[earlier["trial_id"], "warm_up"].isna().all()
    new = stored.query("warm_up == 2").set_index("filter")
    assert (len(new), new["wire_sum"]["CNOT(2,3)"], new["kind"]["squares"]) == (15, 5, "control")

    extended("report", out)
    page = (out / "report.html").read_text()
    assert "<dt>warm up</dt><dd>2</dd>" in page and "Over squares" in page
    assert "Sum of wires" in page
    assert "agree" in extended("verify", out, "--rows", 2)

"""The engine as a strategy uses it: trials in rounds, with no options that list them."""

import pytest

import filters
import sweep
from faults.trial import check_same_rows, rows
from sweep.commands.preparing import prepare
from sweep.execution.engine import Engine
from sweep.execution.launch import Launcher
from sweep.execution.progress import Progress
from sweep.options import Options
from sweep.planning.trials import make_trials
from sweep.storage.folder import Folder

TEXTS = ["CNOT(0,3)", "CNOT(1,2)", "CNOT(0,3) X(1)"]


def test_trials_come_in_rounds_and_nothing_is_trained_twice(quick, tmp_path, jobs):
    expected = sweep.run(**quick | {"out": tmp_path / "whole"}, filter=TEXTS).set_index("trial_id")
    jobs.clear()
    options = Options.of(**quick)
    datasets, (setting,), out = prepare(options)
    first, second, variant = (make_trials(setting, [filters.parse(text)]) for text in TEXTS)
    with Launcher(options, datasets) as launcher, Progress(quiet=True) as progress:
        engine = Engine(Folder.create(out), launcher, progress, checkpoint_every=30)
        for _ in range(2):
            early = engine.run(first + second, until=2, columns=["val_accuracy"]).to_pylist()
            assert len(early) == 2
            for row in early:
                curve = expected["val_accuracy_curve"][row["trial_id"]]
                assert row["val_accuracy"] == pytest.approx(curve[1])
        assert engine.run(first, columns=["filter"])["filter"].to_pylist() == TEXTS[:1]
        assert len(engine.run(first + second + variant)) == 3
    assert [(len(job.trainings), job.start, job.until) for job in jobs] == [
        (2, 0, 2),
        (1, 2, 3),
        (1, 2, 3),
    ]
    check_same_rows(rows(out), expected.query("kind == 'quantum'").sort_index())
    assert not any(out.glob("checkpoints/*"))

"""Retries, with a trainer that fails on cue."""

import pytest

import sweep
from faults.trial import check_same_rows, rows
from sweep.execution import allocation, scheduler
from sweep.options import Options
from sweep.report import status
from sweep.spec.jobs import Failed
from sweep.storage.folder import Folder
from sweep.training.trainer import Trainer

SPACE = {"gates": "CNOT", "depth": 1}


def test_a_cohort_that_runs_out_of_memory_is_split(quick, tmp_path, monkeypatch):
    sweep.run(**quick | SPACE | {"out": tmp_path / "plenty"})
    run = Trainer.run

    def cramped(self, job, *data):
        if len(job.trainings) > 4:
            raise RuntimeError("RESOURCE_EXHAUSTED: Out of memory")
        return run(self, job, *data)

    monkeypatch.setattr(Trainer, "run", cramped)
    sweep.run(**quick | SPACE)
    check_same_rows(rows(quick["out"]), rows(tmp_path / "plenty"))


def test_a_training_that_kills_its_worker_is_isolated(quick, monkeypatch):
    attempt, alone = Trainer.attempt, []

    def crashing(trainer, job, *data):
        if not any(c.formula == "x0" for t in job.trainings for c in t.inputs.channels):
            return attempt(trainer, job, *data)
        alone.append(len(job.trainings) == 1)
        return (event for event in [Failed("The worker died.", worker_lost=True)])

    with monkeypatch.context() as patch:
        patch.setattr(Trainer, "attempt", crashing)
        frame = sweep.run(**quick | SPACE)
    assert len(frame) == 13 and "raw" not in set(frame["filter"])
    assert sum(alone) == scheduler.MOST_ATTEMPTS
    assert "1 failed (raw)" in status.describe(Folder(quick["out"]))
    assert len(sweep.run(**quick | SPACE)) == 14
    assert "14 done, 0 failed" in status.describe(Folder(quick["out"]))


def test_the_allocation_follows_slurm(monkeypatch):
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "1")
    monkeypatch.setenv("SLURM_MEM_PER_CPU", "500")
    assert (allocation.cores(), allocation.memory()) == (1, 500 << 20)


@pytest.mark.parametrize(("memory", "workers"), [("2GB", 1), ("4GB", 3), ("64GB", 8)])
def test_memory_limits_the_workers(memory, workers):
    assert allocation.local_share(Options.of(workers=8, memory=memory), [], 100)[0] == workers

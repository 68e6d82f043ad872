"""The only writer of a run: turns outcomes into rows, and stores them every few seconds."""

import time
import uuid
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import pyarrow as pa

from sweep.planning.trials import Plan, Trial
from sweep.spec.jobs import Outcome
from sweep.storage import schema
from sweep.storage.checkpoints import Checkpoints
from sweep.storage.folder import Folder
from sweep.storage.parts import Parts
from sweep.storage.rows import Describer, split_row
from sweep.strategies.rungs import rung_id

_MOST_WAITING_ROWS = 50_000


class Collector:
    def __init__(self, folder: Folder, plan: Plan, interval: float) -> None:
        self.interval = interval
        """Seconds between a cohort's checkpoints. Rows are stored more often."""
        self.checkpoints = Checkpoints(folder.path)
        self.checkpoints.drop(folder.trainings.keys() - plan.trainings.keys())
        self.failed: dict[str, str] = {}
        """The cause, by training."""
        self._folder, self._plan = folder, plan
        self._describer = Describer()
        self._waiting: dict[Parts, dict[str, dict[str, Any]]] = defaultdict(dict)
        self._settled: list[str] = []
        self._flushed = time.monotonic()

    def reuse(self) -> set[str]:
        """Write rows for new variants of filters that are trained already. Returns those ids."""
        stored = list(self._folder.trainings.keys() & self._plan.trainings.keys())
        known = self._folder.results.read(["training_id", "trial_id"], training_id=stored)
        trials = known.group_by("training_id").aggregate([("trial_id", "min")])["trial_id_min"]
        columns = ["training_id", *schema.OUTCOME.names]
        for batch in self._folder.results.read(columns, trial_id=trials).to_batches(1000):
            for row in batch.to_pylist():
                self._add_rows(row["training_id"], row)
                self.flush_if_due()
        self.flush()
        return set(known["training_id"].unique().to_pylist())

    def add(self, outcomes: Iterable[Outcome], epoch: int) -> None:
        for outcome in outcomes:
            if outcome.stored:
                self._queue(self._folder.trainings, outcome.stored)
                self._add_rows(outcome.training_id, outcome.columns)
                self._settled.append(outcome.training_id)
            else:
                rung = {"rung_id": rung_id(outcome.training_id, epoch), **outcome.columns}
                self._queue(self._folder.rungs, rung)

    def fail(self, trainings: Iterable[str], cause: str) -> None:
        for training in trainings:
            self.failed[training] = cause
            self._settled.append(training)
            for trial in self._plan.missing[training]:
                row = {"failure_id": uuid.uuid4().hex, **_named(trial), "cause": cause}
                self._queue(self._folder.failures, row)

    def stop(self, trial: Trial, epoch: int, score: float) -> None:
        self._queue(self._folder.stopped, {**_named(trial), "epochs": epoch, "val_score": score})

    def flush_if_due(self) -> None:
        crowded = len(self._waiting[self._folder.results]) > _MOST_WAITING_ROWS
        if crowded or time.monotonic() - self._flushed > min(self.interval / 3, 10):
            self.flush()

    def flush(self) -> None:
        """Safe to interrupt and repeat: tables ignore keys that they already have."""
        folder = self._folder
        # A row comes after what it refers to, and a checkpoint goes only once its row is stored.
        order = (folder.splits, folder.trainings, folder.results)
        for table in (*order, folder.rungs, folder.stopped, folder.failures):
            if rows := self._waiting[table]:
                table.append(pa.Table.from_pylist(list(rows.values()), table.schema))
                rows.clear()
                self._flushed = time.monotonic()
        self.checkpoints.drop(self._settled)
        self._settled.clear()

    def _add_rows(self, training: str, outcome: dict[str, Any]) -> None:
        for trial in self._plan.missing[training]:
            row = {**self._describer.row(trial), **outcome, "training_id": training}
            self._queue(self._folder.results, row)
            if trial.split.id not in self._waiting[self._folder.splits]:
                self._queue(self._folder.splits, split_row(trial.setting.dataset, trial.split))

    def _queue(self, table: Parts, row: dict[str, Any]) -> None:
        self._waiting[table][row[table.schema.names[0]]] = row


def _named(trial: Trial) -> dict[str, Any]:
    return {
        "trial_id": trial.id,
        "setting_id": trial.setting.id,
        "filter": trial.filter.text,
        "seed": trial.split.seed,
    }

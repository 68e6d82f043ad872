"""The engine: it brings given trials to a given epoch, and returns their rows.

It knows nothing of how the trials were chosen, and can be called any number of times. Whatever is
stored already is not trained again.
"""

import math
from collections.abc import Iterable, Mapping, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from sweep.execution.collector import Collector
from sweep.execution.launch import Launcher
from sweep.execution.progress import Progress
from sweep.execution.scheduler import Scheduler
from sweep.planning import cohorts
from sweep.planning.trials import trainings_of
from sweep.spec.trials import Training, Trial
from sweep.storage import rows
from sweep.storage.checkpoints import Checkpoints
from sweep.storage.folder import Folder


def discard_finished(checkpoints: Checkpoints, folder: Folder) -> None:
    """Delete the checkpoints of stored classifiers, which a run that was killed can leave."""
    if checkpoints.epochs(math.inf):
        checkpoints.drop(folder.finished("training_id").unique().to_pylist())


class Engine:
    def __init__(
        self, folder: Folder, launcher: Launcher, progress: Progress, checkpoint_every: float
    ) -> None:
        self._folder, self._launcher, self._progress = folder, launcher, progress
        self._collector = Collector(folder, checkpoint_every)
        self.finished, self.failed = self._collector.finished, self._collector.failed
        """The ids of the trials that have their row, and the causes of those that failed here."""
        self.finished.update(folder.finished().to_pylist())
        discard_finished(self._collector.checkpoints, folder)

    def prepare(self, trials: Iterable[Trial]) -> list[Trial]:
        """Give rows to the trials that need no training, and return the others.

        A caller that will run trials in several rounds names them all here first, so that the
        workers and the progress bar are sized for them.
        """
        left = [t for t in trials if t.id not in self.finished and t.id not in self.failed]
        self._collector.expect(left)
        left = [trial for trial in left if trial.id not in self.finished]
        if trainings := trainings_of(left):
            self._progress.expect(trainings)
            self._launcher.start(len(trainings), cohorts.least_bytes(trainings))
        return left

    def run(
        self, trials: Sequence[Trial], until: int | None = None, columns: Sequence[str] = ()
    ) -> pa.Table:
        """Train up to the epoch `until`, or to the end. Returns `trial_id` and `columns`.

        With `until` there are only validation scores. A trial that fails has no row, nor has
        one that finished earlier without stopping at `until`.
        """
        if until is None:
            self._train(trainings_of(self.prepare(trials)), None)
            wanted = [trial.id for trial in trials]
            return self._folder.results.read(["trial_id", *columns], trial_id=wanted)
        rungs = self._folder.rungs
        reached = rungs.keys()
        behind = [t for t in trials if rows.rung_id(t.training.id, until) not in reached]
        self._train(trainings_of(self.prepare(behind)), until)
        # A killed run can also leave the checkpoints of trainings whose last epoch is this one.
        self.discard_checkpoints(t.training.id for t in trials if t.training.recipe.epochs == until)
        asked = pa.array([rows.rung_id(trial.training.id, until) for trial in trials], pa.string())
        stored = rungs.read(["rung_id", *columns], rung_id=asked)
        places = pc.index_in(asked, stored["rung_id"])
        ids = pa.array([trial.id for trial in trials], pa.string())
        return stored.take(places).set_column(0, "trial_id", ids).filter(places.is_valid())

    def stop(self, trials: Sequence[Trial], epoch: int, scores: Mapping[str, float]) -> None:
        """Record that unfinished trials will not go on, with their validation `scores` by id."""
        self._folder.stopped.append(
            [rows.naming_columns(t) | {"epochs": epoch, "val_score": scores[t.id]} for t in trials]
        )
        self._skip(trials)

    def abandon(self, trials: Sequence[Trial]) -> None:
        """Forget trials that will not go on, and that need no record."""
        self._skip(trials)
        self.discard_checkpoints(trial.training.id for trial in trials)

    def _skip(self, trials: Sequence[Trial]) -> None:
        for training in trainings_of(trials):
            self._progress.skip(training.id, training.recipe.epochs)

    def discard_checkpoints(self, trainings: Iterable[str]) -> None:
        self._collector.checkpoints.drop(trainings)

    def _train(self, trainings: list[Training], until: int | None) -> None:
        if trainings:
            try:
                scheduler = Scheduler(self._launcher.pool(), self._collector, self._progress)
                scheduler.train(trainings, until)
            finally:
                self._collector.flush()

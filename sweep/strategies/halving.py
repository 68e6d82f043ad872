"""Runs the rungs of successive halving. Every decision can be made again from stored scores."""

import logging
from collections import defaultdict

from sweep.execution.collector import Collector
from sweep.execution.progress import Progress
from sweep.execution.scheduler import Scheduler
from sweep.planning.settings import Setting
from sweep.planning.trials import Plan, Trial
from sweep.spec.jobs import Training
from sweep.storage.parts import Parts
from sweep.strategies import rungs as halving

log = logging.getLogger(__name__)


class Race:
    def __init__(self, plan: Plan, collector: Collector, rungs: Parts, metric: str) -> None:
        self._plan, self._collector, self._rungs = plan, collector, rungs
        self._column = f"val_{metric}"

    def run(
        self,
        settings: list[Setting],
        trainings: dict[str, Training],
        scheduler: Scheduler,
        progress: Progress,
    ) -> dict[str, Training]:
        """Returns the trainings that are to be finished."""
        trials: dict[str, dict[str, list[Trial]]] = defaultdict(lambda: defaultdict(list))
        for key in trainings:
            for trial in self._plan.missing[key]:
                trials[trial.setting.id][key].append(trial)
        winners: set[str] = set()
        for setting in settings:
            if not halving.rungs(setting):
                log.warning(
                    "%s: training is too short to judge filters early, so --halving stops none.",
                    setting.title,
                )
            alive = dict(trials[setting.id])
            field = self._plan.fields[setting.id]
            for epoch in halving.rungs(setting):
                scores = self._scores(epoch)
                scheduler.train([trainings[key] for key in alive if key not in scores], epoch)
                scores = self._scores(epoch)
                alive = {k: v for k, v in alive.items() if k not in self._collector.failed}
                field = self._narrowed(setting, field, scores)
                for key in [key for key, own in alive.items() if own[0].class_id not in field]:
                    progress.skip(key, setting.recipe.epochs)
                    for trial in alive.pop(key):
                        self._collector.stop(trial, epoch, scores[key])
            winners |= alive.keys()
        self._collector.flush()
        self._collector.checkpoints.drop(trainings.keys() - winners)
        return {key: training for key, training in trainings.items() if key in winners}

    def _narrowed(
        self, setting: Setting, field: dict[str, list[str]], scores: dict[str, float]
    ) -> dict[str, list[str]]:
        """Finished filters still compete, so that a resumed race ends as a whole one would."""
        scored = {
            class_id: found
            for class_id, keys in field.items()
            if (found := [scores[key] for key in keys if key in scores])
        }
        safe = {class_id for class_id in field if (setting.id, class_id) in self._plan.safe}
        going_on = halving.survivors(scored, safe)
        return {class_id: keys for class_id, keys in field.items() if class_id in going_on}

    def _scores(self, epoch: int) -> dict[str, float]:
        table = self._rungs.read(["rung_id", self._column])
        suffix = halving.rung_id("", epoch)
        pairs = zip(table["rung_id"].to_pylist(), table[self._column].to_pylist(), strict=True)
        return {key.removesuffix(suffix): score for key, score in pairs if key.endswith(suffix)}

"""Successive halving: compare the filters after a few epochs, and let only the best go on.

Every decision follows from stored scores, so a resumed run makes the same ones.
"""

import logging
import math
from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from sweep.execution.engine import Engine
from sweep.spec.trials import Setting, Trial

log = logging.getLogger(__name__)

FIRST_RUNG_STEPS = 1500
"""Before this many optimiser steps, the order of filters says little about their final one."""
GROWTH = 3
KEPT_SHARE = 1 / 4
FEWEST_KEPT = 10


def survivors(engine: Engine, trials: Sequence[Trial], metric: str) -> list[Trial]:
    """Train each setting's trials from rung to rung, and return those that are to be finished."""
    by_setting: dict[Setting, list[Trial]] = defaultdict(list)
    for trial in trials:
        by_setting[trial.setting].append(trial)
    kept = []
    for setting, alive in by_setting.items():
        if not rungs(setting):
            log.warning(
                "%s: training is too short to judge filters early, so halving stops none.",
                setting.title,
            )
        # Controls always go on, and so does a filter that has finished with some seed.
        safe = {t.class_id for t in alive if t.filter.kind == "control" or t.id in engine.finished}
        for epoch in rungs(setting):
            table = engine.run(alive, epoch, [f"val_{metric}"]).to_pydict()
            scores = dict(zip(table["trial_id"], table[f"val_{metric}"], strict=True))
            going_on = safe | _best_classes(alive, scores)
            weak = [t for t in alive if t.class_id not in going_on and t.id not in engine.failed]
            engine.stop(weak, epoch, scores)
            alive = [trial for trial in alive if trial.class_id in going_on]
        kept += alive
    engine.discard_checkpoints({t.training.id for t in trials} - {t.training.id for t in kept})
    return kept


def rungs(setting: Setting) -> list[int]:
    """Return the epochs after which a setting's filters are compared. Short trainings have none."""
    images = min(len(split.train) for split in setting.splits)
    epoch = math.ceil(FIRST_RUNG_STEPS / math.ceil(images / setting.recipe.batch_size))
    found = []
    while epoch <= setting.recipe.epochs / 2:
        found.append(epoch)
        epoch *= GROWTH
    return found


def _best_classes(trials: Sequence[Trial], scores: Mapping[str, float]) -> set[str]:
    """Return the best quarter of the classes by mean score. `scores` are by trial."""
    by_class: dict[str, dict[str, float]] = defaultdict(dict)
    for trial in trials:
        if trial.id in scores:
            by_class[trial.class_id][trial.training.id] = scores[trial.id]
    order = sorted(by_class, key=lambda key: (-np.mean([*by_class[key].values()]), key))
    return set(order[: max(FEWEST_KEPT, math.ceil(len(order) * KEPT_SHARE))])

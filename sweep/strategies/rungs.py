"""Successive halving: when to compare the filters, and which go on."""

import math
from collections.abc import Mapping

import numpy as np

from sweep.planning.settings import Setting

FIRST_RUNG_STEPS = 1500
"""Before this many optimiser steps, the order of filters says little about their final one."""
GROWTH = 3
KEPT_SHARE = 1 / 4
FEWEST_KEPT = 10


def rungs(setting: Setting) -> list[int]:
    """The epochs after which a setting's filters are compared. Short trainings have none."""
    images = min(len(split.train) for split in setting.splits)
    epoch = math.ceil(FIRST_RUNG_STEPS / math.ceil(images / setting.recipe.batch_size))
    found = []
    while epoch <= setting.recipe.epochs / 2:
        found.append(epoch)
        epoch *= GROWTH
    return found


def rung_id(training_id: str, epoch: int) -> str:
    return f"{training_id}@{epoch}"


def survivors(field: Mapping[str, list[float]], safe: set[str]) -> set[str]:
    """The classes that go on: the best quarter by mean score, and those that are `safe`."""
    order = sorted(field, key=lambda key: (-np.mean(field[key]), key))
    return {*order[: max(FEWEST_KEPT, math.ceil(len(order) * KEPT_SHARE))], *safe}

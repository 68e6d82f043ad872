"""The numbers behind the heat map and the two kinds of learning curve."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from sweep.analysis.standings import Standing
from sweep.analysis.stored import read
from sweep.storage import schema
from sweep.storage.folder import Folder

_FEWEST_OPERATIONS, _MOST_OPERATIONS = 3, 64
_LEAST_FILLED = 0.75
_TWO_GATES = r"^(\S+\)) (\S+\))$"
_TRAIN_SIZE = re.compile(r"train-size [^\s,]+")


def operation_grid(standing: Standing) -> pd.DataFrame | None:
    """Scores by first operation (rows) and second, if the sweep covers most such pairs."""
    variants = standing.setting.variants
    pairs = variants["filter"].str.extract(_TWO_GATES)
    pairs = pairs.assign(score=variants["line"].map(standing.lines[standing.score])).dropna()
    operations = sorted({*pairs[0], *pairs[1]})
    if (
        not _FEWEST_OPERATIONS <= len(operations) <= _MOST_OPERATIONS
        or len(pairs) < _LEAST_FILLED * len(operations) ** 2
    ):
        return None
    grid = pairs.set_index([0, 1])["score"].unstack()
    return grid.reindex(index=operations, columns=operations)


def epoch_curves(
    folders: Sequence[Folder], standing: Standing, top: int
) -> dict[str, pd.DataFrame]:
    """For each stored curve, the leaders' and controls' means: epochs (rows) by filter."""
    names = standing.shown(top)["filter"]
    trainings = standing.setting.trainings
    trainings = trainings[trainings["line"].isin(names.index)]
    columns = ["trial_id", *schema.CURVES]
    rows = read(folders, "results", columns, trial_id=trainings["trial_id"].tolist()).to_pandas()
    rows = rows.drop_duplicates("trial_id").merge(trainings[["trial_id", "line"]], on="trial_id")
    curves = {}
    for column in schema.CURVES:
        stored = rows.dropna(subset=column)
        means = pd.DataFrame(stored[column].tolist(), stored["line"]).groupby("line").mean()
        if means.shape[1] > 1:
            frame = means.reindex(names.index).T.set_axis(names.tolist(), axis=1)
            curves[column] = frame.set_axis(np.arange(1, len(frame) + 1))
    return curves


def size_curves(ranked: Sequence[Standing], top: int) -> list[tuple[Standing, pd.DataFrame]]:
    """Test scores by training size (rows), for settings that differ in nothing else.

    Each comes with its largest setting, which chooses the leaders.
    """
    groups: dict[tuple[object, ...], list[Standing]] = {}
    for standing in sorted(ranked, key=lambda one: one.setting.shared["train_size"]):
        shared = standing.setting.shared
        others = shared | {"protocol": _TRAIN_SIZE.sub("", shared["protocol"] or "").strip(", ")}
        key = tuple(others[name] for name in ("data_id", *schema.SETTINGS.names))
        groups.setdefault(key, []).append(standing)
    curves = []
    for group in groups.values():
        names = group[-1].shown(top)["filter"]
        scores = {
            one.setting.shared["train_size"]: one.lines[f"test_{one.metric}"].reindex(names.index)
            for one in group
        }
        if len(scores) > 1:
            curves.append((group[-1], pd.DataFrame(scores).set_axis(names.tolist()).T))
    return curves

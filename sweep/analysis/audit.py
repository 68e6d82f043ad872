"""Compares every row's scores with the predictions that were stored for it."""

from typing import NamedTuple

import numpy as np

from sweep.spec.metrics import scores
from sweep.storage.folder import Folder
from sweep.storage.schema import METRICS

_PARTS = ("val", "test")
_TRAININGS_AT_ONCE = 5000


class Line(NamedTuple):
    filter: str
    seed: int
    check: str
    recorded: float
    recomputed: float
    tolerance: float


def mismatches(folder: Folder) -> list[Line]:
    splits = folder.splits.read().to_pandas().set_index("split_id").to_dict("index")
    columns = [f"{part}_{metric}" for part in _PARTS for metric in METRICS]
    evidence: dict[str, dict[str, float]] = {}
    wanted = ["training_id", "split_id", *(f"{part}_predictions" for part in _PARTS)]
    keys = folder.trainings.read(["training_id"])["training_id"]
    for start in range(0, len(keys), _TRAININGS_AT_ONCE):
        stored = folder.trainings.read(wanted, training_id=keys[start : start + _TRAININGS_AT_ONCE])
        for training in stored.to_pylist():
            split = splits.get(training["split_id"])
            found = evidence[training["training_id"]] = {}
            for part in _PARTS if split else ():
                if packed := training[f"{part}_predictions"]:
                    guesses = np.frombuffer(packed, "<u2")
                    measured = scores(split[f"{part}_labels"], guesses, len(split["classes"]))
                    found |= {f"{part}_{metric}": value for metric, value in measured.items()}
    lines = []
    for batch in folder.results.read(["training_id", "filter", "seed", *columns]).to_batches(1000):
        for row in batch.to_pylist():
            for column in columns:
                recorded = np.nan if row[column] is None else row[column]
                found_score = evidence.get(row["training_id"], {}).get(column, np.nan)
                if not (
                    abs(recorded - found_score) < 1e-9 or np.isnan([recorded, found_score]).all()
                ):
                    check = f"{column}, stored predictions"
                    lines.append(Line(row["filter"], row["seed"], check, recorded, found_score, 0))
    return lines

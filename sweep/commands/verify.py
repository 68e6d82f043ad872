"""`qpf verify`: check stored rows against their evidence, and recompute some the standard way."""

import contextlib
import itertools
import json
import logging
import math
import os
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

import filters
from filters.errors import InputError
from sweep import data
from sweep.analysis import audit
from sweep.commands.trained import Stored, takes_pixels
from sweep.options import DATA, FROM_PYTHON, Options, flags
from sweep.planning.settings import load_data, protocols
from sweep.storage.folder import Folder
from sweep.training import backend
from sweep.training.start import image_order

log = logging.getLogger(__name__)

_COLUMNS = ["trial_id", "training_id", "filter", "filter_id"]
_DATA_OPTIONS = [name for name, flag in flags().items() if flag.group == DATA]
_ROUNDING_IMAGES = 2


def verify(
    folder: str | os.PathLike[str], *, rows: int = 3, data: Any = None, model: Any = None
) -> pd.DataFrame:
    """One line for each comparison, with `recorded`, `recomputed`, `tolerance` and `ok`.

    Every row's scores are compared with its stored predictions; only mismatches are listed. Then
    `rows` rows are filtered by PennyLane's simulator and trained by Keras's `fit`. `data` is where
    the images are now, and `model` the user's own function, if the sweep had one.
    """
    opened = Folder(folder)
    if damaged := opened.damaged():
        raise InputError(f"{damaged[0]} is damaged. Run its sweep again, and then verify it.")
    lines = audit.mismatches(opened)
    loaded: dict[str, Any] = {}
    for trial in _sample(opened, rows):
        stored = Stored.of(opened, trial, model)
        log.info("Recomputing %s, seed %d ...", stored.row["filter"], stored.row["seed"])
        lines += _recomputed(stored, *_images(opened, stored.row, data, loaded))
    frame = pd.DataFrame(lines, columns=audit.Line._fields)
    frame["ok"] = (frame["recorded"] - frame["recomputed"]).abs() <= frame["tolerance"] + 1e-12
    return frame


def _sample(folder: Folder, count: int) -> list[str]:
    """The leader, then in turn merged variants and any rows, drawn with a fixed seed."""
    rows = folder.results.read([*_COLUMNS, "val_accuracy", "test_accuracy"]).to_pandas()
    names = rows.drop_duplicates("filter_id")[["filter", "filter_id"]].to_dict("records")
    rows = rows[~rows["filter_id"].isin([n["filter_id"] for n in names if takes_pixels(n)])]
    if rows.empty:
        raise InputError(f"{folder.path} has no finished trial yet.")
    rows = rows.sort_values(["val_accuracy", "test_accuracy", "trial_id"], ascending=False)
    merged = rows[rows.duplicated("training_id")].sample(frac=1, random_state=0).head(count)
    others = rows.sample(frac=1, random_state=1).head(count)
    turns = itertools.chain(*itertools.zip_longest(merged["trial_id"], others["trial_id"]))
    return list(dict.fromkeys([rows["trial_id"].iloc[0], *filter(None, turns)]))[:count]


def _images(
    folder: Folder, row: dict[str, Any], source: Any, loaded: dict[str, Any]
) -> tuple[data.Dataset, data.Split]:
    """The row's data set, read again with the options that its sweep recorded, and its split."""
    plans = folder.plans.read(["options", "created"], setting_id=[row["setting_id"]])
    if not len(plans):
        raise InputError(f"{folder.path} lacks the record of its sweep. Run the sweep again.")
    text = plans.sort_by("created")["options"][-1].as_py()
    asked = {name: v for name, v in json.loads(text).items() if name in _DATA_OPTIONS}
    if source is None and any(name.endswith(FROM_PYTHON) for name in asked.get("data", ())):
        raise InputError("This sweep's images came from Python. Give them again as `data`.")
    options = Options.of(**asked | ({} if source is None else {"data": source}))
    if text not in loaded:
        loaded.clear()
        loaded[text] = load_data(options)
    for dataset in loaded[text]:
        for protocol in protocols(options) if dataset.digest == row["data_id"] else ():
            for split in data.splits(dataset, protocol, [row["seed"]]):
                if split.id == row["split_id"]:
                    return dataset, split
    raise InputError(
        f"The data is not the {row['dataset']} that these rows were trained on. "
        "Give the original with --data."
    )


def _recomputed(stored: Stored, dataset: data.Dataset, split: data.Split) -> list[audit.Line]:
    row, f = stored.row, stored.filter
    labels = {
        part: np.searchsorted(split.classes, dataset.labels[getattr(split, part)])
        for part in ("train", "val", "test")
        if len(getattr(split, part))
    }
    features = {part: filters.simulate(f, dataset.images[getattr(split, part)]) for part in labels}
    if row["center"]:
        mean = features["train"].mean(axis=0, dtype=np.float64).astype(np.float32)
        features = {part: values - mean for part, values in features.items()}
    models = {"stored weights": stored.trained()}
    # With learned angles the features are the final ones, so there is no training to repeat.
    if not row["trained_filter"]:
        models["trained anew"] = _fitted(stored, features["train"], labels["train"])
    lines = []
    scored = [part for part in labels if part != "train"]
    for check, opening in models.items():
        with backend.standard_settings(), opening as model:
            guesses = {part: model.predict(features[part], 512, verbose=0) for part in scored}
        for part in scored:
            right = guesses[part].argmax(axis=1) == labels[part]
            recorded = row[f"{part}_accuracy"]
            tolerance = _ROUNDING_IMAGES / len(right)
            # Other shots, or rounding that hidden layers amplify, make it another draw.
            if f.view.shots or (check == "trained anew" and row["model"] != "dense"):
                tolerance += 4 * math.sqrt(recorded * (1 - recorded) / len(right))
            what = f"{part}_accuracy, {check}"
            lines.append(
                audit.Line(row["filter"], row["seed"], what, recorded, right.mean(), tolerance)
            )
    return lines


@contextlib.contextmanager
def _fitted(stored: Stored, features: NDArray[Any], labels: NDArray[Any]) -> Iterator[Any]:
    from sweep.training.models import compile_for_fit, gives_logits

    recipe = stored.recipe
    with stored.untrained() as model:
        logits = gives_logits(model, stored.shape)
        compile_for_fit(model, logits, recipe.learning_rate, steps_per_execution=64)
        for epoch in range(recipe.epochs):
            order = image_order(stored.row["seed"], epoch, len(labels))
            model.fit(features[order], labels[order], recipe.batch_size, shuffle=False, verbose=0)
        yield model

"""The columns that describe trials, splits, data sets and sweeps, apart from any scores."""

import datetime
import json
import math
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

import filters
import sweep
from sweep.data import Dataset, Split
from sweep.options import Options, anchored, arguments
from sweep.planning.settings import Setting
from sweep.planning.trials import Trial
from sweep.spec.ids import digest
from sweep.storage.folder import Folder

_SAMPLE_CLASSES = 6


class Describer:
    """Works out what a variant or a split shares among its rows only once."""

    def __init__(self) -> None:
        self._samples: dict[object, filters.PatchSample] = {}
        self._variants: dict[object, dict[str, Any]] = {}
        self._splits: dict[str, dict[str, Any]] = {}

    def row(self, trial: Trial) -> dict[str, Any]:
        setting, split = trial.setting, trial.split
        if split.id not in self._splits:
            self._splits[split.id] = _split_columns(setting.dataset, split)
        variant = (setting.id, trial.filter.fingerprint)
        if variant not in self._variants:
            self._variants[variant] = self._variant_columns(trial.filter, setting)
        return {
            "trial_id": trial.id,
            "class_id": trial.class_id,
            "seed": split.seed,
            "setting_id": setting.id,
            **setting.columns,
            **self._variants[variant],
            **self._splits[split.id],
        }

    def _variant_columns(self, f: filters.Filter, setting: Setting) -> dict[str, Any]:
        dataset = setting.dataset
        key = (dataset.digest, setting.view)
        if key not in self._samples:
            # In the canonical order, so that the sample does not depend on how rows were stored.
            spread = dataset.order[:: max(1, len(dataset.order) // 2000)]
            self._samples[key] = filters.sample_patches(dataset.images[spread], setting.view)
        entropy = f.entropy(self._samples[key])
        return {
            "filter": f.text,
            "filter_id": digest(f.fingerprint),
            "kind": f.kind,
            "formulas": f.formulas,
            "channels": sorted(channel.formula for channel in f.channels),
            "layout": f.layout,
            "gate_count": f.gate_count,
            "entropy": None if math.isnan(entropy) else entropy,
        }


def _split_columns(dataset: Dataset, split: Split) -> dict[str, Any]:
    return {
        "dataset": dataset.name,
        "data_id": dataset.digest,
        "split_id": split.id,
        "classes": split.label,
        "train_size": len(split.train),
        "val_size": len(split.val),
        "test_size": len(split.test),
        "majority_share": np.bincount(dataset.labels[split.test]).max() / len(split.test),
    }


def split_row(dataset: Dataset, split: Split) -> dict[str, Any]:
    row: dict[str, Any] = {"split_id": split.id, "classes": split.classes}
    for part, images in (("val", split.val), ("test", split.test)):
        labels = np.searchsorted(split.classes, dataset.labels[images]).astype(np.int32)
        row |= {f"{part}_images": images, f"{part}_labels": labels}
    return row


def _dataset_row(dataset: Dataset) -> dict[str, Any]:
    training = dataset.order[dataset.given["train"]]
    labels, starts, counts = np.unique(dataset.labels[training], True, return_counts=True)
    images = dataset.images[training[starts + counts // 2][:_SAMPLE_CLASSES]]
    if images.dtype != np.uint8:
        images = np.rint(images * 255).astype(np.uint8)
    return {
        "data_id": dataset.digest,
        "name": dataset.name,
        "description": dataset.describe(),
        "class_names": dataset.class_names,
        "shape": dataset.images.shape[1:],
        "scale": dataset.scale,
        "sample_images": images.tobytes(),
        "sample_labels": labels[:_SAMPLE_CLASSES],
    }


def sweep_id(options: Options, settings: list[Setting]) -> str:
    asked = tuple((k, str(v)) for k, v in options.repeatable().items() if k != "data")
    return digest(sweep.__version__, asked, *(setting.id for setting in settings))


def record(
    folder: Folder, options: Options, settings: list[Setting], trial_ids: Mapping[str, Any]
) -> None:
    """Store what was asked for, which `status`, `rank`, the report, `export` and `verify` read.

    They follow the newest run, so a run is recorded unless it repeats the one before.
    `trial_ids` holds the ids of each setting's trials.
    """
    described = [_dataset_row(dataset) for dataset in {setting.dataset for setting in settings}]
    folder.datasets.append(pa.Table.from_pylist(described, folder.datasets.schema))

    asked = sweep_id(options, settings)
    planned = [_plan_row(options, asked, s, trial_ids[s.id]) for s in settings]
    plans = pa.Table.from_pylist(planned, folder.plans.schema)
    earlier = folder.plans.read(["plan_id", "created"])
    created, before = datetime.datetime.now(datetime.UTC), ""
    if len(earlier):
        newest = pc.max(earlier["created"])
        compared = [name for name in plans.column_names if name not in earlier.column_names]
        if folder.plans.read(compared, created=[newest]).equals(plans.select(compared)):
            return
        # Clocks differ between machines.
        created = max(created, newest.as_py() + datetime.timedelta(milliseconds=1))
        before = newest.as_py().isoformat()
    for row, ids in zip(planned, plans["trial_ids"], strict=True):
        row["trial_ids"] = ids.values.to_pylist()
        # Shards that start together get the same id, so the record is stored once.
        row |= {"plan_id": digest(before, *row.values()), "created": created}
    folder.plans.append(pa.Table.from_pylist(planned, folder.plans.schema))


def _plan_row(options: Options, asked: str, setting: Setting, trial_ids: Any) -> dict[str, Any]:
    return {
        "sweep_id": asked,
        "setting_id": setting.id,
        "data_id": setting.dataset.digest,
        "title": setting.title,
        "metric": options.metric,
        "options": json.dumps(anchored(options.repeatable(), Path.cwd())),
        "command": shlex.join(["qpf", "run", *arguments(options.repeatable())]),
        "scale": setting.dataset.scale,
        "trial_ids": trial_ids,
    }

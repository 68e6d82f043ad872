"""The stored rows of one or more results folders, sorted into settings."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from filters.errors import InputError
from sweep.analysis.names import VARIANT_KEYS, distinct_names
from sweep.storage import schema
from sweep.storage.folder import Folder

Location = str | os.PathLike[str] | Folder

SCORES = tuple(field.name for field in schema.OUTCOME if field.type == pa.float64())

_VARIANT = ("filter", "filter_id", "kind", "class_id", "gate_count")
_TRAINING = ("classes", "seed", "split_id", "training_id", "majority_share", *SCORES)
_SHARED = ("dataset", "data_id", "train_size", "val_size", "test_size", *schema.SETTINGS.names)


@dataclass(frozen=True, eq=False)
class Setting:
    """Rows that may be compared. A `line` is one distinct filter, or one control."""

    id: str
    title: str
    shared: dict[str, Any]
    """The data set, its sizes and the settings' columns."""
    variants: pd.DataFrame
    """One row for each variant, shortest circuit first. No two have the same `filter`."""
    trainings: pd.DataFrame
    """One row for each line, class subset and seed."""


@dataclass(frozen=True, eq=False)
class Stored:
    folders: tuple[Folder, ...]
    settings: tuple[Setting, ...]
    plans: pd.DataFrame
    """Oldest first."""


def load(
    locations: Sequence[Location | Sequence[Location]], settings: Sequence[str] | None = None
) -> Stored:
    """Read the folders, or only the named settings. A trial stored twice counts once."""
    paths = [
        path
        for item in locations
        for path in ([item] if isinstance(item, str | os.PathLike | Folder) else item)
    ]
    if not paths:
        raise InputError("No results folder was given. Name the folder that `qpf run` printed.")
    folders = tuple(
        path if isinstance(path, Folder) else Folder(path) for path in dict.fromkeys(paths)
    )
    wanted = {} if settings is None else {"setting_id": list(settings)}
    plan_columns = ["setting_id", "title", "metric", "command", "created"]
    plans = read(folders, "plans", plan_columns, **wanted).sort_by("created").to_pandas()
    rows = read(folders, "results", ["setting_id", "trial_id", *_VARIANT, *_TRAINING], **wanted)
    # `identity` shares its class with circuits that cancel out, yet keeps a line of its own.
    line = pc.if_else(pc.equal(rows["kind"], "control"), rows["filter"], rows["class_id"])
    rows = rows.append_column("line", line)
    variants = _first_of(rows, VARIANT_KEYS, _VARIANT)
    variants = variants.assign(filter=distinct_names(variants, rows, folders))
    trainings = _first_of(rows, ["setting_id", "line", "classes", "seed"], _TRAINING)
    return Stored(folders, tuple(_settings(folders, plans, variants, trainings)), plans)


def read(
    folders: Sequence[Folder], table: str, columns: Sequence[str] | None, **wanted: Sequence[Any]
) -> pa.Table:
    """One table's rows from every folder."""
    return pa.concat_tables(getattr(folder, table).read(columns, **wanted) for folder in folders)


def _first_of(rows: pa.Table, keys: list[str], columns: Sequence[str]) -> pd.DataFrame:
    numbered = rows.select(keys).append_column("row", pa.array(np.arange(len(rows))))
    first = numbered.group_by(keys, use_threads=False).aggregate([("row", "min")])["row_min"]
    frame: pd.DataFrame = (
        rows.select(list(dict.fromkeys(["trial_id", *keys, *columns]))).take(first).to_pandas()
    )
    return frame


def _settings(
    folders: Sequence[Folder], plans: pd.DataFrame, variants: pd.DataFrame, trainings: pd.DataFrame
) -> Iterator[Setting]:
    examples = variants.drop_duplicates("setting_id")["trial_id"].tolist()
    found = read(folders, "results", ["setting_id", *_SHARED], trial_id=examples).to_pylist()
    shared = {row.pop("setting_id"): row for row in found}
    titles = dict(zip(plans["setting_id"], plans["title"], strict=True))
    titles = {key: title for key, title in titles.items() if key in shared}
    titles |= {key: row["dataset"] for key, row in shared.items() if key not in titles}
    uses = Counter(titles.values())
    variants = variants.assign(length=variants["filter"].str.len())
    variants = variants.sort_values(["gate_count", "length", "filter"]).drop(columns="length")
    variants_of, trainings_of = variants.groupby("setting_id"), trainings.groupby("setting_id")
    for key, title in titles.items():
        yield Setting(
            key,
            title if uses[title] == 1 else f"{title} (setting {key[:8]})",
            shared[key],
            variants_of.get_group(key),
            trainings_of.get_group(key),
        )

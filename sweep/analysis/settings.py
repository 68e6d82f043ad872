"""Result rows grouped by setting. Only the rows of one setting are compared with each other.

Within a setting, a *line* is one distinct filter, with all its variants, or one control.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from sweep.analysis.names import VARIANT_KEYS, distinct_names
from sweep.analysis.results import Results
from sweep.storage import schema
from sweep.storage.tables import first_of_each

SCORES = tuple(field.name for field in schema.OUTCOME if field.type == pa.float64())

_SIZES = ("train_size", "val_size", "test_size")
_VARIANT = ("filter", "filter_id", "kind", "class_id", "gate_count")
_TRAINING = ("classes", "seed", "split_id", "training_id", "majority_share", *SCORES)


@dataclass(frozen=True, eq=False)
class SettingRows:
    id: str
    title: str
    shared: dict[str, Any]
    """The values that all rows share: the data set, its sizes and the `schema.SETTINGS` columns."""
    variants: pd.DataFrame
    """One row for each variant, shortest circuit first. No two have the same `filter`."""
    trainings: pd.DataFrame
    """One row for each line, class subset and seed."""


def by_setting(results: Results) -> Iterator[SettingRows]:
    """Yield the rows of each setting that has any, in the order of their first runs."""
    ids = ["setting_id", "trial_id"]
    rows = results.read("results", [*ids, *_VARIANT, *_TRAINING], **results.selection)
    # `identity` shares its `class_id` with circuits that cancel out, yet keeps a line of its own.
    line = pc.if_else(pc.equal(rows["kind"], "control"), rows["filter"], rows["class_id"])
    rows = rows.append_column("line", line)
    variants = rows.select([*ids, "line", *_VARIANT]).filter(first_of_each(rows, VARIANT_KEYS))
    variants = variants.to_pandas()
    variants["filter"] = distinct_names(variants, rows, results)
    first = first_of_each(rows, ["setting_id", "line", "classes", "seed"])
    trainings = rows.select([*ids, "line", *_TRAINING]).filter(first).to_pandas()

    examples = variants.drop_duplicates("setting_id")["trial_id"].tolist()
    columns = [*ids, "dataset", "data_id", *_SIZES, *schema.SETTINGS.names]
    found = results.read("results", columns, trial_id=examples).to_pylist()
    shared = {row["setting_id"]: row for row in found}
    titles = {key: title for key, title in results.titles.items() if key in shared}
    titles |= {key: row["dataset"] for key, row in shared.items() if key not in titles}
    uses = Counter(titles.values())
    variants = variants.assign(length=variants["filter"].str.len())
    variants = variants.sort_values(["gate_count", "length", "filter"]).drop(columns="length")
    variants_of, trainings_of = variants.groupby("setting_id"), trainings.groupby("setting_id")
    for key, title in titles.items():
        name = title if uses[title] == 1 else f"{title} (setting {key[:8]})"
        yield SettingRows(
            key, name, shared[key], variants_of.get_group(key), trainings_of.get_group(key)
        )


def provenance(results: Results, setting: SettingRows) -> dict[str, Any]:
    """Return the `commands` that ran a setting, its `columns`, and the `software` used."""
    used = results.read("results", ["device", "versions"], setting_id=[setting.id])
    plans = results.plans[results.plans["setting_id"] == setting.id]
    return {
        "commands": plans["command"].unique(),
        "columns": {name: setting.shared[name] for name in (*schema.SETTINGS.names, *_SIZES)},
        "software": used.group_by(used.column_names).aggregate([]).to_pylist(),
    }

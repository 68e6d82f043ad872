"""Names that tell variants apart when their stored text does not."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from sweep.analysis.results import Results

VARIANT_KEYS = ["setting_id", "line", "filter_id"]

_ID_DIGITS = 6
_LONGEST = 72
_EARLIER = ", earlier"


def short_name(row: Mapping[Any, Any]) -> str:
    """Return a variant's own name, or else its text, cut short if it is long."""
    name: str = row["filter"] if pd.isna(row["name"]) else row["name"]
    if len(name) <= _LONGEST:
        return name
    return f"{name[: _LONGEST - 12]}... [{row['filter_id'][:_ID_DIGITS]}]"


def distinct_names(
    variants: pd.DataFrame, column: str, rows: pa.Table, results: Results
) -> "pd.Series[str]":
    """Return each variant's text or name, made distinct as in `mine.py:circuit [3fa1c2, earlier]`.

    Two functions can share a name, and so can two versions of one. Those get the start of their
    `filter_id`, and are marked `earlier` unless the last run to use the name used them.
    """
    names = variants[column].copy()
    alike = variants[variants.duplicated(["setting_id", column], keep=False)]
    if alike.empty:
        return names
    # One filter has two lines if a user's model was changed for its number of channels alone.
    same_filter = alike.duplicated(["setting_id", "filter_id"], keep=False)
    tags = alike["filter_id"].where(~same_filter, alike["line"]).str[:_ID_DIGITS]
    own_rows = rows.filter(pc.is_in(rows["filter_id"], pa.array(alike["filter_id"].tolist())))
    dated = alike.join(_last_planned(own_rows, results), on=VARIANT_KEYS)
    newest = dated.groupby(["setting_id", column])["created"].transform("max")
    earlier = newest.notna() & (dated["created"] != newest)
    names[alike.index] += " [" + tags + earlier.map({True: _EARLIER, False: ""}) + "]"
    return names


def without_tags(names: "pd.Series[str]") -> "pd.Series[str]":
    """Return names as they were before `distinct_names`."""
    return names.str.replace(rf" \[[0-9a-f]+({_EARLIER})?\]$", "", regex=True)


def is_earlier(names: "pd.Series[str]") -> "pd.Series[bool]":
    return names.str.endswith(f"{_EARLIER}]")


def _last_planned(rows: pa.Table, results: Results) -> "pd.Series[pd.Timestamp]":
    """Return the time of the last run that included each variant among `rows`."""
    plans = results.read("plans", ["created", "trial_ids"])
    created = plans["created"].take(pc.list_parent_indices(plans["trial_ids"]))
    planned = pa.table({"trial_id": pc.list_flatten(plans["trial_ids"]), "created": created})
    joined = planned.join(rows.select(["trial_id", *VARIANT_KEYS]), "trial_id", join_type="inner")
    frame: pd.DataFrame = joined.to_pandas()
    return frame.groupby(VARIANT_KEYS)["created"].max()

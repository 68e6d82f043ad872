"""Names that tell variants apart when their stored text does not."""

from collections.abc import Sequence

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from sweep.storage.folder import Folder

VARIANT_KEYS = ["setting_id", "line", "filter_id"]

_ID_DIGITS = 6


def distinct_names(
    variants: pd.DataFrame, rows: pa.Table, folders: Sequence[Folder]
) -> "pd.Series[str]":
    """A name for each variant: its text, or one such as `mine.py:circuit [3fa1c2, earlier]`.

    Two functions can share a name, and so can two versions of one. Those get the start of their
    `filter_id`, and are `earlier` if the last run that asked for that name asked for another.
    """
    names = variants["filter"].copy()
    alike = variants[variants.duplicated(["setting_id", "filter"], keep=False)]
    if alike.empty:
        return names
    # One filter has two lines if a user's model was changed for its number of channels alone.
    same_filter = alike.duplicated(["setting_id", "filter_id"], keep=False)
    tags = alike["filter_id"].where(~same_filter, alike["line"]).str[:_ID_DIGITS]
    own_rows = rows.filter(pc.is_in(rows["filter"], pa.array(alike["filter"].tolist())))
    asked = alike.join(_last_asked(own_rows, folders), on=VARIANT_KEYS)
    newest = asked.groupby(["setting_id", "filter"])["created"].transform("max")
    earlier = newest.notna() & (asked["created"] != newest)
    names[alike.index] = (
        alike["filter"] + " [" + tags + earlier.map({True: ", earlier]", False: "]"})
    )
    return names


def _last_asked(rows: pa.Table, folders: Sequence[Folder]) -> "pd.Series[pd.Timestamp]":
    """When each variant among `rows` was last part of a run."""
    plans = pa.concat_tables(folder.plans.read(["created", "trial_ids"]) for folder in folders)
    created = plans["created"].take(pc.list_parent_indices(plans["trial_ids"]))
    asked = pa.table({"trial_id": pc.list_flatten(plans["trial_ids"]), "created": created})
    joined = asked.join(rows.select(["trial_id", *VARIANT_KEYS]), "trial_id", join_type="inner")
    frame: pd.DataFrame = joined.to_pandas()
    return frame.groupby(VARIANT_KEYS)["created"].max()

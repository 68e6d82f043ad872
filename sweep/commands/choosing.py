"""Which stored classifier a user means."""

import os

import pandas as pd

import filters
from filters.arrays import Array
from filters.errors import InputError, did_you_mean
from filters.parsing import names_file, parse_stored
from sweep.analysis.names import is_earlier, without_tags
from sweep.analysis.results import Results
from sweep.analysis.settings import settings_matching
from sweep.commands.rank import rank
from sweep.storage.folder import Folder

_LINE_KEYS = ("setting_id", "filter_id", "class_id")
_COLUMNS = ["trial_id", "data_id", "classes", "fold", "seed", *_LINE_KEYS]
_WIDEST = filters.View.of(kernel=5)


def chosen_trials(
    folder: Folder,
    wanted: str | filters.Filter | None,
    seed: int | None,
    setting: str | None,
    classes: str | None,
    tuned: bool,
) -> list[str]:
    """Return the trial ids of one filter under one setting, lowest seed and fold first.

    By default it is the best-ranked circuit. The arguments are those of `export`.
    """
    rows: pd.DataFrame = (folder.tuned if tuned else folder.results).read(_COLUMNS).to_pandas()
    titles = {t.setting_id: f"{t.setting_id[:6]} ({t.title})" for t in folder.tallies()}
    if rows.empty:
        raise InputError(f"{folder.path} has no finished {'tuned ' * tuned}trial yet.")
    if setting:
        rows = _only(
            rows,
            rows["setting_id"].isin(settings_matching(Results(folder), setting)),
            f"setting {setting}",
        )
    ranked = rank(folder, all=True, tuned=tuned, settings=list(rows["setting_id"].unique()))
    if wanted is not None:
        text = getattr(wanted, "text", str(wanted).strip())
        ranked = _called(text, ranked, folder, tuned)
        rows = rows.merge(ranked[["setting_id", "filter_id"]].drop_duplicates())
    if rows["data_id"].nunique() > 1:
        listed = ", ".join(titles.get(key, key) for key in rows["setting_id"].unique())
        raise InputError(f"{folder.path} has several data sets. Choose with --setting: {listed}.")
    if (ranked["kind"] == "quantum").any():
        ranked = ranked[ranked["kind"] == "quantum"]
    leaders = ranked.drop_duplicates("setting_id")
    if leaders["ranked_on"].nunique() > 1:
        listed = ", ".join(titles.get(key, key) for key in leaders["setting_id"])
        raise InputError(f"These settings are ranked differently. Choose with --setting: {listed}.")
    best = leaders.sort_values(leaders["ranked_on"].iloc[0], ascending=False, kind="stable").iloc[0]
    for key in _LINE_KEYS:
        rows = rows[rows[key] == best[key]]
    if classes:
        rows = _only(rows, rows["classes"] == classes.replace(" ", ""), f"classes {classes}")
    if rows["classes"].nunique() > 1:
        raise InputError(
            "This sweep has a classifier for each pair of classes. "
            f"Choose one, such as --classes {rows['classes'].iloc[0]}."
        )
    if seed is not None:
        rows = _only(rows, rows["seed"] == seed, f"seed {seed}")
    return rows.sort_values(["seed", "fold"])["trial_id"].tolist()


def _called(text: str, ranked: pd.DataFrame, folder: Folder, tuned: bool) -> pd.DataFrame:
    """Return the lines with this name or filter text. Of several versions, it means the latest."""
    # A file's name may end in a function's.
    name = os.path.basename(text) if names_file(text) else text  # noqa: PTH119
    names = pd.concat([ranked["name"], ranked["filter"]])
    bare = without_tags(names)
    if name not in {*names, *bare} and not names_file(text):
        try:
            # The largest kernel admits any wire. Only the canonical text is wanted here.
            name = parse_stored(text, _WIDEST).text
        except InputError:
            if "(" in text or not (hint := did_you_mean(text, bare.unique())):
                raise
            raise InputError(f"No finished trial has filter {text}.{hint}") from None
    found = names[(names == name) | (bare == name)]
    if found.empty and not tuned and len(folder.tuned.read(["filter"], filter=[name])):
        raise InputError(f"{name} was trained only in the tuning stage. Add --tuned.")
    latest = found[~is_earlier(found)]
    return _only(
        ranked, ranked.index.isin((latest if len(latest) else found).index), f"filter {name}"
    )


def _only(rows: pd.DataFrame, keep: "pd.Series[bool] | Array", what: str) -> pd.DataFrame:
    if not keep.any():
        raise InputError(f"No finished trial has {what}. `qpf rank --all` lists what there is.")
    return rows[keep]

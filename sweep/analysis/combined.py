"""One view of settings that differ only in their data set."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from sweep.analysis.standings import Standing, gain_column
from sweep.storage import schema


@dataclass(frozen=True, eq=False)
class Combined:
    standings: list[Standing]
    lines: pd.DataFrame
    """The lines that every data set has, by mean rank: gains of unlike data do not add up."""
    gains: pd.DataFrame
    """Test gain over `raw`, with a column for each data set."""


def combine(ranked: Sequence[Standing]) -> list[Combined]:
    groups: dict[tuple[object, ...], list[Standing]] = {}
    for standing in ranked:
        key = tuple(standing.setting.shared[name] for name in schema.SETTINGS.names)
        groups.setdefault(key, []).append(standing)
    return [
        _combined(group)
        for group in groups.values()
        if len({standing.setting.shared["data_id"] for standing in group}) == len(group) > 1
    ]


def _combined(group: list[Standing]) -> Combined:
    def across(column: str) -> pd.DataFrame:
        return pd.concat([standing.lines[column] for standing in group], axis=1, join="inner")

    scores = pd.concat([one.lines[one.score] for one in group], axis=1, join="inner")
    lines = group[0].lines.loc[scores.index, ["filter", "kind"]]
    lines["mean_rank"] = scores.rank(ascending=False).mean(axis=1)
    lines["mean_score"] = scores.mean(axis=1)
    lines["tied_in"] = across("tied_with_best").sum(axis=1)
    lines = lines.sort_values(["mean_rank", "mean_score", "kind"], ascending=[True, False, True])
    lines.insert(0, "rank", range(1, len(lines) + 1))
    gains = across(gain_column("raw")).loc[lines.index]
    return Combined(group, lines, gains.set_axis(range(len(group)), axis=1))

"""Rankings as titled tables of plain text, ready for any markup."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from filters.controls import RAW
from sweep.analysis.combined import CombinedRanking, across_datasets
from sweep.analysis.ranking import Ranking, best_lines, gain_column
from sweep.analysis.results import Results
from sweep.report import wording
from sweep.report.wording import percent, points

FILTER = "Filter"


@dataclass(frozen=True)
class Column:
    heading: str
    cells: list[str]
    values: list[float] | None = None
    """What a numeric column sorts by. Text columns have none, and align left."""


@dataclass(frozen=True)
class TextTable:
    title: str
    summary: str
    columns: list[Column] = field(default_factory=list)
    is_control: list[bool] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    cautions: list[str] = field(default_factory=list)


def all_tables(
    results: Results, rankings: Sequence[Ranking], top: int | None, every_variant: bool = False
) -> list[TextTable]:
    """Return a table for each setting, those without results last, then the combined tables."""
    ranked = {ranking.setting.id for ranking in rankings}
    return [
        *(ranking_table(ranking, top, every_variant) for ranking in rankings),
        *(
            TextTable(title, "No trial has finished.", cautions=[*wording.unranked(results, key)])
            for key, title in results.titles.items()
            if key not in ranked
        ),
        *(combined_table(combined, top) for combined in across_datasets(rankings)),
    ] or [TextTable("Nothing to rank", "No trial has finished. Start a sweep with `qpf run`.")]


def ranking_table(ranking: Ranking, top: int | None, every_variant: bool = False) -> TextTable:
    """Return one setting's table. The last of its remarks is the legend."""
    lines = ranking.best(top, every_variant)
    is_control = lines["kind"] == "control"
    columns = [
        _numbers("#", lines["rank"]),
        Column("", ["*" if tied else "" for tied in lines["tied_with_best"]]),
        Column(FILTER, lines["filter"].tolist()),
        _numbers("Variants", lines["variants"].mask(is_control)),
    ]
    if ranking.lines["seeds"].nunique() > 1:
        columns.append(_numbers("Seeds", lines["seeds"]))
    for role in dict.fromkeys([ranking.role, "test"]):
        columns.append(_numbers(role.capitalize(), lines[f"{role}_{ranking.metric}"], percent))
        if role == ranking.role and ranking.lines["seeds"].max() > 1:
            columns.append(_numbers("SD", lines[f"{ranking.ranked_on}_std"], percent))
    columns += [_gains(name, lines) for name in ranking.controls]
    finding = f"{wording.finding(ranking)} {wording.ties_and_winners(ranking)}".strip()
    remarks, cautions = [finding, wording.legend(ranking)], [*wording.cautions(ranking)]
    title, summary = ranking.setting.title, wording.summary(ranking)
    return TextTable(title, summary, columns, is_control.tolist(), remarks, cautions)


def combined_table(combined: CombinedRanking, top: int | None) -> TextTable:
    lines = best_lines(combined.lines, top)
    columns = [
        _numbers("#", lines["rank"]),
        Column(FILTER, lines["filter"].tolist()),
        _numbers("Mean rank", lines["mean_rank"], "{:.1f}".format),
        _numbers("Tied in", lines["tied_in"]),
    ]
    for ranking in combined.rankings:
        gains = ranking.lines.loc[lines.index, gain_column(RAW)]
        columns.append(_numbers(ranking.setting.shared["dataset"], gains, points))
    titles = "; ".join(ranking.setting.title for ranking in combined.rankings)
    return TextTable(
        f"Across {len(combined.rankings)} data sets",
        f"The filters that all of these have, by mean rank: {titles}.",
        columns,
        (lines["kind"] == "control").tolist(),
        [
            "Under each data set is the test gain over raw, in points. Tied in counts the data "
            "sets where the line ties with the best."
        ],
    )


def _numbers(
    heading: str, values: "pd.Series[Any]", show: Callable[[float], str] = "{:.0f}".format
) -> Column:
    return Column(heading, ["" if pd.isna(one) else show(one) for one in values], values.tolist())


def _gains(control: str, lines: pd.DataFrame) -> Column:
    gains = lines[gain_column(control)]
    margins = lines[f"{gain_column(control)}_high"] - gains
    cells = [
        "" if line == control else points(gain) + f" ±{percent(margin)}" * (not pd.isna(margin))
        for line, gain, margin in zip(lines.index, gains, margins, strict=True)
    ]
    return Column(f"Over {control}", cells, gains.tolist())

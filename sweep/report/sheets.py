"""Rankings as titled tables of plain text, ready for any markup."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import pandas as pd

from sweep.analysis.combined import Combined, combine
from sweep.analysis.standings import Standing, gain_column, leading
from sweep.analysis.stored import Stored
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
class Sheet:
    title: str
    summary: str
    columns: list[Column] = field(default_factory=list)
    controls: list[bool] = field(default_factory=list)
    """Which rows are controls."""
    remarks: list[str] = field(default_factory=list)
    cautions: list[str] = field(default_factory=list)


def sheets(
    stored: Stored,
    ranked: Sequence[Standing],
    progress: dict[str, list[str]],
    top: int | None = None,
    every_variant: bool = False,
) -> list[Sheet]:
    """A sheet for each setting, then those without results, then the combined views."""
    titles = dict(zip(stored.plans["setting_id"], stored.plans["title"], strict=True))
    started = {standing.setting.id for standing in ranked}
    return [
        *(sheet(one, progress.get(one.setting.id, []), top, every_variant) for one in ranked),
        *(
            Sheet(title, "No trial has finished.", cautions=progress.get(key, []))
            for key, title in titles.items()
            if key not in started
        ),
        *(combined_sheet(view, top) for view in combine(ranked) if len(view.lines)),
    ] or [Sheet("Nothing to rank", "No trial has finished. Start a sweep with `qpf run`.")]


def sheet(
    standing: Standing, progress: list[str], top: int | None = None, every_variant: bool = False
) -> Sheet:
    lines = standing.shown(top, every_variant)
    control = (lines["kind"] == "control").tolist()
    columns = [
        _whole("#", lines["rank"]),
        Column("", ["*" if tied else "" for tied in lines["tied_with_best"]]),
        Column(FILTER, lines["filter"].tolist()),
        _whole("Variants", lines["variants"].where(lines["kind"] != "control")),
    ]
    if standing.lines["seeds"].nunique() > 1:
        columns.append(_whole("Seeds", lines["seeds"]))
    for part in dict.fromkeys([standing.part, "test"]):
        columns.append(_percent(part.capitalize(), lines[f"{part}_{standing.metric}"]))
        if part == standing.part and standing.lines["seeds"].max() > 1:
            columns.append(_percent("SD", lines[f"{standing.score}_std"]))
    columns += [_gain(name, lines) for name in standing.controls]
    return Sheet(
        standing.setting.title,
        wording.summary(standing),
        columns,
        control,
        [
            f"{wording.finding(standing)} {wording.field(standing)}".strip(),
            f"{wording.legend(standing)} {wording.majority(standing)}",
        ],
        [*progress, *wording.cautions(standing)],
    )


def combined_sheet(view: Combined, top: int | None = None) -> Sheet:
    lines = leading(view.lines, top)
    mean_rank = lines["mean_rank"].tolist()
    columns = [
        _whole("#", lines["rank"]),
        Column(FILTER, lines["filter"].tolist()),
        Column("Mean rank", [f"{value:.1f}" for value in mean_rank], mean_rank),
        _whole("Tied in", lines["tied_in"]),
    ]
    for standing, (_, gains) in zip(view.standings, view.gains.items(), strict=True):
        values = gains[lines.index].tolist()
        columns.append(Column(standing.setting.shared["dataset"], [*map(points, values)], values))
    titles = "; ".join(standing.setting.title for standing in view.standings)
    return Sheet(
        f"Across {len(view.standings)} data sets",
        f"The filters that all of these have, by mean rank: {titles}.",
        columns,
        (lines["kind"] == "control").tolist(),
        [
            "Under each data set is the test gain over raw, in points. Tied in counts the data "
            "sets where the line ties with the best."
        ],
    )


def _whole(heading: str, numbers: "pd.Series[float]") -> Column:
    values = numbers.tolist()
    return Column(heading, ["" if pd.isna(value) else f"{value:.0f}" for value in values], values)


def _percent(heading: str, fractions: "pd.Series[float]") -> Column:
    return Column(heading, [*map(percent, fractions)], fractions.tolist())


def _gain(control: str, lines: pd.DataFrame) -> Column:
    gains = lines[gain_column(control)]
    margins = lines[f"{gain_column(control)}_high"] - gains
    cells = [
        "" if line == control else points(gain) + f" ±{percent(margin)}" * (not pd.isna(margin))
        for line, gain, margin in zip(lines.index, gains, margins, strict=True)
    ]
    return Column(f"Over {control}", cells, gains.tolist())

"""Rankings as titled tables of plain text, ready for any markup."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from filters.controls import EDGES, RAW
from sweep.analysis.classes import class_rates
from sweep.analysis.combined import CombinedRanking, across_datasets
from sweep.analysis.gate_counts import finalists
from sweep.analysis.ranking import Ranking, best_lines, gain_column
from sweep.analysis.results import Results
from sweep.report import wording
from sweep.report.finding import finding
from sweep.report.wording import percent, points

FILTER = "Filter"
_LONGEST_HEADING, _LONGEST_BAR, _OTHER_FILTERS = 40, 20, 10


@dataclass(frozen=True)
class Column:
    heading: str
    cells: list[str]
    values: list[float] | None = None
    """What a numeric column sorts by. Text columns have none, and align left."""
    unabridged: list[str] | None = None
    """If `cells` leaves repeats blank: the cells with those filled in."""


@dataclass(frozen=True)
class TextTable:
    title: str
    summary: str
    columns: list[Column] = field(default_factory=list)
    is_control: list[bool] = field(default_factory=list)
    legend: str = ""
    finding: str = ""
    cautions: list[str] = field(default_factory=list)
    bars: list[int] = field(default_factory=list)
    """The length of a bar for each row, which only the terminal draws."""

    @property
    def remarks(self) -> list[str]:
        return [text for text in (self.legend, self.finding) if text]


def all_tables(
    results: Results,
    rankings: Sequence[Ranking],
    top: int | None,
    every_variant: bool = False,
    only_tuned: bool = False,
    by_gates: bool = False,
) -> list[TextTable]:
    """Return each setting's tables, settings without results last, then the combined tables.

    `by_gates` shows a search's finalists by their gates, in place of the sweep's ranking.
    """
    ranked = {ranking.setting.id for ranking in rankings}
    stages = [one.tuned for one in rankings if one.tuned] if only_tuned else rankings
    return [
        *(
            table
            for one in rankings
            for table in _of_setting(one, top, every_variant, only_tuned, by_gates)
        ),
        *(
            TextTable(title, "No trial has finished.", cautions=[*wording.unranked(results, key)])
            for key, title in results.titles.items()
            if key not in ranked
        ),
        *(combined_table(combined, top) for combined in across_datasets(stages)),
    ] or [TextTable("Nothing to rank", "No trial has finished. Start a sweep with `qpf run`.")]


def _of_setting(
    sweep: Ranking, top: int | None, every_variant: bool, only_tuned: bool, by_gates: bool
) -> Iterator[TextTable]:
    """Yield the tables of the sweep and of its tuning. The finding follows the one behind it."""
    said = set[str]()
    for stage in filter(None, [None if only_tuned else sweep, sweep.tuned]):
        table = ranking_table(stage, top, every_variant)
        if stage is sweep and by_gates and len(found := finalists(sweep)):
            table = replace(gate_count_table(found, sweep), cautions=table.cautions)
        if stage is sweep.deciding:
            if stage.metric == "auc":
                yield from filter(None, [class_table(stage)])
            table = replace(table, finding=str(finding(sweep)))
        yield replace(table, cautions=[text for text in table.cautions if text not in said])
        said.update(table.cautions)


def ranking_table(ranking: Ranking, top: int | None, every_variant: bool = False) -> TextTable:
    """Return the table of one setting's sweep or tuning. Its `finding` tells only of ties."""
    lines = ranking.best(top, every_variant)
    is_control, constant, tuned = (
        lines["kind"] == "control",
        lines["constant"],
        ranking.results.tuned,
    )
    columns = [
        numbers("#", lines["rank"].mask(constant)),
        Column("", ["*" if tied else "" for tied in lines["tied_with_best"]]),
        Column(FILTER, lines["name"].tolist()),
    ]
    if tuned:
        chosen = lines[["learning_rate", "weight_decay", "epochs"]].itertuples(index=False)
        columns.append(Column("Rate/decay/epochs", ["{:g}/{:g}/{}".format(*one) for one in chosen]))
    else:
        columns.append(numbers("Variants", lines["variants"].mask(is_control)))
    if ranking.lines["seeds"].nunique() > 1:
        columns.append(numbers("Seeds", lines["seeds"]))
    scores = lines.select_dtypes(float).mask(constant)
    for role in dict.fromkeys([ranking.role, "test"]):
        column = numbers(role.capitalize(), scores[f"{role}_{ranking.metric}"], percent)
        if role == ranking.role:
            column.cells[:] = np.where(constant, "constant", column.cells).tolist()
        columns.append(column)
        if role == ranking.role and ranking.lines["seeds"].max() > 1 and not tuned:
            columns.append(numbers("SD", scores[f"{ranking.ranked_on}_std"], percent))
    columns += [_gains(name, line, scores) for name, line in ranking.controls.items()]
    return TextTable(
        _title(ranking),
        wording.summary(ranking),
        columns,
        is_control.tolist(),
        wording.legend(ranking),
        wording.ties(ranking),
        [*wording.cautions(ranking)],
    )


def gate_count_table(found: pd.DataFrame, ranking: Ranking) -> TextTable:
    """Return the finalists that a search `found`, and then any other filters and the controls."""
    others = ranking.best(_OTHER_FILTERS + len(found))
    lines = pd.concat([found, others[~others.index.isin(found.index)].sort_values("kind")[::-1]])
    is_control, scores = lines["kind"] == "control", lines[f"test_{ranking.metric}"]
    lengths = 1 + (scores - scores.min()) / (np.ptp(scores) or 1) * (_LONGEST_BAR - 1)
    gains = lines.select_dtypes(float)
    return TextTable(
        f"{_title(ranking)}, by number of two-qubit gates",
        "The best circuit that the search found for each, trained as any filter is.",
        [
            numbers("Gates", lines["two_qubit_gates"].astype(float).mask(is_control)),
            Column(FILTER, lines["name"].tolist()),
            numbers("Val", lines[ranking.ranked_on], percent),
            numbers("Test", scores, percent),
            *(_gains(name, name, gains) for name in (RAW, EDGES) if name in ranking.controls),
        ],
        is_control.tolist(),
        f"Scores are {wording.metric_name(ranking)} in percent. Gains are paired test differences "
        "in points, ± a corrected 95% interval. The search chose on the validation images, so Val "
        "flatters its finalists. The test images had no part in it.",
        bars=[round(length) for length in lengths],
    )


def class_table(ranking: Ranking) -> TextTable | None:
    """Return the sensitivity and specificity of the leading filter and the controls."""
    lines = ranking.best(1)
    rates = class_rates(ranking, lines.index[~lines["constant"]]).dropna(how="all")
    if rates.empty:
        return None
    rows = rates.stack(0, future_stack=True)
    return TextTable(
        f"{_title(ranking)}, class by class",
        "The leading filter and the controls on the test images.",
        [
            Column(FILTER, lines["name"][rows.index.get_level_values(0)].tolist()),
            Column("Class", rows.index.get_level_values(1).tolist()),
            *(numbers(name.capitalize(), rows[name], percent) for name in rows.columns),
        ],
        (lines["kind"][rows.index.get_level_values(0)] == "control").tolist(),
        "In percent, for each class against the rest. An image counts as its most probable class.",
    )


def _title(ranking: Ranking) -> str:
    return ranking.setting.title + ", after tuning" * ranking.results.tuned


def combined_table(combined: CombinedRanking, top: int | None) -> TextTable:
    lines = best_lines(combined.lines, top)
    columns = [
        numbers("#", lines["rank"]),
        Column(FILTER, lines["name"].tolist()),
        numbers("Mean rank", lines["mean_rank"], "{:.1f}".format),
        numbers("Tied in", lines["tied_in"]),
    ]
    for ranking in combined.rankings:
        gains = ranking.lines.loc[lines.index, gain_column(RAW)]
        columns.append(numbers(ranking.setting.shared["dataset"], gains, points))
    titles = "; ".join(ranking.setting.title for ranking in combined.rankings)
    return TextTable(
        f"Across {len(combined.rankings)} data sets"
        + ", after tuning" * combined.rankings[0].results.tuned,
        f"The filters that all of these have, by mean rank: {titles}.",
        columns,
        (lines["kind"] == "control").tolist(),
        "Under each data set is the test gain over raw, in points. Tied in counts the data sets "
        "where the line ties with the best.",
    )


def numbers(
    heading: str, values: "pd.Series[Any]", show: Callable[[float], str] = "{:.0f}".format
) -> Column:
    return Column(heading, ["" if pd.isna(one) else show(one) for one in values], values.tolist())


def _gains(control: str, line: str, scores: pd.DataFrame) -> Column:
    name = gain_column(control)
    heading = control if len(control) <= _LONGEST_HEADING else f"{control[:_LONGEST_HEADING]}..."
    return intervals(f"Over {heading}", scores[name], scores[f"{name}_high"], scores.index == line)


def intervals(
    heading: str, middles: "pd.Series[float]", highs: "pd.Series[float]", blank: Any
) -> Column:
    """Return a column of differences in points with their margins, empty where `blank`."""
    cells = [
        "" if empty else points(middle) + f" ±{percent(margin)}" * (not pd.isna(margin))
        for empty, middle, margin in zip(blank, middles, highs - middles, strict=True)
    ]
    return Column(heading, cells, middles.tolist())

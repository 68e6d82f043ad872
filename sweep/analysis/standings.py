"""The ranking of each setting: its order, its gains over the controls and its ties."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from filters.controls import CONTROLS, IDENTITY, RAW
from filters.errors import InputError
from sweep.analysis.blocks import Question
from sweep.analysis.grid import Grid, mean, spread
from sweep.analysis.images import ImageSums, image_sums
from sweep.analysis.paired import Differences, differences
from sweep.analysis.stored import SCORES, Location, Setting, Stored, load
from sweep.storage import schema

_LEADING = ("rank", "dataset", "filter", "kind", "variants", "seeds")


@dataclass(frozen=True, eq=False)
class Standing:
    setting: Setting
    metric: str
    part: str
    """What decides the order: `val`, or `test` when there are no validation images."""
    lines: pd.DataFrame
    """Best first, indexed by line."""
    grid: Grid
    """In the order of `lines`."""

    @property
    def score(self) -> str:
        return f"{self.part}_{self.metric}"

    @cached_property
    def controls(self) -> list[str]:
        return [name for name in CONTROLS if name in self.lines.index]

    @cached_property
    def filters(self) -> pd.DataFrame:
        return self.lines[self.lines["kind"] != "control"]

    def shown(self, top: int | None = None, every_variant: bool = False) -> pd.DataFrame:
        """The best `top` distinct filters and the controls."""
        lines = leading(self.lines, top)
        if not every_variant:
            return lines
        variants = self.setting.variants.set_index("line")[["filter", "filter_id", "gate_count"]]
        joined = variants.join(lines.drop(columns=variants.columns), how="inner")
        return joined.sort_values("rank", kind="stable")[lines.columns]


def rank(
    *folders: Location | Sequence[Location],
    metric: str | None = None,
    top: int | None = None,
    all: bool = False,
    settings: Sequence[str] | None = None,
) -> pd.DataFrame:
    """One row for each distinct filter and control, best first within each setting.

    `metric` defaults to that of the newest run. `top` keeps that many filters and the controls,
    `all` lists every variant, and `settings` keeps only those setting ids.
    """
    return as_frame(standings(load(folders, settings), metric), top, all)


def as_frame(ranked: Sequence[Standing], top: int | None, every_variant: bool) -> pd.DataFrame:
    if not ranked:
        return pd.DataFrame(columns=[*_LEADING, *SCORES, "tied_with_best", "setting_id"])
    return pd.concat([one.shown(top, every_variant) for one in ranked], ignore_index=True)


def leading(lines: pd.DataFrame, top: int | None) -> pd.DataFrame:
    if top is None:
        return lines
    if top < 1:
        raise InputError(f"--top is {top}, but must be at least 1. Leave it out to list them all.")
    control = lines["kind"] == "control"
    return lines[control | ((~control).cumsum() <= top)]


def gain_column(control: str) -> str:
    return f"gain_over_{control.replace('-', '_')}"


def standings(stored: Stored, metric: str | None = None) -> list[Standing]:
    if metric is None:
        metric = stored.plans["metric"].iloc[-1] if len(stored.plans) else schema.METRICS[0]
    if metric not in schema.METRICS:
        raise InputError(f"Unknown metric {metric!r}. Use one of {', '.join(schema.METRICS)}.")
    ordered = [_order(setting, metric) for setting in stored.settings]
    questions = [question for standing in ordered for question in _questions(standing)]
    sums = image_sums(stored.folders, questions, metric)
    return list(map(_compare, ordered, sums[::2], sums[1::2]))


def _order(setting: Setting, metric: str) -> Standing:
    names = setting.variants.drop_duplicates("line").set_index("line")
    grid = Grid.of(setting.trainings, names.index)
    means = {column: mean(grid.scores(column)) for column in SCORES}
    part = "val" if np.isfinite(means[f"val_{metric}"]).any() else "test"
    subsets = grid.subsets_covered()
    # Class pairs differ in difficulty, so a mean over only some of them must not lead. Rounding
    # makes equal counts of right answers tie, whichever seeds they came from. Then the lower loss
    # wins, then a control, then the shorter circuit.
    keys = [
        subsets < subsets.max(),
        -means[f"{part}_{metric}"].round(12),
        means[f"{part}_loss"],
        (names["kind"] != "control").to_numpy(),
    ]
    order = np.lexsort(keys[::-1])
    spreads = {
        f"{column}_std": spread(grid.by_seed(grid.scores(column)))
        for column in (f"val_{metric}", f"test_{metric}")
    }
    columns = {
        "rank": np.argsort(order) + 1,
        "dataset": setting.shared["dataset"],
        "filter": names["filter"],
        "kind": names["kind"],
        "variants": setting.variants["line"].value_counts().reindex(names.index),
        "seeds": np.isfinite(grid.by_seed(grid.scores(f"{part}_{metric}"))).sum(axis=1),
        **means,
        **spreads,
        "ranked_on": f"{part}_{metric}",
        "class_subsets": subsets,
        "majority_share": mean(grid.scores("majority_share")),
        "gate_count": names["gate_count"].astype("Int64"),
        "filter_id": names["filter_id"],
        "class_id": names["class_id"],
        "setting": setting.title,
        "setting_id": setting.id,
    }
    lines = pd.DataFrame(columns, index=names.index).iloc[order]
    return Standing(setting, metric, part, lines, replace(grid, rows=grid.rows[order]))


def _questions(standing: Standing) -> tuple[Question, Question]:
    controls = standing.lines.index.get_indexer(pd.Index(standing.controls)).tolist()
    return Question(standing.grid, standing.part, [0]), Question(standing.grid, "test", controls)


def _compare(standing: Standing, with_best: ImageSums, with_controls: ImageSums) -> Standing:
    lines = standing.lines
    classes = lines["class_id"].to_numpy()

    def answers(question: Question, sums: ImageSums) -> list[Differences]:
        column = f"{question.part}_{standing.metric}"
        return [
            differences(standing.grid, column, reference, by_image, by_cell, sums.images)
            for reference, by_image, by_cell in zip(
                question.references, sums.by_image, sums.by_cell, strict=True
            )
        ]

    best, controls = _questions(standing)
    distinct = len(set(classes))
    # Gains are measured on the test images, which took no part in choosing the leaders.
    gains = dict(zip(standing.controls, answers(controls, with_controls), strict=True))
    added: dict[str, NDArray[Any]] = {}
    for name in dict.fromkeys([RAW, IDENTITY, *gains]):
        gain = error = margin = np.full(len(lines), np.nan)
        if name in gains:
            other = classes != lines.at[name, "class_id"]
            gain, error = gains[name].mean, gains[name].error * other
            margin = other * (
                gains[name].margin_by_rank(len(gains))
                if standing.part == "val"
                else gains[name].margin((distinct - 1) * len(gains))
            )
        column = gain_column(name)
        added |= {column: gain, f"{column}_low": gain - margin, f"{column}_high": gain + margin}
        added[f"{column}_se"] = error
    # The best line was picked after the fact, so every pair of lines counts as a comparison.
    (behind,) = answers(best, with_best)
    added["tied_with_best"] = ~(behind.mean + behind.margin(distinct * (distinct - 1) // 2) < 0)
    cut = list(lines.columns).index("ranked_on")
    pieces = [lines.iloc[:, :cut], pd.DataFrame(added, index=lines.index), lines.iloc[:, cut:]]
    return replace(standing, lines=pd.concat(pieces, axis=1))

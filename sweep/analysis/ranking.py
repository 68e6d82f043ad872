"""The ranking of each setting: its order, its gains over the controls and its ties."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

import filters
from filters.arrays import Array
from filters.controls import IDENTITY, RAW
from filters.errors import InputError, one_of
from sweep.analysis.blocks import Comparison
from sweep.analysis.grid import Grid, mean, std
from sweep.analysis.image_variance import square_sums
from sweep.analysis.paired import Differences, differences
from sweep.analysis.results import Results
from sweep.analysis.settings import SCORES, SettingRows, by_setting
from sweep.spec.metrics import METRICS


@dataclass(frozen=True, eq=False)
class Ranking:
    results: Results
    setting: SettingRows
    metric: str
    role: str
    """The images that decide the order: `val`, or `test` when there are no validation images."""
    lines: pd.DataFrame
    """Best first, indexed by line. docs/ranking.md lists the columns."""
    grid: Grid
    """In the order of `lines`."""

    @property
    def ranked_on(self) -> str:
        return f"{self.role}_{self.metric}"

    @cached_property
    def controls(self) -> list[str]:
        return [name for name in filters.CONTROLS if name in self.lines.index]

    @cached_property
    def filters(self) -> pd.DataFrame:
        return self.lines[self.lines["kind"] != "control"]

    def best(self, top: int | None = None, every_variant: bool = False) -> pd.DataFrame:
        """Return the lines of the best `top` filters and the controls, or a row per variant."""
        lines = best_lines(self.lines, top)
        if not every_variant:
            return lines
        variants = self.setting.variants.set_index("line")[["filter", "filter_id", "gate_count"]]
        joined = variants.join(lines.drop(columns=variants.columns), how="inner")
        return joined.sort_values("rank", kind="stable")[lines.columns]


def as_frame(rankings: list[Ranking], top: int | None, every_variant: bool) -> pd.DataFrame:
    """Return `Ranking.best` of all settings as one frame."""
    if not rankings:
        first = ["rank", "dataset", "filter", "kind", "variants", "seeds"]
        return pd.DataFrame(columns=[*first, *SCORES, "tied_with_best", "setting_id"])
    return pd.concat([one.best(top, every_variant) for one in rankings], ignore_index=True)


def best_lines(lines: pd.DataFrame, top: int | None) -> pd.DataFrame:
    """Return the first `top` filters, or all for None, and the controls."""
    if top is None:
        return lines
    if top < 1:
        raise InputError(f"--top is {top}, but must be at least 1. Leave it out to list them all.")
    control = lines["kind"] == "control"
    return lines[control | ((~control).cumsum() <= top)]


def gain_column(control: str) -> str:
    """Return the name of the column of gains over a control."""
    return f"gain_over_{control.replace('-', '_')}"


def rank_settings(results: Results, metric: str | None = None) -> list[Ranking]:
    """Return a ranking of each setting that has results. The newest run's metric is the default."""
    if metric is None:
        metric = results.plans["metric"].iloc[-1] if len(results.plans) else METRICS[0]
    one_of("metric", metric, METRICS)
    rankings = [_ordered(results, setting, metric) for setting in by_setting(results)]
    # One call serves all settings, because each call reads through the folders.
    sums = square_sums(results, [each for one in rankings for each in _comparisons(one)])
    found = [list(differences(*item)) for item in sums.items()]
    return list(map(_with_gains_and_ties, rankings, found[::2], found[1::2]))


def _ordered(results: Results, setting: SettingRows, metric: str) -> Ranking:
    """Return the setting's ranking, still without gains and ties."""
    shortest = setting.variants.drop_duplicates("line").set_index("line")
    grid = Grid.of(setting.trainings, shortest.index)
    means = {column: mean(grid.scores(column)) for column in SCORES}
    role = "val" if np.isfinite(means[f"val_{metric}"]).any() else "test"
    by_seed = {one: grid.by_seed(grid.scores(f"{one}_{metric}")) for one in ("val", "test")}
    subsets = grid.subsets_covered()
    # Class pairs differ in difficulty, so a mean over only some of them must not lead. Rounding
    # makes equal counts of right answers tie, whichever seeds they came from. Then the lower loss
    # wins, then a control, then the shorter circuit.
    keys = [
        subsets < subsets.max(),
        -means[f"{role}_{metric}"].round(12),
        means[f"{role}_loss"],
        (shortest["kind"] != "control").to_numpy(),
    ]
    order = np.lexsort(keys[::-1])
    columns = {
        "rank": np.argsort(order) + 1,
        "dataset": setting.shared["dataset"],
        "filter": shortest["filter"],
        "kind": shortest["kind"],
        "variants": setting.variants["line"].value_counts().reindex(shortest.index),
        "seeds": np.isfinite(by_seed[role]).sum(axis=1),
        **means,
        **{f"{one}_{metric}_std": std(scores) for one, scores in by_seed.items()},
        "ranked_on": f"{role}_{metric}",
        "class_subsets": subsets,
        "majority_share": mean(grid.scores("majority_share")),
        "gate_count": shortest["gate_count"].astype("Int64"),
        "filter_id": shortest["filter_id"],
        "class_id": shortest["class_id"],
        "setting": setting.title,
        "setting_id": setting.id,
    }
    lines = pd.DataFrame(columns, index=shortest.index).iloc[order]
    return Ranking(results, setting, metric, role, lines, replace(grid, rows=grid.rows[order]))


def _comparisons(ranking: Ranking) -> Iterator[Comparison]:
    """Yield the comparison with the best line, then that with the controls."""
    yield Comparison(ranking.grid, ranking.metric, ranking.role, [0])
    # Gains are measured on the test images, which took no part in choosing the leaders.
    controls = ranking.lines.index.get_indexer(pd.Index(ranking.controls)).tolist()
    yield Comparison(ranking.grid, ranking.metric, "test", controls)


def _with_gains_and_ties(
    ranking: Ranking, from_best: list[Differences], from_controls: list[Differences]
) -> Ranking:
    """Return the ranking with its `gain_over_...` columns and `tied_with_best`."""
    lines = ranking.lines
    class_ids = lines["class_id"].to_numpy()
    distinct = len(set(class_ids))
    gains = dict(zip(ranking.controls, from_controls, strict=True))
    added: dict[str, Array] = {}
    for name in dict.fromkeys([RAW, IDENTITY, *gains]):
        gain = error = margin = np.full(len(lines), np.nan)
        if name in gains:
            # A line that shares the control's trainings differs from it by exactly zero.
            other = class_ids != lines.at[name, "class_id"]
            gain, error = gains[name].mean, gains[name].error * other
            margin = other * (
                gains[name].margin_by_rank(len(gains))
                if ranking.role == "val"
                else gains[name].margin((distinct - 1) * len(gains))
            )
        ends = {"": gain, "_low": gain - margin, "_high": gain + margin, "_se": error}
        added |= {gain_column(name) + suffix: values for suffix, values in ends.items()}
    # The best line was picked after the fact, so every pair of lines counts as a comparison.
    (behind,) = from_best
    added["tied_with_best"] = ~(behind.mean + behind.margin(distinct * (distinct - 1) // 2) < 0)
    cut = list(lines.columns).index("ranked_on")
    pieces = [lines.iloc[:, :cut], pd.DataFrame(added, index=lines.index), lines.iloc[:, cut:]]
    return replace(ranking, lines=pd.concat(pieces, axis=1))

"""What a ranking says in sentences. The terminal, the tables and the report share them."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from sweep.analysis.standings import Standing, gain_column
from sweep.analysis.stored import Stored

METRIC_NAMES = {
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced accuracy",
    "macro_f1": "macro F1",
}
PART_NAMES = {"val": "validation", "test": "test"}

_MANY_ERRORS = 6
"""Standard errors in a half width. Only a lack of degrees of freedom makes it this many."""


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(items: Sequence[str], word: str = "and") -> str:
    return f"{', '.join(items[:-1])} {word} {items[-1]}" if len(items) > 1 else items[0]


def percent(fraction: float) -> str:
    return "" if pd.isna(fraction) else f"{100 * fraction:.2f}"


def points(fraction: float) -> str:
    return "" if pd.isna(fraction) else f"{100 * fraction:+z.2f}"


def score_name(standing: Standing) -> str:
    return f"{PART_NAMES[standing.part]} {METRIC_NAMES[standing.metric]}"


def summary(standing: Standing) -> str:
    filters, lines = standing.filters, standing.lines
    text = (
        f"{count(len(filters), 'distinct filter')} from "
        f"{count(filters['variants'].sum(), 'variant')}, ranked on {score_name(standing)} "
        f"over {count(lines['seeds'].max(), 'seed')}"
    )
    if (subsets := lines["class_subsets"].max()) > 1:
        text += f" and averaged over {subsets:,} class pairs"
    return f"{text}."


def finding(standing: Standing) -> str:
    """The best filter and whether it beats the raw pixels, in one sentence."""
    if standing.filters.empty:
        return "Only controls have finished."
    best = standing.filters.iloc[0]
    role = "leads the filters and " if len(standing.filters) > 1 else ""
    score = f"{percent(best[f'test_{standing.metric}'])}% test {METRIC_NAMES[standing.metric]}"
    return f"{best['filter']} {role}reaches {score}{_verdict(best)}."


def _verdict(line: "pd.Series[Any]") -> str:
    gain, low, high = (line[gain_column("raw") + end] for end in ("", "_low", "_high"))
    if pd.isna(low):
        return ""
    interval = f"95% interval {points(low)} to {points(high)}"
    if low <= 0 <= high:
        return f", which cannot be told from raw pixels ({points(gain)} points, {interval})"
    return (
        f", {percent(abs(gain))} points {'above' if gain > 0 else 'below'} raw pixels ({interval})"
    )


def field(standing: Standing) -> str:
    """How the other lines stand beside the leader and the raw pixels."""
    return f"{_ties(standing)} {_winners(standing)}".strip()


def _ties(standing: Standing) -> str:
    if len(standing.lines) < 2:
        return ""
    leader, *tied = standing.lines.index[standing.lines["tied_with_best"]].tolist()
    others = [name for name in standing.controls if name in tied]
    if filters := len(tied) - len(others):
        others.insert(0, count(filters, "filter"))
    subject = f"The control {leader}" if leader in standing.controls else "It"
    relation = f"ties with {listed(others)}" if others else "is clearly ahead of the rest"
    return f"{subject} {'ranks first and ' * (subject != 'It')}{relation}."


def _winners(standing: Standing) -> str:
    lows = standing.filters[f"{gain_column('raw')}_low"].dropna()
    if len(lows) < 2:
        return ""
    return f"Clearly above raw pixels on test: {(lows > 0).sum():,} of {len(lows):,} filters."


def majority(standing: Standing) -> str:
    share = percent(standing.lines["majority_share"].mean())
    return f"Always answering the majority class gives {share}% test accuracy."


def legend(standing: Standing) -> str:
    return (
        f"Scores are {METRIC_NAMES[standing.metric]} in percent, and SD is over seeds. Gains are "
        "paired test differences in points, ± a 95% interval corrected for the number of filters. "
        f"* marks a tie with the best on the {PART_NAMES[standing.part]} images."
    )


def cautions(standing: Standing) -> list[str]:
    """What a reader must know before quoting this ranking."""
    lines, notes = standing.lines, []
    if standing.part == "test":
        notes.append(
            "There are no validation images, so this is ranked on test images and the leaders' "
            "scores flatter them. Run with --validation 0.1 for an unbiased test score."
        )
    if lines["seeds"].max() == 1:
        notes.append(
            "With one seed, intervals and ties allow for the finite set of images but leave out "
            "how scores shift from seed to seed. Run with --seeds 3 to include that."
        )
    if short := int((standing.grid.rows < 0).any(axis=1).sum()):
        notes.append(
            f"Some trials are missing for {short:,} of the {len(lines):,} lines. Their means use "
            "what is stored, and comparisons use the trials that both sides have."
        )
    if lines["class_subsets"].nunique() > 1:
        notes.append("Lines that lack some class pairs are ranked after the rest.")
    gain = gain_column("raw")
    if ((lines[f"{gain}_high"] - lines[gain]) / lines[f"{gain}_se"]).median() > _MANY_ERRORS:
        notes.append(
            "Scores vary widely from seed to seed, and there are too few seeds to say how widely, "
            "so the intervals are very wide. Add seeds, or train for more epochs."
        )
    if "raw" not in standing.controls:
        notes.append("The raw control has not finished, so there are no gains over it.")
    elif lost := int((lines[gain].notna() & lines[f"{gain}_low"].isna()).sum()):
        notes.append(
            f"Stored predictions are missing for {count(lost, 'line')}. Those have no intervals "
            "and count as tied. Run the sweep again to restore them."
        )
    return notes


def progress(stored: Stored, settings: Sequence[str] | None = None) -> dict[str, list[str]]:
    """Notes on the trials that are not ranked, by setting id."""
    notes: dict[str, list[str]] = {}
    for folder in stored.folders:
        where = f" in {folder.path}" if len(stored.folders) > 1 else ""
        for tally in folder.tallies():
            if settings is not None and tally.setting_id not in settings:
                continue
            total = count(tally.done + tally.failed + tally.stopped + tally.left, "trial") + where
            said = [
                (tally.left, "Unfinished: {} of {} left to run. This ranks what is stored."),
                (tally.failed, "Not ranked: {} of {} failed. `qpf status` gives the causes."),
                (tally.stopped, "Not ranked: {} of {} stopped early by halving."),
            ]
            notes.setdefault(tally.setting_id, []).extend(
                text.format(f"{number:,}", total) for number, text in said if number
            )
    return notes

"""Sentences about a ranking. The terminal, the tables and the report share them."""

from collections.abc import Iterator, Sequence

import pandas as pd

from filters.controls import RAW
from sweep.analysis.ranking import Ranking, gain_column
from sweep.analysis.results import Results

ROLE_NAMES = {"train": "training", "val": "validation", "test": "test"}

_GAIN, _LOW, _HIGH, _ERROR = (gain_column(RAW) + end for end in ("", "_low", "_high", "_se"))
_MANY_ERRORS = 6
"""An interval reaches this many standard errors only when it has few degrees of freedom."""


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(items: Sequence[str], word: str = "and") -> str:
    return f"{', '.join(items[:-1])} {word} {items[-1]}" if len(items) > 1 else items[0]


def percent(fraction: float) -> str:
    return "" if pd.isna(fraction) else f"{100 * fraction:.2f}"


def points(fraction: float) -> str:
    """Return a difference in percentage points, with its sign."""
    return "" if pd.isna(fraction) else f"{100 * fraction:+z.2f}"


def metric_name(ranking: Ranking) -> str:
    return ranking.metric.replace("_", " ").replace("f1", "F1")


def summary(ranking: Ranking) -> str:
    """Return a sentence on what was ranked, and on which score."""
    filters, subsets = ranking.filters, ranking.lines["class_subsets"].max()
    averaged = f" and averaged over {subsets:,} class pairs" if subsets > 1 else ""
    return (
        f"{count(len(filters), 'distinct filter')} from "
        f"{count(filters['variants'].sum(), 'variant')}, ranked on {ROLE_NAMES[ranking.role]} "
        f"{metric_name(ranking)} over {count(ranking.lines['seeds'].max(), 'seed')}{averaged}."
    )


def finding(ranking: Ranking) -> str:
    """Return a sentence on the best filter and whether it beats the raw pixels."""
    if ranking.filters.empty:
        return "Only controls have finished."
    best = ranking.filters.iloc[0]
    leads = "leads the filters and " if len(ranking.filters) > 1 else ""
    score = f"{percent(best[f'test_{ranking.metric}'])}% test {metric_name(ranking)}"
    return f"{best['filter']} {leads}reaches {score}{_against_raw(*best[[_GAIN, _LOW, _HIGH]])}."


def _against_raw(gain: float, low: float, high: float) -> str:
    if pd.isna(low):
        return ""
    interval = f"95% interval {points(low)} to {points(high)}"
    if low <= 0 <= high:
        return f", which cannot be told from raw pixels ({points(gain)} points, {interval})"
    side = "above" if gain > 0 else "below"
    return f", {percent(abs(gain))} points {side} raw pixels ({interval})"


def ties_and_winners(ranking: Ranking) -> str:
    """Return sentences on what ties with the best line, and how many filters beat raw pixels."""
    if len(ranking.lines) < 2:
        return ""
    best, *tied = ranking.lines.index[ranking.lines["tied_with_best"]].tolist()
    others = [name for name in ranking.controls if name in tied]
    if filters := len(tied) - len(others):
        others.insert(0, count(filters, "filter"))
    subject = f"The control {best} ranks first and" if best in ranking.controls else "It"
    relation = f"ties with {listed(others)}" if others else "is clearly ahead of the rest"
    lows = ranking.filters[_LOW].dropna()
    winners = f" Clearly above raw pixels on test: {(lows > 0).sum():,} of {len(lows):,} filters."
    return f"{subject} {relation}.{winners if len(lows) > 1 else ''}"


def legend(ranking: Ranking) -> str:
    majority = percent(ranking.lines["majority_share"].mean())
    return (
        f"Scores are {metric_name(ranking)} in percent, and SD is over seeds. Gains are "
        "paired test differences in points, ± a 95% interval corrected for the number of filters. "
        f"* marks a tie with the best on the {ROLE_NAMES[ranking.role]} images. Always answering "
        f"the majority class gives {majority}% test accuracy."
    )


def cautions(ranking: Ranking) -> Iterator[str]:
    """Yield the notes that a reader needs before quoting this ranking."""
    lines = ranking.lines
    yield from unranked(ranking.results, ranking.setting.id)
    if ranking.role == "test":
        yield (
            "There are no validation images, so this is ranked on test images and the leaders' "
            "scores flatter them. Run with --validation 0.1 for an unbiased test score."
        )
    if lines["seeds"].max() == 1:
        yield (
            "With one seed, intervals and ties allow for the finite set of images but leave out "
            "how scores shift from seed to seed. Run with --seeds 3 to include that."
        )
    if short := int((ranking.grid.rows < 0).any(axis=1).sum()):
        yield (
            f"Some trials are missing for {short:,} of the {len(lines):,} lines. Their means use "
            "what is stored, and comparisons use the trials that both sides have."
        )
    if lines["class_subsets"].nunique() > 1:
        yield "Lines that lack some class pairs are ranked after the rest."
    if ((lines[_HIGH] - lines[_GAIN]) / lines[_ERROR]).median() > _MANY_ERRORS:
        yield (
            "Scores vary widely from seed to seed, and there are too few seeds to say how widely, "
            "so the intervals are very wide. Add seeds, or train for more epochs."
        )
    if RAW not in ranking.controls:
        yield "The raw control has not finished, so there are no gains over it."
    elif lost := int((lines[_GAIN].notna() & lines[_LOW].isna()).sum()):
        yield (
            f"Stored predictions are missing for {count(lost, 'line')}. Those have no intervals "
            "and count as tied. Run the sweep again to restore them."
        )


def unranked(results: Results, setting_id: str) -> Iterator[str]:
    """Yield notes on the setting's trials that are left, have failed or were stopped."""
    for folder, tallies in results.tallies.items():
        if not (tally := tallies.get(setting_id)):
            continue
        total = count(tally.done + tally.failed + tally.stopped + tally.left, "trial")
        total += f" in {folder.path}" if len(results.folders) > 1 else ""
        if tally.left:
            yield f"Unfinished: {tally.left:,} of {total} left to run. This ranks what is stored."
        if tally.failed:
            yield f"Not ranked: {tally.failed:,} of {total} failed. `qpf status` gives the causes."
        if tally.stopped:
            yield f"Not ranked: {tally.stopped:,} of {total} stopped early by halving."

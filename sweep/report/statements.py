"""The analysis in sentences, each made only when the numbers support it."""

import pandas as pd

from sweep.analysis.standings import Standing
from sweep.analysis.why import Effects, Why
from sweep.report.wording import METRIC_NAMES, count, listed, percent, points

PREDICTORS = {
    "channels": "channels",
    "entropy": "entropy",
    "gate_count": "gate count",
    "layout": "layout",
}

_NEGLIGIBLE = 0.1
"""A leave-one-out R squared that chance gives often enough in a small sweep."""

_RELIABLE = 0.5
_NAMED = 3


def statements(why: Why, standing: Standing) -> list[str]:
    said = [_doubt(why, standing), _predictors(why, standing)]
    if why.effects:
        said.append(_channels(why.effects))
    if why.explained.get("layout", 0) >= _NEGLIGIBLE:
        layouts = why.filters.groupby("layout")["score"].agg(["mean", "size"])
        means = [
            f"{layout} {percent(mean)}% ({count(size, 'filter')})"
            for layout, mean, size in layouts.sort_values("mean", ascending=False).itertuples()
        ]
        said.append(f"By layout, the mean scores are {listed(means)}.")
    if "entropy" in why.explained:
        whole = why.filters["entropy"].max() - why.filters["entropy"].min()
        if why.entropy_range > _NEGLIGIBLE * whole:
            said.append(
                "Variants of one filter have exactly the same score, yet differ in entropy by up "
                f"to {why.entropy_range:.2g} bits. The filters themselves span {whole:.2g} bits."
            )
    return [sentence for sentence in said if sentence]


def _doubt(why: Why, standing: Standing) -> str:
    if standing.filters["tied_with_best"].all():
        return "Every filter ties with the best, so patterns that have no interval may be noise."
    if why.agreement < _RELIABLE:
        return (
            f"Validation and test scores agree weakly (correlation {why.agreement:.2f}), so much "
            "of the variation below is noise."
        )
    return ""


def _predictors(why: Why, standing: Standing) -> str:
    ordered = sorted(why.explained.items(), key=lambda item: -item[1])
    useful = [f"{r2:.0%} by {PREDICTORS[name]}" for name, r2 in ordered if r2 >= _NEGLIGIBLE]
    useless = [PREDICTORS[name] for name, r2 in ordered if r2 < _NEGLIGIBLE]
    score = f"test {METRIC_NAMES[standing.metric]} among {count(len(why.filters), 'filter')}"
    if not useful:
        return f"The {score} is not predicted by {listed(useless, 'or')}." if useless else ""
    rest = f" Under {_NEGLIGIBLE:.0%} is predicted by {listed(useless, 'or')}." if useless else ""
    return f"Of the variance in {score}, the share predicted is {listed(useful)}.{rest}"


def _channels(effects: Effects) -> str:
    table = effects.table
    helpful, harmful = table[table["low"] > 0], table[table["high"] < 0].iloc[::-1]
    if helpful.empty and harmful.empty:
        return f"No channel differs clearly from {effects.baseline}."
    parts = [
        f"{len(rows):,} of {count(len(table), 'channel')} clearly {verb}{'s' * (len(rows) == 1)}"
        f"{', most of all' if len(rows) > _NAMED else ':'} {_named(rows.head(_NAMED))}"
        for rows, verb in [(helpful, "help"), (harmful, "hurt")]
        if len(rows)
    ]
    return f"In place of {effects.baseline}, {'; and '.join(parts)}."


def _named(rows: pd.DataFrame) -> str:
    return listed([f"{name} ({points(gain)} points)" for name, gain in rows["effect"].items()])

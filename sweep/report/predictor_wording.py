"""Sentences about what predicts the scores. Each is made only when the numbers support it."""

from collections.abc import Iterator

from filters.descriptors import DESCRIPTORS
from sweep.analysis.predictors import ChannelEffects, Regressions
from sweep.analysis.ranking import Ranking
from sweep.report.wording import count, listed, metric_name, percent, points

_NEGLIGIBLE = 0.1
"""A leave-one-out R squared that chance gives often enough in a small sweep."""

_WEAK_CORRELATION = 0.5
_NAMED_CHANNELS = 3


def predictor_name(name: str) -> str:
    return DESCRIPTORS[name].title if name in DESCRIPTORS else name


def baseline_name(effects: ChannelEffects) -> str:
    if effects.baseline is None:
        return "an average channel of the encoding alone"
    return f"the commonest channel, {effects.baseline}"


def sentences(fits: Regressions, ranking: Ranking) -> Iterator[str]:
    """Yield the findings: any warning about noise, then what predicts the scores and how."""
    if ranking.filters["tied_with_best"].all():
        yield "Every filter ties with the best, so patterns that have no interval may be noise."
    elif fits.val_test_correlation < _WEAK_CORRELATION:
        yield (
            f"Validation and test scores agree weakly (correlation {fits.val_test_correlation:.2f}"
            "), so much of the variation below is noise."
        )
    if fits.r_squared:
        yield _shares_predicted(fits, ranking)
    if fits.effects:
        yield _clear_effects(fits.effects)
    for name in fits.descriptors.columns:
        if DESCRIPTORS[name].type is not float and fits.r_squared[name] >= _NEGLIGIBLE:
            groups = fits.scores.groupby(fits.descriptors[name]).agg(["mean", "size"])
            means = [
                f"{percent(mean)}% for {value} ({count(size, 'filter')})"
                for value, mean, size in groups.sort_values("mean", ascending=False).itertuples()
            ]
            yield f"By {predictor_name(name)}, the mean scores are {listed(means)}."
    for name, within in fits.variant_ranges.items():
        between = fits.descriptors[name].max() - fits.descriptors[name].min()
        if within > _NEGLIGIBLE * between:
            unit = f" {DESCRIPTORS[name].unit}".rstrip()
            yield (
                "Variants of one filter have exactly the same score, yet differ in "
                f"{predictor_name(name)} by up to {within:.2g}{unit}. The filters themselves span "
                f"{between:.2g}{unit}."
            )


def _shares_predicted(fits: Regressions, ranking: Ranking) -> str:
    ordered = sorted(fits.r_squared.items(), key=lambda item: -item[1])
    useful = [f"{r2:.0%} by {predictor_name(name)}" for name, r2 in ordered if r2 >= _NEGLIGIBLE]
    useless = [predictor_name(name) for name, _ in ordered[len(useful) :]]
    score = f"test {metric_name(ranking)} among {count(len(fits.scores), 'filter')}"
    if not useful:
        return f"The {score} is not predicted by {listed(useless, 'or')}."
    rest = f" Under {_NEGLIGIBLE:.0%} is predicted by {listed(useless, 'or')}." if useless else ""
    return f"Of the variance in {score}, the share predicted is {listed(useful)}.{rest}"


def _clear_effects(effects: ChannelEffects) -> str:
    table, clauses = effects.table, []
    for verb, rows in [("help", table[table["low"] > 0]), ("hurt", table[table["high"] < 0][::-1])]:
        largest = rows["effect"].head(_NAMED_CHANNELS).items()
        if named := [f"{name} ({points(effect)} points)" for name, effect in largest]:
            clauses.append(
                f"{len(rows):,} of {count(len(table), 'channel')} clearly {verb}"
                f"{'s' * (len(rows) == 1)}{', most of all' if len(rows) > len(named) else ':'} "
                f"{listed(named)}"
            )
    if not clauses:
        return f"No channel differs clearly from {baseline_name(effects)}."
    return f"In place of {baseline_name(effects)}, {'; and '.join(clauses)}."

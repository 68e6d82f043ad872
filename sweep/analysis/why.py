"""What explains the filters' scores: their channels, or entropy, gate count and layout.

Each distinct filter counts once, with the properties of its shortest circuit.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from sweep.analysis.grid import Floats
from sweep.analysis.images import contrast_variances
from sweep.analysis.paired import ALPHA
from sweep.analysis.standings import Standing
from sweep.analysis.stored import read
from sweep.storage.folder import Folder

FEWEST_FILTERS = 12
_MOST_CHANNELS = 1000
_FEWEST_SPARE = 5
"""Filters beyond the number of fitted effects, from which the lack of fit is estimated."""

# A simulated channel is stored as its observable, such as <Z0>, which names no function.
_CLOSED_FORM = re.compile(r"x\d|^\d")


@dataclass(frozen=True, eq=False)
class Effects:
    """What a filter gains by having a channel in place of the baseline."""

    table: pd.DataFrame
    """`effect`, `low`, `high` and `filters`, indexed by formula, best first."""
    baseline: str
    inseparable: int
    """Channels left out because the sweep never varies them apart from others."""


@dataclass(frozen=True, eq=False)
class Why:
    filters: pd.DataFrame
    """`score` (test), `entropy`, `gate_count` and `layout` of each distinct filter."""
    explained: dict[str, float]
    """Leave-one-out R squared of each predictor that varies."""
    correlations: dict[str, float]
    """Spearman's coefficient of each numeric predictor with the score."""
    effects: Effects | None
    entropy_range: float
    """The most that variants of one filter, whose scores are equal, differ in entropy."""
    agreement: float
    """The correlation of the filters' validation and test scores."""


def explain(folders: Sequence[Folder], standing: Standing) -> Why | None:
    """None when there are too few different filters to say anything."""
    subsets = standing.filters["class_subsets"]
    lines = standing.filters[subsets == subsets.max()]
    score = lines[f"test_{standing.metric}"]
    if len(lines) < FEWEST_FILTERS or score.nunique() < 2:
        return None
    variants = standing.setting.variants
    columns = ["trial_id", "channels", "layout", "entropy"]
    found = read(folders, "results", columns, trial_id=variants["trial_id"].tolist()).to_pandas()
    variants = variants.merge(found.drop_duplicates("trial_id"), on="trial_id")
    shortest = variants.drop_duplicates("line").set_index("line")
    filters = shortest.loc[lines.index].assign(score=score)

    designs = _designs(filters)
    effects = None
    if "channels" in designs:
        plain = shortest["channels"].get("identity")
        effects = _effects(folders, standing, designs["channels"], [] if plain is None else plain)
    entropy = variants[variants["line"].isin(lines.index)].groupby("line")["entropy"]
    validation = lines[f"val_{standing.metric}"]
    return Why(
        filters[["score", "entropy", "gate_count", "layout"]],
        {name: _explained(x.to_numpy(float), score.to_numpy()) for name, x in designs.items()},
        {
            name: filters[name].rank().corr(score.rank())
            for name in ("entropy", "gate_count")
            if name in designs
        },
        effects,
        float((entropy.max() - entropy.min()).max()),
        validation.corr(score) if validation.nunique() > 1 else np.nan,
    )


def _designs(filters: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """The regressors of each predictor that varies."""
    designs = {}
    if filters["channels"].notna().all():
        counts = [Counter(channels) for channels in filters["channels"]]
        formulas = set().union(*counts)
        if len(formulas) <= _MOST_CHANNELS and all(map(_CLOSED_FORM.search, formulas)):
            design = pd.DataFrame(counts, filters.index, sorted(formulas)).fillna(0)
            if 1 < np.linalg.matrix_rank(design) <= len(filters) - _FEWEST_SPARE:
                designs["channels"] = design
    entropy = filters["entropy"]
    if entropy.notna().all() and entropy.std() > 1e-6:
        # The square lets a middling entropy be the best.
        designs["entropy"] = pd.concat([entropy, (entropy - entropy.mean()) ** 2], axis=1)
    for name in ("gate_count", "layout"):
        if filters[name].nunique() > 1:
            designs[name] = pd.get_dummies(filters[name])
    return designs


def _explained(design: Floats, scores: Floats) -> float:
    """How much better a filter's score is predicted from the others' than by their mean."""
    centred = design - design.mean(axis=0)
    left, singular, _ = np.linalg.svd(centred, full_matrices=False)
    # A slight ridge gives a prediction even to the only filter that has some channel or layout.
    shrink = singular**2 / (singular**2 + 1e-8 * singular[0] ** 2)
    deviations = scores - scores.mean()
    residuals = deviations - left @ (shrink * (left.T @ deviations))
    leverage = 1 / len(scores) + left**2 @ shrink
    without_model = np.sum((deviations / (1 - 1 / len(scores))) ** 2)
    return float(1 - np.sum((residuals / (1 - leverage)) ** 2) / without_model)


def _effects(
    folders: Sequence[Folder], standing: Standing, design: pd.DataFrame, plain: Sequence[str]
) -> Effects | None:
    # Every filter has the same number of channels, so only swaps of channels have an effect.
    users = (design > 0).sum()
    if len(plain) and set(plain) <= set(design.columns):
        chosen, baseline = list(plain), "an average channel of the encoding alone"
    else:
        chosen = [str(users.idxmax())]
        baseline = f"the commonest channel, {chosen[0]}"
    swaps = np.eye(len(users)) - design.columns.isin(chosen) / len(set(chosen))
    x = np.column_stack([design.to_numpy(float), np.ones(len(design))])
    swaps = np.column_stack([swaps, np.zeros(len(users))])
    solver = np.linalg.pinv(x, rtol=1e-9)
    estimable = np.abs(swaps @ solver @ x - swaps).max(axis=1) < 1e-6
    kept = estimable & swaps.any(axis=1)
    if not kept.any():
        return None

    weights = swaps[kept] @ solver
    scores = standing.lines.loc[design.index, f"test_{standing.metric}"].to_numpy()
    freedom = len(x) - np.linalg.matrix_rank(x)
    misfit = np.sum((scores - x @ (solver @ scores)) ** 2) / freedom
    # Filters that share a channel get the same images right, which the residuals cannot reveal.
    every_line = np.zeros((len(weights), len(standing.lines)))
    every_line[:, standing.lines.index.get_indexer(design.index)] = weights
    variance = contrast_variances(folders, standing.grid, standing.metric, every_line)
    variance = variance + misfit * np.sum(weights**2, axis=1)
    margin = np.sqrt(variance) * stdtrit(freedom, 1 - ALPHA / (2 * len(weights)))
    effect = weights @ scores
    table = pd.DataFrame(
        {"effect": effect, "low": effect - margin, "high": effect + margin, "filters": users[kept]}
    )
    return Effects(table.sort_values("effect", ascending=False), baseline, int((~estimable).sum()))

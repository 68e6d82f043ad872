"""Everything that the page shows about one setting, ready for the template."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from sweep.analysis import why
from sweep.analysis.standings import Standing, gain_column
from sweep.analysis.stored import Stored, read
from sweep.report import canvas, leaders, plots, series, sheets, statements, wording
from sweep.storage import schema

MOST_LINES = 2000
_MOST_SEARCHED_CHARACTERS = 1_200_000
_MOST_EFFECTS = 24
_MOST_CHANNELS = 12
_INTERVALS = 10
WIDTH = 9.6
"""Inches across the page."""


@dataclass(frozen=True)
class Gallery:
    """Turns plots into images for the page, and into files if there is a folder for them."""

    folder: Path | None
    prefix: str = ""

    def add(
        self, name: str, size: tuple[float, float], plot: Callable[..., None], *arguments: object
    ) -> str:
        figure = Figure(size)
        plot(figure, *arguments)
        if self.folder:
            canvas.save(figure, self.folder / f"{self.prefix}{name}")
        return canvas.figure_uri(figure)

    def within(self, number: int, title: str) -> "Gallery":
        words = re.findall(r"[a-z0-9]+", title.lower())
        return Gallery(self.folder, f"{'-'.join([str(number), *words])[:60].rstrip('-')}-")


def section(
    stored: Stored, standing: Standing, progress: list[str], gallery: Gallery
) -> dict[str, Any]:
    data = leaders.data_of(stored.folders, standing)
    found = leaders.leaders(stored.folders, standing, data)
    analysis = why.explain(stored.folders, standing)
    return {
        "standing": standing,
        "finding": wording.finding(standing),
        "field": wording.field(standing),
        "sheet": sheets.sheet(standing, progress, MOST_LINES),
        "aliases": _aliases(standing),
        "plots": _overview(stored, standing, gallery),
        "data": data,
        "samples": [*map(canvas.image_uri, data.samples)] if data else [],
        "leaders": [_leader(one, number, gallery) for number, one in enumerate(found, 1)],
        "why": analysis and _why(analysis, standing, gallery),
        "provenance": _provenance(stored, standing),
    }


def _aliases(standing: Standing) -> list[list[str]]:
    """The other variants of each line of the leaderboard, for its search."""
    variants = standing.setting.variants
    others = variants[variants["line"].duplicated()]
    kept = others[others["filter"].str.len().cumsum() <= _MOST_SEARCHED_CHARACTERS]
    names = kept.groupby("line")["filter"].apply(list).to_dict()
    return [names.get(line, []) for line in standing.shown(MOST_LINES).index]


def _overview(stored: Stored, standing: Standing, gallery: Gallery) -> dict[str, str]:
    images = {}
    shown = standing.shown(_INTERVALS)
    if shown[gain_column("raw")].notna().any():
        size = (WIDTH, _height(shown["filter"].tolist()))
        images["gains"] = gallery.add("gains", size, plots.gains, standing, _INTERVALS)
    if (grid := series.operation_grid(standing)) is not None:
        images["heat_map"] = gallery.add("heat-map", (7.4, 6.2), plots.heat_map, grid, standing)
    if curves := series.epoch_curves(stored.folders, standing, leaders.LEADERS):
        images["curves"] = gallery.add("learning-curves", (WIDTH, 3.6), plots.epoch_curves, curves)
    return images


def _height(names: list[str]) -> float:
    return 0.7 + len(names) * (0.34 if any("\n" in canvas.label(name) for name in names) else 0.23)


def _leader(leader: leaders.Leader, number: int, gallery: Gallery) -> dict[str, Any]:
    strips = []
    if leader.channels is not None:
        limit = max(float(np.abs(leader.channels).max()), 1)
        by_channel = np.moveaxis(leader.channels, -1, 0)[:_MOST_CHANNELS]
        strips = [[canvas.channel_uri(image, limit) for image in strip] for strip in by_channel]
    confusion = None
    if leader.confusion is not None:
        confusion = gallery.add(
            f"confusion-{number}", (3.6, 3.6), plots.confusion, leader.confusion
        )
    return vars(leader) | {"strips": strips, "confusion": confusion}


def _why(analysis: why.Why, standing: Standing, gallery: Gallery) -> dict[str, Any]:
    shown: dict[str, Any] = {"statements": statements.statements(analysis, standing)}
    if analysis.effects:
        table = extremes(analysis.effects.table)
        size = (WIDTH, _height(table.index.tolist()))
        shown["plot"] = gallery.add("channels", size, plots.effects, table, standing.metric)
        shown["plotted"] = len(table)
    if set(analysis.explained) - {"channels"}:
        shown["scatter"] = gallery.add(
            "predictors", (WIDTH, 3.0), plots.predictors, analysis, standing.metric
        )
    return vars(analysis) | shown


def extremes(effects: pd.DataFrame) -> pd.DataFrame:
    """The best and worst channels, as many as one plot holds."""
    if len(effects) <= _MOST_EFFECTS:
        return effects
    return pd.concat([effects.head(_MOST_EFFECTS // 2), effects.tail(_MOST_EFFECTS // 2)])


def _provenance(stored: Stored, standing: Standing) -> dict[str, Any]:
    setting = standing.setting
    used = read(stored.folders, "results", ["device", "versions"], setting_id=[setting.id])
    settings = {
        name.replace("_", " "): setting.shared[name]
        for name in (*schema.SETTINGS.names, "train_size", "val_size", "test_size")
        if setting.shared[name]
    }
    commands = stored.plans.loc[stored.plans["setting_id"] == setting.id, "command"]
    return {
        "settings": settings,
        "software": used.group_by(used.column_names).aggregate([]).to_pylist(),
        "commands": commands.drop_duplicates().tolist(),
    }

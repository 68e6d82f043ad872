"""The report's plots. Each draws on the figure, or part of a figure, that it is given."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import FigureBase
from matplotlib.ticker import MaxNLocator, NullLocator

from filters import CONTROLS
from sweep.analysis.standings import Standing, gain_column
from sweep.analysis.why import Why
from sweep.report.canvas import BLUE, GRAY, ORANGE, label
from sweep.report.statements import PREDICTORS
from sweep.report.wording import METRIC_NAMES, score_name

_DASHES = dict(zip(CONTROLS, ["--", ":", "-."], strict=True))
_PARTS = {"train": "Training", "val": "Validation"}
_MOST_CLASS_LABELS, _MOST_CLASS_NUMBERS = 50, 12


def gains(figure: FigureBase, standing: Standing, top: int) -> None:
    lines = standing.shown(top)
    column = gain_column("raw")
    table = lines[[column, f"{column}_low", f"{column}_high"]]
    colours = np.where(lines["tied_with_best"], BLUE, ORANGE)
    axes = figure.subplots()
    _intervals(
        axes,
        table,
        lines["filter"].tolist(),
        np.where(lines["kind"] == "control", GRAY, colours).tolist(),
    )
    axes.set_xlabel(f"Test {METRIC_NAMES[standing.metric]} over raw pixels (points)")


def effects(figure: FigureBase, table: pd.DataFrame, metric: str) -> None:
    colours = np.select([table["low"] > 0, table["high"] < 0], [BLUE, ORANGE], GRAY)
    axes = figure.subplots()
    _intervals(axes, table[["effect", "low", "high"]], table.index.tolist(), colours.tolist())
    axes.set_xlabel(f"Effect of the channel on test {METRIC_NAMES[metric]} (points)")


def _intervals(axes: Axes, table: pd.DataFrame, names: list[str], colours: list[str]) -> None:
    middle, low, high = 100 * table.to_numpy(float).T
    rows = np.arange(len(table))
    axes.axvline(0, color="black", linewidth=0.8)
    axes.hlines(rows, low, high, colours, linewidth=1.6)
    axes.scatter(middle, rows, c=colours, s=22, zorder=3)
    axes.set_yticks(rows, [label(name) for name in names])
    axes.set_ylim(len(rows) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    axes.grid(axis="x")


def heat_map(figure: FigureBase, grid: pd.DataFrame, standing: Standing) -> None:
    axes = figure.subplots()
    image = axes.imshow(100 * grid.to_numpy(float), interpolation="none")
    names, size = [label(name, 22, 1) for name in grid.index], min(8, 260 / len(grid))
    axes.set_xticks(range(len(grid)), names, rotation=90, fontsize=size)
    axes.set_yticks(range(len(grid)), names, fontsize=size)
    axes.set(xlabel="Second operation", ylabel="First operation")
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    figure.colorbar(image, shrink=0.8, label=f"{score_name(standing).capitalize()} (%)")


def epoch_curves(figure: FigureBase, curves: dict[str, pd.DataFrame]) -> None:
    part = "val" if "val_loss_curve" in curves else "train"
    shown = dict.fromkeys([f"{part}_accuracy_curve", f"{part}_loss_curve", "train_loss_curve"])
    columns = [column for column in shown if column in curves]
    for axes, column in zip(
        figure.subplots(1, len(columns), squeeze=False)[0], columns, strict=True
    ):
        part, measure, _ = column.split("_")
        accuracy = measure == "accuracy"
        _lines(axes, curves[column] * (100 if accuracy else 1))
        axes.set(xlabel="Epoch", title=f"{_PARTS[part]} {measure}{' (%)' * accuracy}")
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    _legend(figure, axes, curves[columns[0]])


def size_curve(figure: FigureBase, scores: pd.DataFrame, metric: str) -> None:
    axes = figure.subplots()
    _lines(axes, 100 * scores, marker="o")
    axes.set(xscale="log", xlabel="Training images", ylabel=f"Test {METRIC_NAMES[metric]} (%)")
    axes.set_xticks(scores.index, [f"{size:,}" for size in scores.index])
    axes.xaxis.set_minor_locator(NullLocator())
    _legend(figure, axes, scores)


def _lines(axes: Axes, curves: pd.DataFrame, marker: str = "") -> None:
    for name, curve in curves.items():
        colour = "black" if name in _DASHES else None
        dashes = _DASHES.get(str(name), "-")
        axes.plot(curve, color=colour, linestyle=dashes, linewidth=1.2, marker=marker, markersize=3)
    axes.grid()


def _legend(figure: FigureBase, axes: Axes, curves: pd.DataFrame) -> None:
    names = [label(name, 40) for name in curves.columns]
    columns = 4 if max(map(len, names)) < 26 else 3
    figure.legend(list(axes.get_lines()), names, loc="outside lower center", ncols=columns)


def predictors(figure: FigureBase, why: Why, metric: str) -> None:
    names = [name for name in why.explained if name != "channels"]
    panels = figure.subplots(1, len(names), sharey=True, squeeze=False)[0]
    for axes, name in zip(panels, names, strict=True):
        x = why.filters[name].to_numpy()
        if name != "entropy":
            codes, levels = pd.factorize(x, sort=True)
            # Sideways jitter shows how many filters a level has.
            x = codes + np.random.default_rng(0).uniform(-0.2, 0.2, len(codes))
            ticks = [label(str(level), 10, 1) for level in levels]
            axes.set_xticks(range(len(levels)), ticks, fontsize=8)
        axes.scatter(
            x, 100 * why.filters["score"], s=10, alpha=0.55, linewidths=0, rasterized=len(x) > 2000
        )
        axes.set_xlabel(PREDICTORS[name].capitalize() + " (bits)" * (name == "entropy"))
        axes.set_title(f"R² = {why.explained[name]:z.2f}")
        axes.grid(axis="y")
    panels[0].set_ylabel(f"Test {METRIC_NAMES[metric]} (%)")


def confusion(figure: FigureBase, counts: pd.DataFrame) -> None:
    shares = 100 * counts.to_numpy() / np.maximum(counts.to_numpy().sum(axis=1, keepdims=True), 1)
    axes = figure.subplots()
    # A square root scale keeps rare mistakes visible beside the diagonal.
    axes.imshow(np.sqrt(shares), cmap="Blues", vmin=0, vmax=10, interpolation="none")
    axes.set(xlabel="Predicted class", ylabel="True class")
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    if len(counts) <= _MOST_CLASS_LABELS:
        names, size = [label(name, 12, 1) for name in counts.index], min(8, 170 / len(counts))
        angle = 90 if max(map(len, names)) > 2 else 0
        axes.set_xticks(range(len(names)), names, rotation=angle, fontsize=size)
        axes.set_yticks(range(len(names)), names, fontsize=size)
    if len(counts) <= _MOST_CLASS_NUMBERS:
        for row, column in np.argwhere(shares > 0.5):
            share = shares[row, column]
            colour = "white" if share > 36 else "black"
            axes.text(
                column,
                row,
                f"{share:.0f}",
                color=colour,
                ha="center",
                va="center",
                size=7,
                in_layout=False,
            )

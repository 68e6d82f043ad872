"""Draw the README's figure from a results folder: the heat map beside the channels' effects.

qpf run --data mnist --out outputs/mnist
python scripts/readme_figure.py outputs/mnist
"""

import argparse
from pathlib import Path

from matplotlib.figure import Figure

from filters.errors import InputError
from sweep.analysis import why
from sweep.analysis.standings import standings
from sweep.analysis.stored import load
from sweep.report import canvas, plots, series
from sweep.report.sections import extremes

IMAGES = Path(__file__).resolve().parents[1] / "docs" / "images"


def draw(folder: Path, out: Path) -> None:
    stored = load([folder])
    ranked = standings(stored)
    if len(ranked) != 1:
        raise InputError(f"{folder} holds {len(ranked)} settings. Give a folder with one.")
    (standing,) = ranked
    grid, analysis = series.operation_grid(standing), why.explain(stored.folders, standing)
    if grid is None or analysis is None or analysis.effects is None:
        raise InputError(
            f"{folder} is not a sweep of all pairs of operations. Run the default one."
        )
    with canvas.style():
        figure = Figure((11.5, 5))
        halves = figure.add_gridspec(1, 2, width_ratios=[1.05, 1], wspace=0.03)
        left, right = figure.add_subfigure(halves[0]), figure.add_subfigure(halves[1])
        plots.heat_map(left, grid, standing)
        left.suptitle(f"{grid.count().sum()} circuits, {len(standing.filters)} distinct filters")
        plots.effects(right, extremes(analysis.effects.table), standing.metric)
        right.suptitle(f"Channels predict {analysis.explained['channels']:.0%} of the variance")
        out.parent.mkdir(parents=True, exist_ok=True)
        figure.savefig(out, dpi=130)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path, help="the results of one default sweep")
    parser.add_argument("--out", type=Path, default=IMAGES / "mnist-sweep.png")
    arguments = parser.parse_args()
    try:
        draw(arguments.folder, arguments.out)
    except InputError as error:
        parser.error(str(error))
    print(arguments.out)


if __name__ == "__main__":
    main()

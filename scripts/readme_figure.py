"""Draw the README's figure from a results folder: the heat map beside the channels' effects.

qpf run --data mnist --out outputs/mnist
python scripts/readme_figure.py outputs/mnist
"""

import argparse
from pathlib import Path

from matplotlib.figure import Figure

from filters.errors import InputError
from sweep.analysis.predictors import regress
from sweep.analysis.ranking import rank_settings
from sweep.analysis.results import Results
from sweep.analysis.series import scores_by_operation
from sweep.report import canvas, plots

IMAGES = Path(__file__).resolve().parents[1] / "docs" / "images"


def draw(folder: Path, out: Path) -> None:
    rankings = rank_settings(Results(folder))
    if len(rankings) != 1:
        raise InputError(f"{folder} holds {len(rankings)} settings. Give a folder with one.")
    (ranking,) = rankings
    grid, fits = scores_by_operation(ranking), regress(ranking)
    if grid is None or fits is None or fits.effects is None:
        raise InputError(
            f"{folder} is not a sweep of all pairs of operations. Run the default one."
        )
    with canvas.style():
        figure = Figure((11.5, 5))
        halves = figure.add_gridspec(1, 2, width_ratios=[1.05, 1], wspace=0.03)
        left, right = figure.add_subfigure(halves[0]), figure.add_subfigure(halves[1])
        plots.heat_map(left, grid, ranking)
        left.suptitle(f"{grid.count().sum()} circuits, {len(ranking.filters)} distinct filters")
        plots.effects(right, plots.extremes(fits.effects.table), ranking)
        right.suptitle(f"Channels predict {fits.r_squared['channels']:.0%} of the variance")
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

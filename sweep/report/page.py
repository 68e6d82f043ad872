"""Assembling the page and writing it."""

import os
from collections.abc import Sequence
from pathlib import Path

import jinja2

from filters.errors import InputError
from sweep.analysis.combined import combine
from sweep.analysis.standings import Standing, gain_column, standings
from sweep.analysis.stored import Location, Stored, load
from sweep.report import canvas, escape, leaders, plots, series, wording
from sweep.report.sections import MOST_LINES, WIDTH, Gallery, section
from sweep.report.sheets import FILTER, combined_sheet
from sweep.report.statements import PREDICTORS
from sweep.storage import outputs


def write_report(
    *folders: Location | Sequence[Location],
    out: str | os.PathLike[str] | None = None,
    figures: str | os.PathLike[str] | None = None,
    metric: str | None = None,
) -> Path:
    """Write the report, by default as `report.html` in the first folder, and return its path.

    `figures` names a folder that gets every plot as PDF and PNG.
    """
    stored = load(folders)
    ranked = standings(stored, metric)
    if not ranked:
        raise InputError(
            f"No trial has finished in {', '.join(str(one.path) for one in stored.folders)}, so "
            "there is nothing to report. See `qpf status`, or resume the sweep with `qpf run`."
        )
    path = stored.folders[0].path / "report.html" if out is None else Path(out)
    gallery = Gallery(None if figures is None else Path(figures))
    try:
        if path.is_dir():
            path /= "report.html"
        outputs.REPORT.check(path)
        with canvas.style():
            page = _page(stored, ranked, gallery).encode()
        outputs.REPORT.write(path, lambda file: file.write(page))
    except OSError as error:
        raise InputError(
            f"Cannot write {error.filename or path}: {error.strerror}. "
            "Choose another --out or --figures."
        ) from error
    return path


def _page(stored: Stored, ranked: list[Standing], gallery: Gallery) -> str:
    progress = wording.progress(stored)
    galleries = {
        one: gallery.within(number, one.setting.title) if len(ranked) > 1 else gallery
        for number, one in enumerate(ranked, 1)
    }
    sizes = {
        one: galleries[one].add("train-size", (WIDTH, 4), plots.size_curve, scores, one.metric)
        for one, scores in series.size_curves(ranked, leaders.LEADERS)
    }
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("sweep.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "percent": wording.percent,
        "points": wording.points,
        "counted": wording.count,
        "plain": escape.plain,
        "gain_column": gain_column,
    }
    return environment.get_template("report.html").render(
        sections=[
            section(stored, one, progress.get(one.setting.id, []), galleries[one]) for one in ranked
        ],
        combined=[combined_sheet(view, MOST_LINES) for view in combine(ranked) if len(view.lines)],
        sizes=sizes,
        filter_heading=FILTER,
        most_lines=MOST_LINES,
        metric=wording.METRIC_NAMES[ranked[0].metric],
        parts=wording.PART_NAMES,
        predictors=PREDICTORS,
    )

"""The text that `qpf rank` prints."""

import logging
import textwrap
from collections.abc import Callable, Sequence

import pandas as pd
from rich.cells import cell_len

from filters.errors import InputError
from sweep.analysis.standings import as_frame, standings
from sweep.analysis.stored import Location, load
from sweep.report import escape, wording
from sweep.report.sheets import FILTER, Column, Sheet, sheets

log = logging.getLogger(__name__)

_PROSE_WIDTH = 80
_TABLE_WIDTH = 100


def render(
    *folders: Location | Sequence[Location],
    format: str = "table",
    metric: str | None = None,
    top: int | None = None,
    all: bool = False,
    settings: Sequence[str] | None = None,
) -> str:
    """The ranking as text with no colour, markup or final newline. See `rank` for the options."""
    if format not in FORMATS:
        raise InputError(f"Unknown format {format!r}. Use one of {', '.join(FORMATS)}.")
    stored = load(folders, settings)
    ranked = standings(stored, metric)
    progress = wording.progress(stored, settings)
    if format in _FOR_PEOPLE:
        return "\n\n".join(map(_FOR_PEOPLE[format], sheets(stored, ranked, progress, top, all)))
    for sheet in sheets(stored, ranked, progress, top=1):
        for caution in sheet.cautions:
            log.warning("%s", escape.plain(f"{sheet.title}: {caution}"))
    return _FOR_PROGRAMS[format](as_frame(ranked, top, all))


def _csv(frame: pd.DataFrame) -> str:
    texts = {
        str(name): frame[name].map(escape.spreadsheet)
        for name in frame.select_dtypes(exclude=["number", "bool"])
    }
    return frame.assign(**texts).to_csv(index=False, lineterminator="\n").rstrip("\n")


def _json(frame: pd.DataFrame) -> str:
    return frame.to_json(orient="records", indent=1, double_precision=15).replace("\\/", "/")


def _table(sheet: Sheet) -> str:
    def paragraph(text: str) -> str:
        return textwrap.fill(
            escape.plain(text), _PROSE_WIDTH, break_long_words=False, break_on_hyphens=False
        )

    blocks = [f"{escape.plain(sheet.title)}\n{paragraph(sheet.summary)}"]
    if sheet.columns:
        padded = [_padded(column) for column in sheet.columns]
        if sum(cell_len(cells[0]) + 2 for cells in padded) - 2 > _TABLE_WIDTH:
            # Long circuits go last, where they can run over without breaking up the numbers.
            padded.append(padded.pop([column.heading for column in sheet.columns].index(FILTER)))
        heading, *rows = ("  ".join(cells).rstrip() for cells in zip(*padded, strict=True))
        rule = "-" * min(max(map(cell_len, [heading, *rows])), _TABLE_WIDTH)
        ranks = sheet.columns[0].values or []
        body = [heading, rule]
        for row, rank, previous in zip(rows, ranks, [0, *ranks], strict=False):
            body += [""] * (rank > previous + 1) + [row]
        blocks.append("\n".join(body))
    notes = [*sheet.remarks, *(f"Note: {caution}" for caution in sheet.cautions)]
    return "\n\n".join([*blocks, *map(paragraph, notes)])


def _padded(column: Column) -> list[str]:
    cells = [escape.plain(cell) for cell in [column.heading, *column.cells]]
    sizes = [cell_len(cell) for cell in cells]
    width, left = max(sizes), column.values is None
    gaps = (" " * (width - size) for size in sizes)
    return [cell + gap if left else gap + cell for cell, gap in zip(cells, gaps, strict=True)]


def _markdown(sheet: Sheet) -> str:
    blocks = [f"### {escape.markdown(sheet.title)}", escape.markdown(sheet.summary)]
    if sheet.columns:
        columns = [
            [escape.markdown(column.heading), "---:", *column.cells]
            if column.values is not None
            else [escape.markdown(column.heading), "---", *map(escape.markdown, column.cells)]
            for column in sheet.columns
        ]
        blocks.append("\n".join(f"| {' | '.join(row)} |" for row in zip(*columns, strict=True)))
    return "\n\n".join([*blocks, *map(escape.markdown, [*sheet.remarks, *sheet.cautions])])


def _latex(sheet: Sheet) -> str:
    prose = " ".join([f"{sheet.title}:", sheet.summary, *sheet.remarks, *sheet.cautions])
    if not sheet.columns:
        return escape.latex(prose)
    columns = [map(escape.latex, [column.heading, *column.cells]) for column in sheet.columns]
    heading, *rows = (" & ".join(row) + r" \\" for row in zip(*columns, strict=True))
    alignment = "".join("l" if column.values is None else "r" for column in sheet.columns)
    return "\n".join(
        [
            r"\begin{table}",
            r"\centering\small",
            rf"\caption{{{escape.latex(prose)}}}",
            rf"\begin{{tabular}}{{{alignment}}}",
            *[r"\hline", heading, r"\hline", *rows, r"\hline"],
            r"\end{tabular}",
            r"\end{table}",
        ]
    )


_FOR_PEOPLE: dict[str, Callable[[Sheet], str]] = {
    "table": _table,
    "markdown": _markdown,
    "latex": _latex,
}
_FOR_PROGRAMS: dict[str, Callable[[pd.DataFrame], str]] = {"csv": _csv, "json": _json}
FORMATS = (*_FOR_PEOPLE, *_FOR_PROGRAMS)

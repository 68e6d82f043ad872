"""`qpf rank`: the filters in order, with their gains over the controls."""

import logging
from collections.abc import Sequence

import pandas as pd

from filters.errors import one_of
from sweep.analysis.ranking import as_frame, rank_settings
from sweep.analysis.results import Location, Results
from sweep.report import escape
from sweep.report.formats import FOR_PEOPLE, FOR_PROGRAMS
from sweep.report.tables import all_tables

log = logging.getLogger(__name__)


def rank(
    *folders: Location | Sequence[Location],
    metric: str | None = None,
    top: int | None = None,
    all: bool = False,
    settings: Sequence[str] | None = None,
) -> pd.DataFrame:
    """Rank the distinct filters and the controls within each setting.

    Args:
        folders: Results folders, or lists of them. A trial stored twice counts once.
        metric: `accuracy`, `balanced_accuracy` or `macro_f1`. The default is the newest run's.
        top: Keep only this many filters of each setting, and the controls.
        all: Give each variant a row, with the figures and rank of its filter.
        settings: Keep only the settings with these ids.

    Returns:
        One row for each filter and control, best first within each setting, with mean scores,
        `gain_over_raw` and its interval, and `tied_with_best`. docs/ranking.md lists all columns.
    """
    return as_frame(rank_settings(Results(*folders, settings=settings), metric), top, all)


def render(
    *folders: Location | Sequence[Location],
    format: str = "table",
    metric: str | None = None,
    top: int | None = None,
    all: bool = False,
    settings: Sequence[str] | None = None,
) -> str:
    """Return the ranking as `qpf rank` prints it, with no colour and no final newline.

    Args:
        folders, metric, top, all, settings: As for `rank`.
        format: `table`, `markdown` or `latex`, which include the findings and notes; or `csv` or
            `json`, which hold the rows from `rank` while the notes are logged as warnings.
    """
    one_of("format", format, FOR_PEOPLE | FOR_PROGRAMS)
    results = Results(*folders, settings=settings)
    rankings = rank_settings(results, metric)
    if format in FOR_PEOPLE:
        return "\n\n".join(map(FOR_PEOPLE[format], all_tables(results, rankings, top, all)))
    for table in all_tables(results, rankings, top=1):
        for caution in table.cautions:
            log.warning("%s", escape.plain(f"{table.title}: {caution}"))
    return FOR_PROGRAMS[format](as_frame(rankings, top, all))

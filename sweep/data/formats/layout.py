"""Where a table has its images."""

from collections.abc import Sequence
from dataclasses import dataclass

from sweep.data.formats import cells, columns
from sweep.data.formats.table import Table
from sweep.data.reading import Request


@dataclass(frozen=True)
class Layout:
    """Where a table has its images: in `pixels` columns that make a `shape`, or in one `cell`."""

    table: Table
    pixels: Sequence[int] = ()
    shape: tuple[int, ...] = ()
    cell: int | None = None
    has_pictures: bool = False


def layout_of(table: Table, request: Request, *, follow_paths: bool = False) -> Layout:
    """Return where a table has its images. With `follow_paths`, they may be files that it names."""
    table.name_columns()
    if (cell := cells.picture_column(table)) is not None:
        return Layout(table, cell=cell, has_pictures=True)
    taken = [columns.find(table, n) for n in (request.label_column, request.group_column) if n]
    if not columns.numbered_runs(table, taken):
        if (cell := cells.array_column(table, taken)) is not None:
            return Layout(table, cell=cell)
        if follow_paths and (cell := cells.path_column(table)) is not None:
            return Layout(table, cell=cell, has_pictures=True)
    return Layout(table, *columns.pixel_columns(table, taken))

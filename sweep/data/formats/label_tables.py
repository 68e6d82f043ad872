"""Tables that name pictures, and give their labels, splits or groups."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from filters.errors import InputError
from sweep.data.formats import cells, columns
from sweep.data.formats.listing import is_mask_folder, is_picture
from sweep.data.formats.matching import Index, sole_role
from sweep.data.formats.table import Table, opened
from sweep.data.labels import are_one_hot, objects
from sweep.data.reading import Array, Request, counted, words

_FILE_WORDS = {"image", "img", "file", "filename", "fname", "path", "filepath", "name", "id"}
# A table with this many numbered columns holds images of its own.
_FEWEST_PIXELS = 36
# What a cell costs while it is a Python object.
_BYTES_A_CELL = 64


@dataclass(frozen=True)
class LabelTable:
    """The rows of a table whose pictures are there.

    `cells` are those rows' cells for every column but the file names, `roles` their splits where
    the table gives them, and `places` what `table.where` takes.
    """

    table: Table
    pictures: list[str]
    cells: dict[int, list[Any]]
    roles: Sequence[str | None]
    places: list[int]
    by_number: bool
    """Whether the pictures are named by bare numbers, which can match by chance."""

    def values(self, column: int) -> Array:
        """Return a column as labels or groups, with None for a missing one."""
        return self.table.labels(column, self.cells[column])

    def others(self, request: Request) -> dict[int, str]:
        """Return the names of the columns that could hold labels."""
        group = columns.find(self.table, request.group_column) if request.group_column else None
        names = {at: self.table.names[at] for at in self.cells if at != group}
        return {at: n for at, n in names.items() if n and not n.startswith("Unnamed: ")}

    def named_labels(self, request: Request) -> tuple[str, Array] | None:
        """Return the name and values of the column that is known by its name to hold labels."""
        wanted = [columns.plain(request.label_column)] if request.label_column else []
        names = {columns.plain(name): at for at, name in self.others(request).items()}
        # Beside a file's name, y is more often a coordinate than a label.
        usual = [name for name in columns.LABEL_NAMES if name != "y" or "x" not in names]
        found = [names[name] for name in wanted or usual if name in names]
        if not found:
            return None
        columns.find(self.table, self.table.names[found[0]])  # Refuses a name that comes twice.
        first, *rivals = (self.values(at) for at in found)
        if not all(divide_alike(first, rival) for rival in rivals):
            choices = ", ".join(self.table.names[at] for at in found)
            raise InputError(
                f"{self.table.origin} has several columns that could hold the labels. "
                f"Choose one with --label-column: {choices}."
            )
        return f"column {self.table.names[found[0]]}", first

    def one_hot_labels(self, request: Request) -> tuple[str, Array] | None:
        """Return the labels of a table whose other columns are one for each class."""
        # ISIC's tables of test labels also weigh each image for its contest's score.
        names = {at: n for at, n in self.others(request).items() if "weight" not in words(n)}
        try:
            grid = np.array([self.values(at) for at in names], float).T
        except (ValueError, TypeError):
            return None
        if len(names) < 2 or not are_one_hot(grid).all():
            return None
        return "one-hot columns", objects(list(names.values()))[grid.argmax(axis=1)]

    def only_labels(self, request: Request) -> tuple[str, Array] | None:
        """Return the labels of a table with one other column, if its values could be classes."""
        names = self.others(request)
        if len(names) != 1:
            return None
        ((at, name),) = names.items()
        values = self.values(at)
        return (f"column {name}", values) if 1 < len(set(map(str, values))) < len(values) else None


def read(path: Path, index: Index, request: Request, notes: list[str]) -> LabelTable | None:
    """Return the rows of a table that name pictures, or None if it does not list them."""
    table = opened(path)
    runs = columns.numbered_runs(table, ())
    if any(len(run) >= _FEWEST_PIXELS for run in runs) or cells.picture_column(table) is not None:
        return None
    beside = Path(os.path.relpath(path.parent, index.folder)).as_posix()
    beside = "" if beside.startswith(".") else beside
    found, places = _all_cells(table, request)
    names = _file_column(table, found, index, beside, request)
    if names is None:
        return None
    column, candidates = names
    (header,) = index.candidates([table.names[column]], beside)
    if header and header not in candidates:
        # What was taken for the header is the first row.
        found = {at: [table.names[at], *own] for at, own in found.items()}
        places, candidates = [1, *places], [header, *candidates]
        table.names = [f"{at + 1}" for at in range(len(table.names))]
    names_of_files = [str(cell) for cell in found.pop(column)]
    taken = [columns.find(table, n) for n in (request.label_column, request.group_column) if n]
    split = columns.split_column(table, [column, *taken])
    notes += table.notes
    said = None if split is None else columns.roles(table, split, found.pop(split), notes)
    roles: Sequence[str | None] = said or [sole_role(path.name)] * len(places)
    pictures = [index.chosen(*row) for row in zip(names_of_files, candidates, roles, strict=True)]
    absent = [name for name, picture in zip(names_of_files, pictures, strict=True) if not picture]
    notes += counted(f"Listed in {path.name} but not found", absent)
    rows = [row for row, picture in enumerate(pictures) if picture]
    if not rows:
        return None
    return LabelTable(
        table,
        [picture for picture in pictures if picture],
        {at: [own[row] for row in rows] for at, own in found.items()},
        [roles[row] for row in rows],
        [places[row] for row in rows],
        all(name.isdigit() for name in names_of_files),
    )


def divide_alike(first: Sequence[object] | Array, second: Sequence[object] | Array) -> bool:
    """Return whether two labellings of the same pictures differ only in their classes' names."""
    pairs = set(zip(map(str, first), map(str, second), strict=True))
    return len(pairs) == len({a for a, _ in pairs}) == len({b for _, b in pairs})


def _all_cells(table: Table, request: Request) -> tuple[dict[int, list[Any]], list[int]]:
    """Return the cells of each column, and the place of each row."""
    every = range(len(table.names))
    blocks, rows = [], 0
    for block in table.blocks((), every):
        blocks.append(block)
        rows += len(block.places)
        size = max(rows, table.count) * len(every) * _BYTES_A_CELL
        request.require(size, f"The cells of {table.origin} are")
    found = {at: list(chain.from_iterable(block.cells[at] for block in blocks)) for at in every}
    return found, [place for block in blocks for place in block.places]


def _file_column(
    table: Table, found: dict[int, list[Any]], index: Index, beside: str, request: Request
) -> tuple[int, list[Sequence[str]]] | None:
    """Return the column that names the pictures, and the candidates for each of its cells."""
    labelling = (*columns.LABEL_NAMES, columns.plain(request.label_column or "label"))
    ranked = []
    for at, own in found.items():
        name = table.names[at]
        if not own or columns.plain(name) in labelling or not isinstance(own[0], str | int):
            continue
        candidates = index.candidates(own, beside)
        matched = len({cell for cell, pictures in zip(own, candidates, strict=True) if pictures})
        has_extension = is_picture(str(own[0]).strip())
        if matched and (has_extension or 2 * matched >= min(len(own), index.count)):
            is_mask = any(map(is_mask_folder, words(name)))
            rank = (not is_mask, has_extension, bool(_FILE_WORDS & {*words(name)}), matched)
            ranked.append((rank, at, candidates))
    best = [column for column in ranked if column[0] == max(rank for rank, *_ in ranked)]
    if any(candidates != best[0][2] for *_, candidates in best):
        choices = " and ".join(table.names[at] for _, at, _ in best)
        raise InputError(f"In {table.origin}, both {choices} name pictures. Keep one of them.")
    return best[0][1:] if best else None

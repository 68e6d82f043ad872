"""Tables that name pictures, and give their labels, roles or groups."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from filters.errors import InputError
from sweep.data.formats.image_columns import picture_column
from sweep.data.formats.listing import is_mask_folder, is_picture
from sweep.data.formats.matching import PictureIndex, sole_role
from sweep.data.formats.table import LABEL_NAMES, Table, column_key
from sweep.data.formats.table_files import open_table
from sweep.data.labels import are_one_hot, object_array
from sweep.data.reading import Array, LoadOptions, count_note, words

_FILE_WORDS = {"image", "img", "file", "filename", "fname", "path", "filepath", "name", "id"}
_UNNAMED = re.compile("$|unnamed: ")  # As pandas writes its index, and reads it back.
# A table with this many numbered columns holds images of its own.
_FEWEST_PIXELS = 36
# What a cell costs while it is a Python object.
_BYTES_A_CELL = 64


@dataclass(frozen=True)
class LabelTable:
    """The rows of a table whose pictures are there.

    `cells` are those rows' cells for every column but the file names and roles, `roles` their
    roles where the table gives them, and `positions` what `table.where` takes. `choices` are the
    names of the columns that could hold labels.
    """

    table: Table
    pictures: list[str]
    cells: dict[int, list[Any]]
    roles: Sequence[str | None]
    positions: list[int]
    choices: dict[int, str]
    by_number: bool
    """Whether the pictures are named by bare numbers, which can match by chance."""

    def values(self, column: int) -> Array:
        """Return a column as labels or groups, with None for a missing one."""
        return self.table.labels(column, self.cells[column])

    def named_labels(self, wanted: str | None) -> tuple[str, Array] | None:
        """Return the name and values of the column that is known by its name to hold labels."""
        # Beside a file's name, y is more often a coordinate than a label.
        usual = [name for name in LABEL_NAMES if name != "y" or "x" not in self.table.keys]
        named = map(self.table.find, [wanted] if wanted else usual)
        found = [at for at in named if at is not None and at in self.choices]
        if not found:
            return None
        first, *others = (self.values(at) for at in found)
        if not all(same_partition(first, other) for other in others):
            choices = ", ".join(self.table.names[at] for at in found)
            raise InputError(
                f"{self.table.origin} has several columns that could hold the labels. "
                f"Choose one with --label-column: {choices}."
            )
        return f"column {self.table.names[found[0]]}", first

    def one_hot_labels(self) -> tuple[str, Array] | None:
        """Return the labels of a table whose other columns are one for each class."""
        # ISIC's tables of test labels also weigh each image for its contest's score.
        names = {at: n for at, n in self.choices.items() if "weight" not in words(n)}
        try:
            grid = np.array([self.values(at) for at in names], float).T
        except (ValueError, TypeError):
            return None
        if len(names) < 2 or not are_one_hot(grid).all():
            return None
        return "one-hot columns", object_array(list(names.values()))[grid.argmax(axis=1)]

    def only_labels(self) -> tuple[str, Array] | None:
        """Return the labels of a table with one other column, if its values could be classes."""
        if len(self.choices) != 1:
            return None
        ((at, name),) = self.choices.items()
        values = self.values(at)
        return (f"column {name}", values) if 1 < len(set(map(str, values))) < len(values) else None


def read(path: Path, index: PictureIndex, options: LoadOptions) -> LabelTable | None:
    """Return the rows of a table that name pictures, or None if it does not list them."""
    table = open_table(path)
    longest = max(map(len, table.numbered_columns()), default=0)
    if longest >= _FEWEST_PIXELS or picture_column(table) is not None:
        return None
    found, positions = _all_cells(table, options)
    if (names := _file_column(table, found, index, options)) is None:
        return None
    column, candidates = names
    (header,) = index.candidates([table.names[column]], path)
    if header and header not in candidates:
        # What was taken for the header is the first row.
        found = {at: [table.names[at], *own] for at, own in found.items()}
        positions, candidates = [1, *positions], [header, *candidates]
        table.set_names([f"{at + 1}" for at in range(len(table.names))])
    file_names = [str(cell) for cell in found.pop(column)]
    split = table.role_column([column, *map(table.find, options.columns)])
    stated = None if split is None else table.roles(split, found.pop(split))
    roles: Sequence[str | None] = stated or [sole_role(path.name)] * len(positions)
    pictures = [index.choose(*row) for row in zip(file_names, candidates, roles, strict=True)]
    absent = [name for name, picture in zip(file_names, pictures, strict=True) if not picture]
    table.notes += count_note(f"Listed in {path.name} but not found", absent)
    rows = [row for row, picture in enumerate(pictures) if picture]
    if not rows:
        return None
    group = table.find(options.group_column) if options.group_column else None
    return LabelTable(
        table,
        [picture for picture in pictures if picture],
        {at: [own[row] for row in rows] for at, own in found.items()},
        [roles[row] for row in rows],
        [positions[row] for row in rows],
        {at: table.names[at] for at in found if at != group and not _UNNAMED.match(table.keys[at])},
        all(name.isdigit() for name in file_names),
    )


def same_partition(first: Sequence[object] | Array, second: Sequence[object] | Array) -> bool:
    """Return whether two labellings of the same pictures differ only in their classes' names."""
    pairs = set(zip(map(str, first), map(str, second), strict=True))
    return len(pairs) == len({a for a, _ in pairs}) == len({b for _, b in pairs})


def _all_cells(table: Table, options: LoadOptions) -> tuple[dict[int, list[Any]], list[int]]:
    """Return the cells of each column, and the position of each row."""
    cells: dict[int, list[Any]] = {at: [] for at in range(len(table.names))}
    positions: list[int] = []
    for chunk in table.chunks((), list(cells)):
        positions += chunk.positions
        for at, own in cells.items():
            own += chunk.cells[at]
        size = max(len(positions), table.count) * len(cells) * _BYTES_A_CELL
        options.check_memory(size, f"The cells of {table.origin} are")
    return cells, positions


def _file_column(
    table: Table, found: dict[int, list[Any]], index: PictureIndex, options: LoadOptions
) -> tuple[int, list[Sequence[str]]] | None:
    """Return the column that names the pictures, and the candidates for each of its cells."""
    label_keys = (*LABEL_NAMES, column_key(options.label_column or "label"))
    ranked = []
    for at, own in found.items():
        name = table.names[at]
        if not own or table.keys[at] in label_keys or not isinstance(own[0], str | int):
            continue
        candidates = index.candidates(own, Path(table.origin))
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

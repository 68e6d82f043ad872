"""Which column of a table holds the labels, the groups, the splits and the pixels."""

import difflib
import re
from collections import defaultdict
from collections.abc import Collection, Sequence

import numpy as np

from filters.errors import InputError
from sweep.data.formats.table import Table
from sweep.data.labels import tidy
from sweep.data.reading import ROLE_WORDS, listed, words
from sweep.data.shapes import square_shape

# In order of preference.
LABEL_NAMES = (
    *("label", "labels", "class", "target", "fine_label", "category", "digit", "dx", "y"),
    *("classid", "class_id", "emotion"),
)
FEWEST_PIXELS = 4
_SPLIT_NAMES = ("split", "usage", "set", "subset", "partition", "dataset", "data set")
# FER2013 ranked entries on its public test images while the contest ran, as validation does.
_SPLIT_VALUES = ROLE_WORDS | {"publictest": "val", "privatetest": "test"}


def find(table: Table, name: str) -> int | None:
    """Return the column of that name in any letter case, or None."""
    found = [at for at, own in enumerate(table.names) if plain(own) == plain(name)]
    if len(found) > 1:
        raise InputError(f"{table.origin} has {len(found)} columns named {name}. Keep one.")
    return found[0] if found else None


def chosen(table: Table, name: str, option: str) -> int:
    """Return the column that an option names."""
    column = find(table, name)
    if column is None:
        near = difflib.get_close_matches(name, table.names, n=1)
        raise InputError(
            f"{option} {name}: {table.origin} has no such column among {listed(table.names, 12)}."
            + (f" Did you mean {near[0]}?" if near else "")
        )
    return column


def label_column(table: Table, wanted: str | None) -> int | None:
    """Return the column that is wanted, or else the first of `LABEL_NAMES`, or None."""
    found = (find(table, name) for name in ([wanted] if wanted else LABEL_NAMES))
    return next((column for column in found if column is not None), None)


def split_column(table: Table, taken: Collection[int | None]) -> int | None:
    """Return the column whose name says that it may hold each row's split, or None."""
    names = {plain(name): at for at, name in enumerate(table.names) if at not in taken}
    return next((names[name] for name in _SPLIT_NAMES if name in names), None)


def split_of(cell: object) -> str | None:
    """Return the split that a cell of a split column stands for, or None."""
    return _SPLIT_VALUES.get("".join(words(tidy(str(cell)))))


def roles(
    table: Table, column: int | None, cells: Sequence[object], notes: list[str]
) -> list[str] | None:
    """Return each row's split from a split column's cells, or None if they are something else."""
    if column is None:
        return None
    known = {cell: role for cell in set(map(str, cells)) if (role := split_of(cell))}
    other = next((cell for cell in map(str, cells) if cell not in known), None)
    if other is None:
        return [known[str(cell)] for cell in cells]
    notes.append(
        f"The column {table.names[column]} of {table.name} is not used, since {other[:40]!r} is "
        "not train, val or test."
    )
    return None


def numbered_runs(table: Table, taken: Collection[int | None]) -> list[list[int]]:
    """Return each run of columns whose names differ only in their numbers, in their order."""
    runs: dict[str, list[int]] = defaultdict(list)
    for at, name in enumerate(table.names):
        if at not in taken and (stem := re.sub(r"\d+", "#", plain(name))) != plain(name):
            runs[stem].append(at)
    return [
        sorted(run, key=lambda at: _numbers(table.names[at]))
        for run in runs.values()
        if len(run) >= FEWEST_PIXELS
    ]


def pixel_columns(table: Table, taken: Collection[int | None]) -> tuple[list[int], tuple[int, ...]]:
    """Return the pixel columns in row-major order, and the shape to give each row.

    They are `pixel0`, `pixel1`, ... for a square image, or `1x1`, `1x2`, ... for row and column.
    """
    names, runs = table.names, numbered_runs(table, taken)
    if len(runs) != 1:
        found = ", ".join(f"{names[run[0]]}, ..." for run in runs) or listed(names)
        raise InputError(
            f"{table.origin} needs one run of numbered pixel columns, such as pixel0, pixel1, ..., "
            f"or a column of images named image or pixels, but has {found}. If it labels "
            "pictures, pass it as --labels and their folder as --data."
        )
    (columns,) = runs
    grid = np.array([_numbers(names[at]) for at in columns])
    sides = tuple((np.ptp(grid, axis=0) + 1).tolist())
    if not len(np.unique(grid, axis=0)) == len(grid) == np.prod(sides, dtype=float):
        raise InputError(
            f"The {len(columns)} pixel columns of {table.origin}, {names[columns[0]]} to "
            f"{names[columns[-1]]}, skip or repeat a number. Expected each pixel once."
        )
    if len(sides) > 1:
        return columns, sides
    shape = square_shape(len(columns), table.origin)
    # Colour rows stay flat, since the order of their bands is decided for the whole data set.
    return columns, shape if shape[2] == 1 else sides


def plain(name: str) -> str:
    """Return a column's name as it is compared."""
    return tidy(name).lower()


def _numbers(name: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d{1,9}", name)))

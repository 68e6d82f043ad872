"""The base class for tables, and how their columns are found: labels, roles and pixels."""

import re
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from filters.errors import InputError, did_you_mean, join_names
from sweep.data.labels import clean_name, object_array
from sweep.data.reading import ROLE_WORDS, Array, words

# In order of preference.
LABEL_NAMES = (
    *("label", "labels", "class", "target", "fine_label", "category", "digit", "dx", "y"),
    *("classid", "class_id", "emotion"),
)
_ROLE_NAMES = ("split", "usage", "set", "subset", "partition", "dataset", "data set")
# FER2013 ranked entries on its public test images while the contest ran, as validation does.
_ROLE_CELLS = ROLE_WORDS | {"publictest": "val", "privatetest": "test"}
FEWEST_PIXELS = 4
_DIGITS = re.compile(r"\d+")
_CHUNK_VALUES = 1 << 21
_FEWEST_CHUNK_ROWS = 128


class Chunk(NamedTuple):
    """Some rows: (rows, columns) `numbers`, other columns' `cells`, and `positions` for `where`."""

    numbers: Array
    cells: dict[int, list[Any]]
    positions: Sequence[int]


class Table(ABC):
    """Named columns, read in chunks. `count` is the declared number of rows, or else 0."""

    def __init__(self, origin: str, names: Sequence[str], count: int = 0) -> None:
        self.origin, self.name, self.count = origin, Path(origin).name, count
        self.notes: list[str] = []
        self.set_names(names)

    @abstractmethod
    def first(self, column: int) -> object:
        """Return a column's first cell, or one of its kind. None will do for a number."""

    @abstractmethod
    def chunks(self, numbers: Sequence[int], cells: Sequence[int]) -> Iterator[Chunk]:
        """Yield all rows, with some columns as one array of numbers and some as cells."""

    def labels(self, column: int, cells: list[Any]) -> Array:
        """Return a column's cells as labels or groups, with None for a missing one."""
        return object_array([cell.tolist() if hasattr(cell, "tolist") else cell for cell in cells])

    def infer_header(self) -> None:  # noqa: B027 - most kinds of table always have a header
        """Give names to the label and pixel columns of a table that has no header."""

    def where(self, position: int) -> str:
        """Return the words that point a user to a row."""
        return f"Row {position} of {self.origin}"

    def missing(self, position: int, what: str) -> InputError:
        """Return the error for a row that lacks its label or group."""
        return InputError(f"{self.where(position)} has no {what}. Fill it in or remove the row.")

    def set_names(self, names: Sequence[str]) -> None:
        """Set the columns' `names`, and the `keys` by which they are compared."""
        self.names, self.keys = list(names), [column_key(name) for name in names]

    def find(self, *names: str, taken: Collection[int | None] = ()) -> int | None:
        """Return the column, other than those `taken`, with the first of `names` that occurs."""
        for key in filter(self.keys.count, map(column_key, names)):
            found = [at for at, own in enumerate(self.keys) if own == key and at not in taken]
            if len(found) > 1:
                raise InputError(f"{self.origin} has {len(found)} columns named {key}. Keep one.")
            if found:
                return found[0]
        return None

    def require(self, name: str, flag: str) -> int:
        """Return the column that the option `flag` names."""
        if (column := self.find(name)) is None:
            raise InputError(
                f"{flag} is {name!r}, but {self.origin} has no such column among "
                f"{join_names(self.names, 12)}.{did_you_mean(name, self.names)}"
            )
        return column

    def label_column(self, wanted: str | None) -> int | None:
        """Return the column that is wanted, or else the first of `LABEL_NAMES`, or None."""
        return self.find(wanted) if wanted else self.find(*LABEL_NAMES)

    def role_column(self, taken: Collection[int | None]) -> int | None:
        """Return the column whose name says that it may hold each row's role, or None."""
        return self.find(*_ROLE_NAMES, taken=taken)

    def roles(self, column: int, cells: Sequence[object]) -> list[str] | None:
        """Return the roles that a column's cells stand for. If one does not, note it instead."""
        known = {cell: role for cell in set(map(str, cells)) if (role := role_in_cell(cell))}
        other = next((cell for cell in map(str, cells) if cell not in known), None)
        if other is None:
            return [known[str(cell)] for cell in cells]
        self.notes.append(
            f"The column {self.names[column]} of {self.name} is not used, since {other[:40]!r} is "
            "not train, val or test."
        )
        return None

    def numbered_columns(self, taken: Collection[int | None] = ()) -> list[list[int]]:
        """Return each series of columns whose names differ only in their numbers."""
        series = defaultdict(list)
        for at, key in enumerate(self.keys):
            if at not in taken and (pattern := _DIGITS.sub("#", key)) != key:
                series[pattern].append(at)
        return [columns for columns in series.values() if len(columns) >= FEWEST_PIXELS]


def column_key(name: str) -> str:
    """Return a column's name as it is compared."""
    return clean_name(name).lower()


def role_in_cell(cell: object) -> str | None:
    """Return the role that a cell such as `Training` or `PublicTest` stands for, or None."""
    return _ROLE_CELLS.get("".join(words(clean_name(str(cell)))))


def chunk_rows(columns: int) -> int:
    """Return how many rows to read at once, if each has that many numbers."""
    return max(_FEWEST_CHUNK_ROWS, _CHUNK_VALUES // columns) if columns else _FEWEST_CHUNK_ROWS

"""What every kind of table offers: CSV, Parquet, a DataFrame, or items from Python."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from sweep.data.labels import objects
from sweep.data.reading import Array

PATTERN = r"\.(parquet|pq|[ct]sv(\.gz)?)$"
_BLOCK_VALUES = 1 << 21
_FEWEST_BLOCK_ROWS = 128


@dataclass(frozen=True)
class Block:
    """A run of rows: (rows, columns) `numbers`, other columns' `cells`, and each row's place."""

    numbers: Array
    cells: dict[int, list[Any]]
    places: Sequence[int]


class Table(ABC):
    """Named columns, read in blocks. `count` is the declared number of rows, or else 0."""

    def __init__(self, origin: str, names: Sequence[str], count: int = 0) -> None:
        self.origin, self.names, self.count = origin, list(names), count
        self.name = Path(origin).name
        self.notes: list[str] = []

    @abstractmethod
    def first(self, column: int) -> object:
        """Return a column's first cell, or one of its kind. None will do for a number."""

    @abstractmethod
    def blocks(self, numbers: Sequence[int], cells: Sequence[int]) -> Iterator[Block]:
        """Yield all rows, with some columns as one array of numbers and some as cells."""

    def labels(self, column: int, cells: list[Any]) -> Array:
        """Return a column's cells as labels or groups, with None for a missing one."""
        return objects(cells)

    def name_columns(self) -> None:  # noqa: B027 - most kinds of table always have names
        """Give names to the label and pixel columns of a table that has none."""

    def where(self, place: int) -> str:
        """Return the words that point a user to a row."""
        return f"Row {place} of {self.origin}"


def opened(path: Path) -> Table:
    """Return the table in a file, importing its reader only now."""
    if path.suffix.lower() in (".parquet", ".pq"):
        from sweep.data.formats.parquet import ParquetTable

        return ParquetTable(path)
    from sweep.data.formats.delimited import DelimitedTable

    return DelimitedTable(path)


def block_rows(columns: int) -> int:
    """Return how many rows to read at once, if each has that many numbers."""
    return max(_FEWEST_BLOCK_ROWS, _BLOCK_VALUES // columns) if columns else _FEWEST_BLOCK_ROWS


def compact(values: Array) -> Array:
    """Return values as uint8 if that is exact, so that no table is held whole as wide numbers."""
    # uint16 is how 16-bit data is recognised, so it keeps its type.
    if values.dtype in (np.uint8, np.uint16):
        return values
    with np.errstate(invalid="ignore", over="ignore"):
        values = values.astype(np.float32) if values.dtype == np.float64 else values
        small = values.astype(np.uint8)
    return small if np.array_equal(small, values) else values

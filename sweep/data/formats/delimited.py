"""CSV and TSV files with one image a row, plain or gzipped."""

import csv
import gzip
import itertools
import re
import warnings
import zlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import IO

import numpy as np

from filters.errors import InputError
from sweep.data.formats import tables
from sweep.data.formats.idx import upright
from sweep.data.labels import tidy
from sweep.data.pixels import square_shape
from sweep.data.reading import Array, Part, Reading, Request, blaming

_DELIMITERS = ",;\t|"
_BLANK = re.compile(rf'[\s"{_DELIMITERS}]*')
_MISSING = {"", "na", "n/a", "nan", "inf", "null", "?", "#n/a", "#div/0!", "#ref!", "#value!"}
_MOST_TITLE_LINES = 20
_BLOCK_VALUES = 1 << 20


def read(files: list[Path], request: Request) -> Reading:
    """Read one table, or one for each split."""
    reading = Reading([])
    held = 0
    for path, role in tables.roles_of(files, reading.notes).items():
        opener = gzip.open if path.suffix.lower() == ".gz" else open
        with (
            blaming(path, "CSV in UTF-8", csv.Error, zlib.error),
            opener(path, "rt", encoding="utf-8-sig") as file,
        ):
            for part in _parts(_Table(path, file, reading.notes), role, request, reading.notes):
                held += part.images.nbytes
                request.require(held, f"The pixels read so far from {path} are")
                reading.parts.append(replace(part, images=upright(part.images, path)))
    return reading


class _Table:
    """A file's first row, and its other rows in blocks."""

    def __init__(self, path: Path, file: IO[str], notes: list[str]) -> None:
        self.path = path
        self._lines: Iterator[tuple[int, str]] = (
            (number, line) for number, line in enumerate(file, 1) if not _BLANK.fullmatch(line)
        )
        for number, line in self._lines:
            self.number, self.line = number, line
            self.delimiter = max(_DELIMITERS, key=line.count)
            self.first = self._cells()
            if sum(map(bool, self.first)) >= tables.FEWEST_PIXELS:
                return
            if number > _MOST_TITLE_LINES:
                break
            notes.append(f"Skipped line {self.number} of {path.name} as a title.")
        raise InputError(
            f"{path} does not start with a table of images. Expected a label column and a column "
            "for each pixel, separated by commas, semicolons or tabs."
        )

    def has_header(self) -> bool:
        """Whether the first row names columns, which pandas does as 0, 1, 2, ... by default."""
        numbers = [cell for cell in self.first if _is_number(cell)]
        counting = numbers == [str(number) for number in range(len(numbers))]
        named = any(cell.lower() in tables.LABEL_NAMES for cell in self.first)
        return named or counting or 2 * len(numbers) < len(self.first)

    def blocks(
        self, text: set[int], kept: set[int], *, headed: bool = True
    ) -> Iterator[tuple[Array, dict[int, Array]]]:
        """Yield (rows, columns) numbers, and the values of those `text` columns that are `kept`."""
        lines = self._lines if headed else itertools.chain([(self.number, self.line)], self._lines)
        # Whole numbers parse several times faster, so a file is 8-bit until it shows otherwise.
        dtype: type[np.generic] = np.uint8
        while line := next(lines, None):
            taken = [line]
            try:
                block = self._block(_tracked(lines, taken), dtype, text, kept)
            except UnicodeError:
                raise
            except (ValueError, DeprecationWarning) as error:
                if dtype is np.float32:
                    self.number, self.line = taken[-1]
                    raise self._fault(text, kept) from error
                dtype, lines = np.float32, itertools.chain(taken, lines)
            else:
                yield block

    def _block(
        self, lines: Iterator[str], dtype: type[np.generic], text: set[int], kept: set[int]
    ) -> tuple[Array, dict[int, Array]]:
        cells: dict[int, list[object]] = {column: [] for column in kept}
        converters: dict[int | str, Callable[[str], int]]
        converters = {at: _keeping(cells[at]) if at in kept else bool for at in text}
        # NumPy holds rows to the width of the first that it sees, so each block opens with this.
        model = self.delimiter.join("0" * len(self.first))
        # Before 2.3, NumPy only warns when it truncates 0.5 to an integer.
        with warnings.catch_warnings(action="error", category=DeprecationWarning):
            numbers = np.loadtxt(
                itertools.chain([model], lines),
                dtype,
                comments=None,
                delimiter=self.delimiter,
                quotechar='"',
                converters=converters,
                max_rows=2 + _BLOCK_VALUES // len(self.first),
            )
        return numbers[1:], {at: np.array(values[1:], object) for at, values in cells.items()}

    def _cells(self) -> list[str]:
        return [cell.strip() for cell in next(csv.reader([self.line], delimiter=self.delimiter))]

    def _fault(self, text: set[int], kept: set[int]) -> InputError:
        # NumPy pulls one line at a time, so the last one handed over is the one that it refused.
        cells, where = self._cells(), f"Line {self.number} of {self.path}"
        if len(cells) == len(self.first):
            for column, cell in enumerate(cells):
                if column in kept and tidy(cell).lower() in _MISSING:
                    return InputError(
                        f"{where} has no {self.first[column]}, only {cell!r}. "
                        "Fill it in or remove the line."
                    )
                if column not in text and not _is_number(cell):
                    return InputError(
                        f"{where} has {cell[:40]!r} in column {column + 1}. Expected a pixel "
                        "value such as 128 or 0.5, with a decimal point and no thousands mark."
                    )
        return InputError(
            f"{where} has {len(cells)} cells, starting {self.line.strip()[:30]!r}, but every row "
            f"needs {len(self.first)} like the first. Complete or remove the line."
        )


def _parts(table: _Table, role: str, request: Request, notes: list[str]) -> Iterator[Part]:
    if not table.has_header():
        yield from _headerless_parts(table, role, notes)
        return
    names, path = table.first, table.path
    label = tables.label_column(names, path, role, notes)
    if label is None:
        return
    group = tables.group_column(names, request.group_column, path)
    pixels, shape = tables.pixel_columns(names, (label, group), path, notes)
    kept = {label} if group is None else {label, group}
    for numbers, cells in table.blocks(set(range(len(names))) - set(pixels), kept):
        images = tables.compact(numbers.take(pixels, axis=1)).reshape(-1, *shape)
        groups = None if group is None else cells[group]
        yield Part(str(path), role, images, cells[label], groups)


def _headerless_parts(table: _Table, role: str, notes: list[str]) -> Iterator[Part]:
    """Rows of numbers with the label at one end, told from a blank corner pixel by varying."""
    path = table.path
    shape = square_shape(len(table.first) - 1, f"{path}, which has no header,")
    blocks = [tables.compact(numbers) for numbers, _ in table.blocks(set(), set(), headed=False)]
    first, last = (np.ptp(np.concatenate([b[:, end] for b in blocks])) > 0 for end in (0, -1))
    if first == last:
        raise InputError(
            f"{path} has no header, and its labels could be the first or the last column. "
            "Add a header such as label,pixel0,pixel1,..."
        )
    notes.append(
        f"{path.name} has no header; its {'first' if first else 'last'} column is the label."
    )
    for block in blocks:
        images, labels = (block[:, 1:], block[:, 0]) if first else (block[:, :-1], block[:, -1])
        yield Part(str(path), role, images.reshape(-1, *shape), labels)


def _tracked(lines: Iterator[tuple[int, str]], taken: list[tuple[int, str]]) -> Iterator[str]:
    """The line already in `taken`, then as many more as are asked for, each added to it."""
    yield taken[0][1]
    for numbered in lines:
        taken.append(numbered)
        yield numbered[1]


def _keeping(values: list[object]) -> Callable[[str], int]:
    """A converter that sets a label or group aside, since NumPy's rows hold only numbers."""

    def keep(cell: str) -> int:
        cell = tidy(cell)
        if cell.lower() in _MISSING:
            raise ValueError(cell)
        # 3.0 and 3E+00 are the label 3 as pandas and spreadsheets write it; 003 is a name.
        values.append(float(cell) if re.search(r"\.|[eE]\+", cell) and _is_number(cell) else cell)
        return 0

    return keep


def _is_number(cell: str) -> bool:
    return re.fullmatch(r"[-+]?(\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?", cell, re.ASCII) is not None

"""CSV and TSV files, plain or gzipped. PyArrow parses the rows below the header."""

import csv
import math
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import csv as arrow

from filters.errors import InputError
from sweep.data.formats.table import FEWEST_PIXELS, LABEL_NAMES, Chunk, Table, chunk_rows
from sweep.data.labels import clean_name, object_array
from sweep.data.reading import Array, NoImagesError, open_file
from sweep.data.shapes import square_shape

_DELIMITERS = ",;\t|"
_BLANK = re.compile(rf'[\s"{_DELIMITERS}]*')
_NUMBER = re.compile(r"[-+]?(\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?", re.ASCII)
_QUOTED = re.compile(rf'(?<![^{_DELIMITERS}])"(?:[^"]|"")*+("?)')
# PyArrow allows only plain spaces and tabs around a number.
_SPACES = {code: " " for code in range(11, 0x3001) if chr(code).isspace()}
_MISSING = {"", "na", "n/a", "nan", "inf", "null", "?", "#n/a", "#div/0!", "#ref!", "#value!"}
_MOST_TITLE_LINES = 20


class DelimitedTable(Table):
    """A file's rows, less blank ones and any title above the header."""

    def __init__(self, path: Path) -> None:
        self._path, self._has_header, self._header_line = path, True, math.inf
        # The header has enough cells for pixels, or else is the first line like those below it.
        top = []
        for number, line in islice(self._lines(), _MOST_TITLE_LINES + 2):
            top.append((number, *_split(line)))
            if len(top) > 1 and _count_filled(top[-2][2]) >= FEWEST_PIXELS:
                break
        fewest = max([3, *(_count_filled(cells) for *_, cells in top)]) - 1
        for self._start, (self._header_line, self._delimiter, names) in enumerate(top):
            alike = _count_filled(names) >= fewest and self._delimiter == top[-1][1]
            if alike or _count_filled(names) >= FEWEST_PIXELS:
                break
        else:
            raise NoImagesError(
                f"{path} does not start with a table. Expected a header and rows, with commas, "
                "semicolons or tabs between the cells."
            )
        super().__init__(str(path), names)
        self._first = top[self._start + 1][2] if top[self._start + 1 :] else []
        for number, *_ in top[: self._start]:
            self.notes.append(f"Skipped line {number} of {path.name} as a title.")

    def first(self, column: int) -> object:
        return self._first[column] if column < len(self._first) else None

    def where(self, position: int) -> str:
        return f"Line {position} of {self.origin}"

    def labels(self, column: int, cells: list[Any]) -> Array:
        labels: dict[str, object] = {}
        for cell in set(cells):
            text = clean_name(cell)
            # 3.0 and 3E+00 are the label 3 as pandas and spreadsheets write it; 003 is a name.
            is_float = re.search(r"\.|[eE]\+", text) or not self._has_header
            number = is_float and _NUMBER.fullmatch(text)
            labels[cell] = None if text.lower() in _MISSING else float(text) if number else text
        return object_array([labels[cell] for cell in cells])

    def infer_header(self) -> None:
        """Without a header, take the end that varies for the label: a corner pixel is blank."""
        numbers = list(filter(_NUMBER.fullmatch, self.names))
        counting = numbers == [str(number) for number in range(len(numbers))]  # As pandas names.
        if counting or 2 * len(numbers) < len(self.names) or set(self.keys) & set(LABEL_NAMES):
            return
        square_shape(len(self.names) - 1, f"{self.origin}, which has no header,")
        ends = {
            (line.partition(self._delimiter)[0], line.rpartition(self._delimiter)[2])
            for _, line in islice(self._lines(), self._start, None)
        }
        cells = ([cell.strip().strip('"') for cell in end] for end in zip(*ends, strict=True))
        first, last = (len({float(c) for c in end if _NUMBER.fullmatch(c)}) > 1 for end in cells)
        if first == last:
            raise InputError(
                f"{self.origin} has no header, and its labels could be the first or the last "
                "column. Add a header such as label,pixel0,pixel1,..."
            )
        self.notes.append(
            f"{self.name} has no header; its {'first' if first else 'last'} column is the label."
        )
        pixels = [f"pixel{at}" for at in range(len(self.names) - 1)]
        self.set_names(["label", *pixels] if first else [*pixels, "label"])
        self._has_header = False

    def chunks(self, numbers: Sequence[int], cells: Sequence[int]) -> Iterator[Chunk]:
        keys = [str(at) for at in range(len(self.names))]
        parse = arrow.ParseOptions(delimiter=self._delimiter, newlines_in_values=True)

        def conversion(kind: pa.DataType) -> arrow.ConvertOptions:
            types = {keys[at]: kind for at in numbers} | {keys[at]: pa.string() for at in cells}
            return arrow.ConvertOptions(column_types=types, include_columns=types, null_values=[])

        # Whole numbers parse faster, so a file is 8-bit until it shows otherwise.
        conversions = map(conversion, (pa.uint8(), pa.float64()))
        convert = next(conversions)
        lines = islice(self._lines(), self._start + self._has_header, None)
        while taken := list(islice(lines, chunk_rows(len(keys)))):
            data = pa.py_buffer("".join(line for _, line in taken).translate(_SPACES).encode())
            read = arrow.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=keys)
            while True:
                try:
                    (batch,) = arrow.read_csv(data, read, parse, convert).to_batches()
                    break
                except pa.ArrowInvalid as error:
                    if (convert := next(conversions, None)) is None:
                        raise self._line_error(str(error), taken) from error
            yield Chunk(
                np.asarray(batch.select(range(len(numbers))).to_tensor(row_major=False))
                if numbers
                else np.empty((len(batch), 0)),
                {at: batch[keys[at]].to_pylist() for at in cells},
                [taken[min(row, len(taken) - 1)][0] for row in range(len(batch))],
            )

    def _lines(self) -> Iterator[tuple[int, str]]:
        """Yield each row's line number and text, which a quoted cell may carry over lines."""
        with open_file(self._path, "CSV in UTF-8", "utf-8-sig") as file:
            lines = enumerate(file, 1)
            for number, line in lines:
                row, may_open = [line], '"' in line and number > self._header_line
                is_open = may_open and line.count('"') % 2 and "" in _QUOTED.findall(line)
                is_open = is_open and line.strip() != '"'  # A stray quote counts as blank.
                while is_open:
                    row.append(next(lines, (0, ""))[1])
                    is_open = row[-1].count('"') % 2 == 0
                    if not row[-1]:
                        raise ValueError(f"line {number} opens a quote that is never closed")
                if row[1:] or not _BLANK.fullmatch(line):
                    yield number, "".join(row)

    def _line_error(self, complaint: str, taken: list[tuple[int, str]]) -> InputError:
        """Return PyArrow's complaint about a row of a chunk, as one about a line of the file."""
        found = re.search(r"(?:column #(\d+): )?Row #(\d+)", complaint)
        if found is None:
            return InputError(f"Cannot read {self.origin} as CSV: {complaint[:200]}")
        number, line = taken[min(int(found[2]), len(taken)) - 1]
        cells = _split(line, self._delimiter)[1]
        if found[1] and len(cells) == len(self.names):
            return InputError(
                f"{self.where(number)} has {cells[int(found[1])][:40]!r} in column "
                f"{int(found[1]) + 1}. Expected a pixel value such as 128 or 0.5, with a decimal "
                "point and no thousands mark."
            )
        return InputError(
            f"{self.where(number)} has {len(cells)} cells, starting {line.strip()[:30]!r}, but "
            f"every row needs {len(self.names)} like the first. Complete or remove the line."
        )


def _split(line: str, delimiter: str = "") -> tuple[str, list[str]]:
    """Return a line's delimiter and its cells, of which very long ones are cut short."""
    delimiter = delimiter or max(_DELIMITERS, key=re.sub(r'"[^"]*"', "", line).count)
    try:
        return delimiter, [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter))]
    except csv.Error:
        return _split(line[: len(line) // 2], delimiter)


def _count_filled(cells: list[str]) -> int:
    return sum(map(bool, cells))

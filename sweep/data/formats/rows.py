"""The rows of tables, gathered into images, labels, groups and roles."""

import io
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from filters.errors import InputError, join_names
from sweep.data.formats.decoding import Picture
from sweep.data.formats.idx import undo_emnist_transpose
from sweep.data.formats.image_columns import ImageColumns
from sweep.data.formats.pictures import Pictures
from sweep.data.formats.table import Chunk, role_in_cell
from sweep.data.labels import object_array
from sweep.data.reading import Array, Contents, LoadOptions, Piece, read_errors, unused_note

# A label costs about this much while it is a Python object.
_BYTES_A_ROW = 32


def read(tables: Sequence[tuple[ImageColumns, str | None]], options: LoadOptions) -> Contents:
    """Return the images of several tables, each given with its role if it has one."""
    total = 0
    for columns, _ in tables:
        total += columns.table.count
        size = total * max(_BYTES_A_ROW, len(columns.pixels))
        options.check_memory(size, f"{columns.table.origin} claims to bring the rows to {total:,}")
    reader = _RowReader(total, options)
    found = [reader.read(columns, role) for columns, role in tables]
    pieces = [piece for rows in found if rows for piece in reader.pieces(rows)]
    notes = [note for columns, _ in tables for note in columns.table.notes]
    return Contents(pieces, notes, has_columns=True)


class _Rows(NamedTuple):
    """One table's labelled rows. `images` holds arrays of them, or slices of all the pictures."""

    origin: str
    images: list[Array | slice]
    labels: Array
    groups: Array | None
    roles: Array


class _RowReader:
    """Reads tables. All their pictures fill one array, and so share one depth."""

    def __init__(self, count: int, options: LoadOptions) -> None:
        self._options, self._count = options, count
        self._pictures = Pictures(count, options)
        self._bytes = 0

    def read(self, columns: ImageColumns, role: str | None) -> _Rows | None:
        """Return a table's rows, which have `role` unless a column says otherwise.

        Returns None for a test table without labels.
        """
        table = columns.table
        if role == "test" and table.label_column(self._options.label_column) is None:
            table.notes.append(f"{table.name} has no label column and is not used.")
            return None
        label, group, split = self._other_columns(columns)
        wanted = [at for at in {label, group, split, columns.whole} if at is not None]
        images: list[Array | slice] = []
        labels, groups, role_cells = list[object](), list[object](), list[object]()
        withheld: list[int] = []
        for chunk in table.chunks(columns.pixels, wanted):
            names = table.labels(label, chunk.cells[label])
            stated = [role] * len(names) if split is None else chunk.cells[split]
            rows = []
            for row, name in enumerate(names):
                if name is not None:
                    rows.append(row)
                elif (role_in_cell(stated[row]) or role) == "test":
                    withheld.append(chunk.positions[row])
                else:
                    raise table.missing(chunk.positions[row], table.names[label])
            images += self._images(columns, chunk, rows) if rows else []
            labels.extend(names[rows])
            role_cells += [stated[row] for row in rows]
            if group is not None:
                values = table.labels(group, chunk.cells[group])
                if gaps := [row for row in rows if values[row] is None]:
                    raise table.missing(chunk.positions[gaps[0]], table.names[group])
                groups.extend(values[rows])
        roles = None if split is None else table.roles(split, role_cells)
        if roles is None or (role and len(set(roles)) == 1):
            roles = [role or "train"] * len(labels)
        if withheld and "test" in roles:
            raise table.missing(withheld[0], table.names[label])
        if withheld:
            table.notes.append(
                f"{len(withheld):,} test images in {table.name} have their labels withheld and "
                "are not used."
            )
        grouped = None if group is None else object_array(groups)
        return _Rows(table.origin, images, _stack_labels(labels), grouped, np.array(roles))

    def pieces(self, rows: _Rows) -> Iterator[Piece]:
        """Yield a piece for each array of images and each role in it, once all tables are read."""
        start = 0
        for stored in rows.images:
            decoded = isinstance(stored, slice)
            images = self._pictures.images[stored] if isinstance(stored, slice) else stored
            roles = rows.roles[start : start + len(images)]
            for role in np.unique(roles).tolist():
                own = np.flatnonzero(roles == role)
                groups = None if rows.groups is None else rows.groups[start + own]
                chosen = images if len(own) == len(images) else images[own]
                yield Piece(rows.origin, role, chosen, rows.labels[start + own], groups, decoded)
            start += len(images)

    def _other_columns(self, columns: ImageColumns) -> tuple[int, int | None, int | None]:
        """Return the columns of labels, groups and roles."""
        table, wanted = columns.table, self._options.label_column
        label = table.require(wanted, "--label-column") if wanted else table.label_column(None)
        wanted = self._options.group_column
        group = table.require(wanted, "--group-column") if wanted else None
        split = table.role_column((label, group))
        used = {*columns.pixels, columns.whole, label, group, split}
        others = [name for at, name in enumerate(table.names) if at not in used and name.strip()]
        if label is None:
            choice = f"Choose one with --label-column: {join_names(others, 12)}."
            raise InputError(
                f"{table.origin} has no label column with a usual name, such as label or class. "
                + (choice if others else "Add one.")
            )
        table.notes += unused_note("Columns", others)
        return label, group, split

    def _images(self, columns: ImageColumns, chunk: Chunk, rows: list[int]) -> list[Array | slice]:
        """Return the images in some rows of a chunk, as a new array wherever the shape changes."""
        table = columns.table
        if columns.whole is None:
            pixels = _compact(chunk.numbers)[rows].reshape(-1, *columns.shape)
            arrays = [undo_emnist_transpose(pixels, table.name)]
        else:
            cells = [(chunk.cells[columns.whole][r], table.where(chunk.positions[r])) for r in rows]
            if columns.has_pictures:
                return [self._pictures.add([_cell_picture(*cell) for cell in cells])]
            images = [_cell_array(*cell) for cell in cells]
            if not self._bytes:
                claim = f"{table.origin} has {self._count:,} images of {images[0].size:,} values"
                self._options.check_memory(self._count * images[0].size, claim)
            arrays = [np.stack(list(alike)) for _, alike in groupby(images, np.shape)]
        self._bytes += sum(array.nbytes for array in arrays)
        self._options.check_memory(self._bytes, f"The pixels read so far from {table.origin} are")
        return list(arrays)


def _cell_picture(cell: object, where: str) -> tuple[str, Picture]:
    """Return the name that errors give to a cell's picture, and the picture."""
    if isinstance(cell, Mapping):
        where += f" ({cell['path']})" if cell.get("path") else ""
        cell = cell.get("bytes")
    elif isinstance(cell, str | os.PathLike):
        return os.fspath(cell), os.fspath(cell)
    if not isinstance(cell, bytes | Image.Image):
        raise InputError(f"{where} has no picture. Export the images as bytes.")
    return where[0].lower() + where[1:], cell


def _cell_array(cell: Any, where: str) -> Array:
    """Return the numbers in a cell, which may be written out as text."""
    with read_errors(f"the image in {where[0].lower()}{where[1:]}", "an array of numbers"):
        if not isinstance(cell, str):
            values = np.asarray(cell)
        elif numbers := re.sub(r"[\[\],\s]+", " ", cell).strip():
            values = np.loadtxt(io.StringIO(numbers), comments=None, ndmin=1)
        else:
            raise ValueError("it is empty")
        if values.dtype.kind not in "biuf" or not values.ndim:
            raise ValueError(f"it is {cell!r}")
    # A copy, since an iterator may hand out the same buffer again.
    return np.array(_compact(values))


def _compact(values: Array) -> Array:
    """Return values as uint8 if that is exact, so that no table is held whole as wide numbers."""
    # uint16 is how 16-bit data is recognised, so it keeps its type.
    if values.dtype in (np.uint8, np.uint16):
        return values
    with np.errstate(invalid="ignore", over="ignore"):
        values = values.astype(np.float32) if values.dtype == np.float64 else values
        small = values.astype(np.uint8)
    return small if np.array_equal(small, values) else values


def _stack_labels(labels: list[object]) -> Array:
    """Return labels as (N,), or as (N, length) if all are lists of one length, such as one-hot."""
    lengths = {len(label) if isinstance(label, list) else None for label in labels}
    return np.array(labels) if len(lengths) == 1 and None not in lengths else object_array(labels)

"""The rows of tables, gathered into images, labels, groups and splits."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from filters.errors import InputError
from sweep.data.formats import cells, columns
from sweep.data.formats.idx import upright
from sweep.data.formats.layout import Layout
from sweep.data.formats.pictures import Pictures
from sweep.data.formats.table import Block, Table, compact
from sweep.data.labels import objects
from sweep.data.reading import Array, Part, Reading, Request, listed

# A label costs about this much while it is a Python object.
_BYTES_A_ROW = 32


def read(layouts: Sequence[tuple[Layout, str | None]], request: Request) -> Reading:
    """Return the images of several tables, each given with its split if it has one."""
    total = 0
    for layout, _ in layouts:
        total += layout.table.count
        size = total * max(_BYTES_A_ROW, len(layout.pixels))
        request.require(size, f"{layout.table.origin} claims to bring the rows to {total:,}")
    collector = _Collector(total, request)
    for layout, role in layouts:
        collector.add(layout, role)
    return Reading(list(collector.parts()), collector.notes, has_columns=True)


@dataclass(frozen=True)
class _Rows:
    """One table's labelled rows. `images` holds runs of them: arrays, or rows of the pictures."""

    origin: str
    images: list[Array | slice]
    labels: Array
    groups: Array | None
    roles: Array


class _Collector:
    """Gathers the rows of tables. All their pictures fill one array, and so share one depth."""

    def __init__(self, count: int, request: Request) -> None:
        self.notes: list[str] = []
        self._request, self._count = request, count
        self._pictures = Pictures(count, request)
        self._tables: list[_Rows] = []
        self._bytes = 0

    def add(self, layout: Layout, role: str | None) -> None:
        """Read a table's rows. `role` is their split, unless a column says otherwise."""
        table = layout.table
        self.notes += table.notes
        if (found := self._columns(layout, role)) is None:
            return
        label, group, split = found
        wanted = [at for at in dict.fromkeys([*found, layout.cell]) if at is not None]
        images: list[Array | slice] = []
        labels, groups, splits = list[object](), list[object](), list[object]()
        withheld: list[int] = []
        for block in table.blocks(layout.pixels, wanted):
            names = table.labels(label, block.cells[label])
            said = [role] * len(names) if split is None else block.cells[split]
            rows = []
            for row, name in enumerate(names):
                if name is not None:
                    rows.append(row)
                elif (columns.split_of(said[row]) or role) == "test":
                    withheld.append(block.places[row])
                else:
                    raise _missing(table, block.places[row], label)
            images += self._images(layout, block, rows)
            labels.extend(names[rows])
            splits += [said[row] for row in rows]
            if group is not None:
                values = table.labels(group, block.cells[group])
                if gaps := [row for row in rows if values[row] is None]:
                    raise _missing(table, block.places[gaps[0]], group)
                groups.extend(values[rows])
        roles = columns.roles(table, split, splits, self.notes)
        if roles is None or (role and len(set(roles)) == 1):
            roles = [role or "train"] * len(labels)
        if withheld and "test" in roles:
            raise _missing(table, withheld[0], label)
        if withheld:
            self.notes.append(
                f"{len(withheld):,} test images in {table.name} have their labels withheld and "
                "are not used."
            )
        grouped = None if group is None else objects(groups)
        self._tables.append(_Rows(table.origin, images, _stacked(labels), grouped, np.array(roles)))

    def parts(self) -> Iterator[Part]:
        """Yield a part for each run of images and each split in it."""
        for rows in self._tables:
            start = 0
            for run in rows.images:
                decoded = isinstance(run, slice)
                images = self._pictures.images[run] if isinstance(run, slice) else run
                roles = rows.roles[start : start + len(images)]
                for role in np.unique(roles).tolist():
                    own = np.flatnonzero(roles == role)
                    groups = None if rows.groups is None else rows.groups[start + own]
                    chosen = images if len(own) == len(images) else images[own]
                    yield Part(rows.origin, role, chosen, rows.labels[start + own], groups, decoded)
                start += len(images)

    def _columns(
        self, layout: Layout, role: str | None
    ) -> tuple[int, int | None, int | None] | None:
        """Return the label, group and split columns, or None for a test table without labels."""
        table, request = layout.table, self._request
        label = columns.label_column(table, request.label_column)
        if label is None and role == "test":
            self.notes.append(f"{table.name} has no label column and is not used.")
            return None
        if request.label_column:
            label = columns.chosen(table, request.label_column, "--label-column")
        group = None
        if request.group_column:
            group = columns.chosen(table, request.group_column, "--group-column")
        split = columns.split_column(table, (label, group))
        used = {*layout.pixels, layout.cell, label, group, split}
        others = [name for at, name in enumerate(table.names) if at not in used and name.strip()]
        if label is None:
            raise InputError(
                f"{table.origin} has no label column with a usual name, such as label or class. "
                + (
                    f"Choose one with --label-column: {listed(others, 12)}."
                    if others
                    else "Add one."
                )
            )
        if others:
            self.notes.append(f"Columns not used: {listed(others)}.")
        return label, group, split

    def _images(self, layout: Layout, block: Block, rows: list[int]) -> list[Array | slice]:
        """Return the images in some rows of a block, as runs of one shape."""
        table = layout.table
        if not rows:
            return []
        if layout.cell is None:
            pixels = compact(block.numbers)[rows].reshape(-1, *layout.shape)
            runs = [upright(pixels, table.name)]
        else:
            found = [(block.cells[layout.cell][r], table.where(block.places[r])) for r in rows]
            if layout.has_pictures:
                return [self._pictures.add([cells.picture(*cell) for cell in found])]
            arrays = [cells.array(*cell) for cell in found]
            if not self._bytes:
                claim = f"{table.origin} has {self._count:,} images of {arrays[0].size:,} values"
                self._request.require(self._count * arrays[0].size, claim)
            runs = [np.stack(list(run)) for _, run in groupby(arrays, np.shape)]
        self._bytes += sum(run.nbytes for run in runs)
        self._request.require(self._bytes, f"The pixels read so far from {table.origin} are")
        return list(runs)


def _missing(table: Table, place: int, column: int) -> InputError:
    """Return the error for a row that lacks its label or group."""
    return InputError(
        f"{table.where(place)} has no {table.names[column]}. Fill it in or remove the row."
    )


def _stacked(labels: list[object]) -> Array:
    """Return labels as (N,), or as (N, length) if all are lists of one length, such as one-hot."""
    lengths = {len(label) if isinstance(label, list) else None for label in labels}
    return np.array(labels) if len(lengths) == 1 and None not in lengths else objects(labels)

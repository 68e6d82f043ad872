"""Tables with one image a row, and folders with such a table for each split."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import numpy as np

from filters.errors import InputError
from sweep.data.formats import cells, columns
from sweep.data.formats.idx import upright
from sweep.data.formats.pictures import Pictures
from sweep.data.formats.table import Block, Table, compact, opened
from sweep.data.labels import objects
from sweep.data.reading import Array, NoImagesError, Part, Reading, Request, listed, role_of

_SHARD = re.compile(r"\d+-of-\d+|^part[-._]\d|^\d+\.")
# A label costs about this much while it is a Python object.
_BYTES_A_ROW = 32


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


def read(files: list[Path], request: Request) -> Reading:
    """Return the images in one table, or in the tables or shards of each split."""
    layouts: dict[Path, Layout] = {}
    faults: dict[Path, InputError] = {}
    for path in files:
        try:
            layouts[path] = layout_of(opened(path), request)
        except InputError as error:
            faults[path] = error
    if not layouts:
        raise NoImagesError(str(faults[files[0]]))
    roles = _roles_of(files)
    for path in roles:
        if path in faults and not _is_unlabelled_test(path, roles[path], request):
            raise faults[path]
    used = [(layouts[path], role) for path, role in roles.items() if path in layouts]
    reading = read_layouts(used, request)
    if unused := [path.name for path in files if path not in roles or path in faults]:
        reading.notes.append(f"Files not used: {listed(unused, 12)}.")
    return reading


def read_layouts(layouts: Sequence[tuple[Layout, str | None]], request: Request) -> Reading:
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


def _roles_of(files: list[Path]) -> dict[Path, str | None]:
    """Return the split of each file to read, from its name or else its folder's."""
    apart = len({path.parent for path in files}) > 1
    named = {path: role_of(path.parent.name if apart else path.name) for path in files}
    roles = {path: role for path, role in named.items() if role} or named
    for role in dict.fromkeys(roles.values()):
        names = [path.name for path in roles if roles[path] == role]
        numbered = any(named.values()) and len({re.sub(r"\d+", "", name) for name in names}) == 1
        if len(names) > 1 and not numbered and not all(map(_SHARD.search, names)):
            raise InputError(
                f"{files[0].parent} holds several tables: {listed(names)}. Name one of "
                "them, or keep one file each for train, val and test in a folder."
            )
    return dict(roles)


def _is_unlabelled_test(path: Path, role: str | None, request: Request) -> bool:
    if role != "test":
        return False
    table = opened(path)
    table.name_columns()
    return columns.label_column(table, request.label_column) is None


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
                    raise missing(table, block.places[row], label)
            images += self._images(layout, block, rows)
            labels.extend(names[rows])
            splits += [said[row] for row in rows]
            if group is not None:
                values = table.labels(group, block.cells[group])
                if gaps := [row for row in rows if values[row] is None]:
                    raise missing(table, block.places[gaps[0]], group)
                groups.extend(values[rows])
        roles = columns.roles(table, split, splits, self.notes)
        if roles is None or (role and len(set(roles)) == 1):
            roles = [role or "train"] * len(labels)
        if withheld and "test" in roles:
            raise missing(table, withheld[0], label)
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


def missing(table: Table, place: int, column: int) -> InputError:
    """Return the error for a row that lacks its label or group."""
    return InputError(
        f"{table.where(place)} has no {table.names[column]}. Fill it in or remove the row."
    )


def _stacked(labels: list[object]) -> Array:
    """Return labels as (N,), or as (N, length) if all are lists of one length, such as one-hot."""
    lengths = {len(label) if isinstance(label, list) else None for label in labels}
    return np.array(labels) if len(lengths) == 1 and None not in lengths else objects(labels)

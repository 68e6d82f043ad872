"""A folder of pictures, labelled by the folders that they are in or by tables that name them."""

import re
from functools import cached_property
from pathlib import Path

import numpy as np

from filters.errors import InputError
from sweep.data.formats import class_folders, label_tables, labelling, listing, table
from sweep.data.formats.label_tables import LabelTable
from sweep.data.formats.labelling import Entry
from sweep.data.formats.matching import Index
from sweep.data.formats.pictures import Pictures
from sweep.data.labels import objects
from sweep.data.reading import (
    FOLDERS,
    ROLES,
    NoImagesError,
    Part,
    Reading,
    Request,
    counted,
    listed,
)


class PictureFolder:
    """Everything below a folder. Its pictures are known by their paths within it."""

    def __init__(self, folder: Path, request: Request) -> None:
        self._folder, self._request = folder, request
        self._files = list(listing.files(folder))
        self._pictures = [path for path in self._files if listing.is_picture(path)]
        self._places, self._masks = class_folders.places(self._pictures)
        self._doubt = None if request.labels == FOLDERS else class_folders.doubt(self._places)
        self._asked = request.labels not in (None, FOLDERS) or bool(request.label_column)
        self._notes: list[str] = []
        self._faults: list[str] = []

    @cached_property
    def tables(self) -> dict[Path, LabelTable]:
        """The tables that name pictures. That of `--labels` comes first."""
        found, request = {}, self._request
        if request.labels not in (None, FOLDERS):
            path = Path(str(request.labels)).expanduser()
            found[path] = self._chosen_table(path)
        if request.labels and not request.group_column:
            return found
        for name in self._files:
            # A contest's sample submission gives every test picture a made-up label.
            if not re.search(table.PATTERN, name.lower()) or "submission" in name.lower():
                continue
            path, notes = self._folder / name, list[str]()
            try:
                rows = label_tables.read(path, self._index, request, notes)
            except NoImagesError:
                continue
            except InputError as error:
                self._faults.append(str(error))
                continue
            if rows and not any(map(path.samefile, found)) and not self._is_chance(rows):
                found[path] = rows
                self._notes += notes
        return found

    def read(self) -> Reading:
        """Return every labelled picture."""
        place = {picture: at for at, picture in enumerate(self._pictures)}
        entries = self._entries()
        entries.sort(key=lambda entry: (ROLES.index(str(entry.role)), place[entry.picture]))
        groups = None
        if name := self._request.group_column:
            found = labelling.groups(list(self.tables.values()), entries, name, self._notes)
            groups = objects(found)
        pictures, top = Pictures(len(entries), self._request), f"{self._folder}/"
        pictures.add([(top + entry.picture, top + entry.picture) for entry in entries])
        labels, roles = np.array([e.label for e in entries]), [entry.role for entry in entries]
        parts = []
        for role in filter(roles.count, ROLES):
            rows = slice(roles.index(role), roles.index(role) + roles.count(role))
            own = None if groups is None else groups[rows]
            parts.append(
                Part(str(self._folder), role, pictures.images[rows], labels[rows], own, True)
            )
        return Reading(parts, self._notes + self._skipped(entries), has_columns=True)

    @cached_property
    def _index(self) -> Index:
        return Index(self._folder, self._pictures)

    def _chosen_table(self, path: Path) -> LabelTable:
        if not path.is_file():
            raise InputError(
                f"--labels {path}: no such file. Expected a table, or the word folders."
            )
        rows = label_tables.read(path, self._index, self._request, self._notes)
        if rows is None:
            raise InputError(
                f"--labels {path}: none of its columns names the pictures in {self._folder}"
                + (f", such as {self._pictures[0]}." if self._pictures else ", which has none.")
            )
        return rows

    def _is_chance(self, rows: LabelTable) -> bool:
        """Return whether a table's numbers may just happen to be the names of some pictures."""
        # A list of class numbers and their names has no value twice.
        repeats = any(len(set(map(str, own))) < len(own) for own in rows.cells.values())
        few = 2 * len(rows.pictures) < len(self._pictures)
        return rows.by_number and few and not (repeats and (self._doubt or self._asked))

    def _entries(self) -> list[Entry]:
        request, tables = self._request, list(self.tables.values())
        if request.labels:
            tables = [] if request.labels == FOLDERS else tables[:1]
        needed = bool(self._doubt) or self._asked
        infer = needed and not request.label_column
        try:
            in_tables = labelling.in_tables(tables, request, self._notes, infer=infer)
        except InputError as error:
            if needed:
                raise
            self._faults.append(str(error))
            in_tables = []
        if needed and not in_tables:
            raise self._unlabelled(tables)
        if needed and self._faults and not request.labels:
            # The unreadable table may hold a whole split.
            raise InputError(f"{self._faults[0]} To use just one other table, pass it as --labels.")
        if not in_tables and tables and not self._faults:
            self._notes.append(
                f"The folders are the classes. For other classes, {self._choices(tables)}"
            )
        self._notes += [f"A table is not used: {fault}" for fault in self._faults[:1]]
        return labelling.combined(in_tables, {} if self._doubt else self._places, self._asked)

    def _choices(self, tables: list[LabelTable]) -> str:
        choices = (
            f"--labels {rows.table.origin} with --label-column and one of "
            + (listed(list(rows.others(self._request).values()), 40) or "no columns")
            for rows in tables[:4]
        )
        return f"pass {'; or '.join(choices)}."

    def _unlabelled(self, tables: list[LabelTable]) -> InputError:
        """Return the error for pictures that nothing is sure to label."""
        if tables:
            wanted = self._request.label_column
            cause = f"No table has labels in a column {wanted}"
            cause = cause if wanted else "It is unclear which column holds the labels"
            return InputError(f"{cause}. To choose one, {self._choices(tables)}")
        if not self._doubt:
            cause = f"--label-column: no table in {self._folder} names its pictures."
            return InputError("\n".join([cause, *self._faults[:1]]))
        several = len({place.label for place in self._places.values()}) > 1
        cause = (
            f"{self._folder} {self._doubt}, and no table names its pictures. Name a folder with "
            "one folder of images for each class, as in cat/1.png or train/cat/1.png, or pass a "
            "table of file names and labels as --labels."
            + (" If these folders are the classes, pass --labels folders." if several else "")
        )
        return NoImagesError("\n".join([*self._faults[:1], cause]))

    def _skipped(self, entries: list[Entry]) -> list[str]:
        """Return notes on every file that was not used."""
        used = {entry.picture for entry in entries}
        masks = [mask for mask in self._masks if mask not in used]
        used.update(masks)
        unlabelled = [picture for picture in self._pictures if picture not in used]
        sources = {entry.table for entry in entries}
        sources.update(map(str, self.tables) if self._request.group_column else ())
        others = [
            path
            for path in self._files
            if not listing.is_picture(path) and str(self._folder / path) not in sources
        ]
        return [
            *counted("Skipped, as segmentation masks", masks),
            *counted("Skipped, for lack of a label or a split (see --labels)", unlabelled),
            *counted("Skipped, as not pictures", others),
        ]

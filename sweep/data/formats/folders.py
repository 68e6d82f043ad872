"""A folder of pictures, labelled by the folders that they are in or by tables that name them."""

from functools import cached_property
from pathlib import Path

import numpy as np

from filters.errors import InputError
from sweep.data.formats import label_tables, labelling, listing, table_files
from sweep.data.formats.class_folders import classify, why_not_classes
from sweep.data.formats.label_tables import LabelTable
from sweep.data.formats.labelling import Example
from sweep.data.formats.matching import PictureIndex
from sweep.data.formats.pictures import Pictures
from sweep.data.reading import ROLES, Contents, LoadOptions, NoImagesError, Piece, count_note

FOLDERS = "folders"
"""The value of `--labels` which says that the pictures' folders are their classes."""


class PictureFolder:
    """Everything below a folder. Its pictures are known by their paths within it."""

    def __init__(self, folder: Path, options: LoadOptions) -> None:
        self._folder, self._options = folder, options
        self._files = list(listing.files(folder))
        self._pictures = [path for path in self._files if listing.is_picture(path)]
        self._classes, self._masks = classify(self._pictures)
        # Why the folders cannot be taken for classes, or None if they can.
        self._objection = None if options.labels == FOLDERS else why_not_classes(self._classes)
        self._wants_table = options.labels not in (None, FOLDERS) or bool(options.label_column)
        self._notes: list[str] = []
        self._errors: list[str] = []  # Why some tables could not be used.

    @cached_property
    def tables(self) -> dict[Path, LabelTable]:
        """The tables that name pictures. That of `--labels` comes first."""
        found, options = {}, self._options
        if options.labels not in (None, FOLDERS):
            path = Path(str(options.labels)).expanduser()
            found[path] = self._chosen_table(path)
        if options.labels and not options.group_column:
            return found
        for name in filter(table_files.PATTERN.search, self._files):
            # A contest's sample submission gives every test picture a made-up label.
            if "submission" in name.lower():
                continue
            path = self._folder / name
            try:
                rows = label_tables.read(path, self._index, options)
            except NoImagesError:
                continue
            except InputError as error:
                self._errors.append(str(error))
                continue
            if rows and not any(map(path.samefile, found)) and not self._matches_by_chance(rows):
                found[path] = rows
        return found

    def read(self) -> Contents:
        """Return every labelled picture."""
        position = {picture: at for at, picture in enumerate(self._pictures)}
        examples = self._examples()
        examples.sort(key=lambda one: (ROLES.index(str(one.role)), position[one.picture]))
        groups = None
        if name := self._options.group_column:
            groups = labelling.find_groups(list(self.tables.values()), examples, name, self._notes)
        pictures, origin = Pictures(len(examples), self._options), str(self._folder)
        pictures.add([(path := f"{origin}/{example.picture}", path) for example in examples])
        labels = np.array([example.label for example in examples])
        roles = [example.role for example in examples]
        pieces = []
        for role in filter(roles.count, ROLES):
            rows = slice(roles.index(role), roles.index(role) + roles.count(role))
            own = None if groups is None else groups[rows]
            pieces.append(Piece(origin, role, pictures.images[rows], labels[rows], own, True))
        notes = [note for rows in self.tables.values() for note in rows.table.notes] + self._notes
        return Contents(pieces, notes + self._skipped_notes(examples), has_columns=True)

    @cached_property
    def _index(self) -> PictureIndex:
        return PictureIndex(self._folder, self._pictures)

    def _chosen_table(self, path: Path) -> LabelTable:
        if not path.is_file():
            raise InputError(f"--labels takes a table or 'folders', but {path} is no such file.")
        rows = label_tables.read(path, self._index, self._options)
        if rows is None:
            raise InputError(
                f"{path}: none of its columns names the pictures in {self._folder}"
                + (f", such as {self._pictures[0]}." if self._pictures else ", which has none.")
            )
        return rows

    def _matches_by_chance(self, rows: LabelTable) -> bool:
        """Return whether a table's numbers may just happen to be the names of some pictures."""
        # A list of class numbers and their names has no value twice.
        repeats = any(len(set(map(str, own))) < len(own) for own in rows.cells.values())
        few = 2 * len(rows.pictures) < len(self._pictures)
        return rows.by_number and few and not (repeats and (self._objection or self._wants_table))

    def _examples(self) -> list[Example]:
        options, tables = self._options, list(self.tables.values())
        if options.labels:
            tables = [] if options.labels == FOLDERS else tables[:1]
        needed = bool(self._objection) or self._wants_table
        wanted, infer = options.label_column, needed and not options.label_column
        try:
            in_tables = labelling.from_tables(tables, wanted, self._notes, infer=infer)
        except InputError as error:
            if needed:
                raise
            self._errors.append(str(error))
            in_tables = []
        if needed and not in_tables:
            raise self._no_labels_error(tables)
        if needed and self._errors and not options.labels:
            # The unreadable table may hold a whole split.
            raise InputError(f"{self._errors[0]} To use just one other table, pass it as --labels.")
        if not (in_tables or self._errors) and (others := [t for t in tables if t.choices]):
            self._notes.append(f"The folders are the classes. For others, {_choices(others)}")
        self._notes += [f"A table is not used: {error}" for error in self._errors[:1]]
        classes = {} if self._objection else self._classes
        if not in_tables:
            classes = labelling.with_table_roles(classes, tables)
        return labelling.combine(in_tables, classes, self._wants_table)

    def _no_labels_error(self, tables: list[LabelTable]) -> InputError:
        """Return the error for pictures that nothing is sure to label."""
        if tables:
            wanted = self._options.label_column
            cause = f"No table has labels in a column {wanted}"
            cause = cause if wanted else "It is unclear which column holds the labels"
            return InputError(f"{cause}. To choose one, {_choices(tables)}")
        if not self._objection:
            cause = f"--label-column is given, but no table in {self._folder} names its pictures."
            return InputError("\n".join([cause, *self._errors[:1]]))
        several = len({folder.label for folder in self._classes.values()}) > 1
        cause = (
            f"{self._folder} {self._objection}, and no table names its pictures. Pass a folder "
            "with one folder of images for each class, as in cat/1.png or train/cat/1.png, or a "
            "table of file names and labels as --labels."
            + (" If these folders are the classes, pass --labels folders." if several else "")
        )
        return NoImagesError("\n".join([*self._errors[:1], cause]))

    def _skipped_notes(self, examples: list[Example]) -> list[str]:
        """Return notes on every file that was not used."""
        used = {example.picture for example in examples}
        masks = [mask for mask in self._masks if mask not in used]
        used.update(masks)
        unlabelled = [picture for picture in self._pictures if picture not in used]
        sources = {example.table for example in examples}
        if self._options.group_column or sources == {""}:  # Tables then give groups or roles.
            sources.update(map(str, self.tables))
        others = [path for path in self._files if not listing.is_picture(path)]
        others = [path for path in others if str(self._folder / path) not in sources]
        return [
            *count_note("Skipped, as segmentation masks", masks),
            *count_note("Skipped, for lack of a label or a split", unlabelled),
            *count_note("Skipped, as not pictures", others),
        ]


def _choices(tables: list[LabelTable]) -> str:
    """Return the end of a sentence that lists the ways to take labels from the tables."""
    choices = (
        f"{rows.table.origin} as --labels, with --label-column set to one of "
        + (", ".join(rows.choices.values())[:600] or "no columns")
        for rows in tables[:4]
    )
    return f"pass {'; or '.join(choices)}."

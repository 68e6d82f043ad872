"""Each picture's label, role and group, from its class folder and the tables that name it."""

from collections.abc import Sequence
from typing import NamedTuple

from filters.errors import InputError
from sweep.data.formats.class_folders import ClassFolder
from sweep.data.formats.label_tables import LabelTable, same_partition
from sweep.data.formats.matching import folder_role
from sweep.data.labels import name_of
from sweep.data.reading import LoadOptions, count_note, join_names


class LabelledPicture(NamedTuple):
    """A labelled picture. `table` is where the label is from, or empty for its folder."""

    picture: str
    label: str
    role: str | None
    table: str = ""


def from_tables(
    tables: Sequence[LabelTable], options: LoadOptions, notes: list[str], *, infer: bool
) -> list[LabelledPicture]:
    """Return the pictures that tables label. With `infer`, a label column may have any name."""
    found = [rows.named_labels(options) for rows in tables]
    for method in (LabelTable.one_hot_labels, LabelTable.only_labels):
        if infer and not any(found):
            found = [method(rows, options) for rows in tables]
    entries: list[LabelledPicture] = []
    sources = []
    for rows, labels in zip(tables, found, strict=True):
        if labels is None:
            continue
        table = rows.table
        sources.append(f"{labels[0]} of {table.name}")
        for picture, value, role, position in zip(
            rows.pictures, labels[1], rows.roles, rows.positions, strict=True
        ):
            if value is not None:
                label = name_of(value, table.origin, "label")
                entries.append(LabelledPicture(picture, label, role, table.origin))
            elif (role or folder_role(picture)) != "test":
                raise table.missing(position, "label")
    _check_one_label_each(entries)
    notes += [f"Labels: {join_names([*dict.fromkeys(sources)])}."] if entries else []
    return entries


def combine(
    from_table: list[LabelledPicture], folders: dict[str, ClassFolder], asked: bool
) -> list[LabelledPicture]:
    """Return the pictures that tables or class folders label, each with its role.

    `folders` is empty if the folders are not classes. A table that the user `asked` for replaces
    the folders of each role that it covers; any other has to agree with them.
    """
    shared = [(entry, folders[entry.picture]) for entry in from_table if entry.picture in folders]
    agree = same_partition([e.label for e, _ in shared], [folder.label for _, folder in shared])
    if not agree and not asked:
        table = shared[0][0].table
        raise InputError(
            f"The folders ({join_names(sorted({p.label for p in folders.values()}))}) and {table} give "
            f"the pictures different classes. Pass that table as --labels, or --labels folders."
        )
    covered = {folder.role for _, folder in shared} if asked else set()
    parents = _one_parent_per_role(folders, {folder.parent for _, folder in shared})
    named = {entry.picture for entry in from_table}
    rest = [
        LabelledPicture(picture, folder.label, folder.role)
        for picture, folder in folders.items()
        if agree
        and folder.parent in parents
        and folder.role not in covered
        and picture not in named
    ]
    names = {}
    if rest or not asked:
        # A class has one name, its folder's: a table's 7 is the folder 00007.
        names = {_without_zeros(folder.label): folder.label for folder in set(folders.values())}
        names |= {_without_zeros(entry.label): folder.label for entry, folder in shared}
    entries = [
        LabelledPicture(
            picture,
            names.get(_without_zeros(label), label) if names else label,
            role or (folders[picture].role if picture in folders else folder_role(picture)),
            table,
        )
        for picture, label, role, table in from_table
    ]
    return _once_each(entries + rest, folders)


def groups(
    tables: Sequence[LabelTable], entries: Sequence[LabelledPicture], name: str, notes: list[str]
) -> list[object]:
    """Return each entry's group, from whichever tables have the column `name`."""
    having = [(rows, at) for rows in tables if (at := rows.table.find(name)) is not None]
    if not tables:
        raise InputError(
            "--group-column needs a table, but there is no table that names the pictures."
        )
    if not having:
        tables[0].table.require(name, "--group-column")
    found = {
        picture: value
        for rows, at in having
        for picture, value in zip(rows.pictures, rows.values(at), strict=True)
        if value is not None
    }
    # ISIC gives a lesion only for some pictures, and none for its test pictures.
    alone = [entry.picture for entry in entries if entry.picture not in found]
    notes += count_note(f"With no {name}, and so each a group of its own", alone)
    return [found.get(entry.picture, f"/{entry.picture}") for entry in entries]


def _check_one_label_each(entries: Sequence[LabelledPicture]) -> None:
    firsts: dict[str, LabelledPicture] = {}
    for entry in entries:
        first = firsts.setdefault(entry.picture, entry)
        if first.label == entry.label:
            continue
        labels = f"{entry.picture} is labelled {first.label!r} in {first.table}"
        if first.table == entry.table:
            raise InputError(f"{labels}, and also {entry.label!r}. Give each image one class.")
        raise InputError(
            f"{labels} but {entry.label!r} in {entry.table}. Choose one table with --labels."
        )


def _one_parent_per_role(folders: dict[str, ClassFolder], in_tables: set[str]) -> set[str]:
    """Return the folder of each role. Of two, such as Train and train, a table may choose one."""
    parents: dict[str | None, str] = {}
    for folder in sorted(
        set(folders.values()), key=lambda p: (p.parent not in in_tables, p.parent)
    ):
        first = parents.setdefault(folder.role, folder.parent)
        if first != folder.parent and first not in in_tables:
            raise InputError(
                f"Both {first} and {folder.parent} look like the {folder.role} split. Keep one."
            )
    return set(parents.values())


def _once_each(
    entries: list[LabelledPicture], folders: dict[str, ClassFolder]
) -> list[LabelledPicture]:
    """Return one entry for each picture and role, none of them without a role."""
    with_role = {entry.picture for entry in entries if entry.role}
    has_train = any(entry.role == "train" for entry in entries)
    once = {}
    for entry in entries:
        # Pictures beside a training split are something else, as GTSRB's drawings in Meta are.
        is_aside = entry.picture in with_role or (has_train and entry.picture not in folders)
        if entry.role:
            once[entry.picture, entry.role] = entry
        elif not is_aside:
            once[entry.picture, "train"] = entry._replace(role="train")
    return list(once.values())


def _without_zeros(label: str) -> str:
    return label.lstrip("0") if label.isdigit() else label

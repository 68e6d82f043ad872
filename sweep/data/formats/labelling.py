"""Each picture's label, role and group, from its class folder and the tables that name it."""

from collections.abc import Sequence
from typing import NamedTuple

from filters.errors import InputError, join_names
from sweep.data.formats.class_folders import ClassFolder
from sweep.data.formats.label_tables import LabelTable, same_partition
from sweep.data.formats.matching import folder_role
from sweep.data.labels import name_of, object_array
from sweep.data.reading import ROLES, Array, count_note


class Example(NamedTuple):
    """A labelled picture. `table` is where the label is from, or empty for its folder."""

    picture: str
    label: str
    role: str | None
    table: str = ""


def from_tables(
    tables: Sequence[LabelTable], wanted: str | None, notes: list[str], *, infer: bool
) -> list[Example]:
    """Return the pictures that tables label, by the column `wanted` or one of a usual name.

    With `infer`, one-hot columns or a table's only other column will do too.
    """
    found = [rows.named_labels(wanted) for rows in tables]
    for method in (LabelTable.one_hot_labels, LabelTable.only_labels):
        if infer and not any(found):
            found = [method(rows) for rows in tables]
    examples: list[Example] = []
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
                examples.append(Example(picture, label, role, table.origin))
            elif (role or folder_role(picture)) != "test":
                raise table.missing(position, "label")
    _check_one_label_each(examples)
    notes += [f"Labels: {join_names([*dict.fromkeys(sources)])}."] if examples else []
    return examples


def with_table_roles(
    folders: dict[str, ClassFolder], tables: Sequence[LabelTable]
) -> dict[str, ClassFolder]:
    """Return the class folders, with the roles from tables that list pictures without labels."""
    listed = {pair for rows in tables for pair in zip(rows.pictures, rows.roles, strict=True)}
    # A picture that is listed twice gets the later role, and so is not trained on.
    roles = {picture: role for role in ROLES for picture, own in listed if own == role}
    unset = (p for p in roles if p in folders and not folders[p].role)
    return folders | {p: folders[p]._replace(role=roles[p]) for p in unset}


def combine(
    from_table: list[Example], folders: dict[str, ClassFolder], asked: bool
) -> list[Example]:
    """Return the pictures that tables or class folders label, each with its role.

    `folders` is empty if the folders are not classes. A table that the user `asked` for replaces
    the folders of each role that it covers; any other has to agree with them.
    """
    shared = [(one, folders[one.picture]) for one in from_table if one.picture in folders]
    agree = same_partition([e.label for e, _ in shared], [folder.label for _, folder in shared])
    if not agree and not asked:
        classes = join_names(sorted({folder.label for folder in folders.values()}))
        raise InputError(
            f"The folders ({classes}) and {shared[0][0].table} give the pictures different "
            "classes. Pass that table as --labels, or --labels folders."
        )
    covered = {folder.role for _, folder in shared} if asked else set()
    parents = _one_parent_per_role(folders, {folder.parent for _, folder in shared})
    named = {example.picture for example in from_table}
    usable = {f for f in set(folders.values()) if f.parent in parents and f.role not in covered}
    rest = [
        Example(picture, folder.label, folder.role)
        for picture, folder in folders.items()
        if agree and folder in usable and picture not in named
    ]
    names = {}
    if rest or not asked:
        # A class has one name, its folder's: a table's 7 is the folder 00007.
        names = {_without_zeros(folder.label): folder.label for folder in set(folders.values())}
        names |= {_without_zeros(example.label): folder.label for example, folder in shared}
    examples = [
        Example(
            picture,
            names.get(_without_zeros(label), label) if names else label,
            role or (folders[picture].role if picture in folders else folder_role(picture)),
            table,
        )
        for picture, label, role, table in from_table
    ]
    return _once_each(examples + rest, folders)


def find_groups(
    tables: Sequence[LabelTable], examples: Sequence[Example], name: str, notes: list[str]
) -> Array:
    """Return each example's group, from whichever tables have the column `name`."""
    having = [(rows, at) for rows in tables if (at := rows.table.find(name)) is not None]
    if not tables:
        raise InputError("--group-column: there is no table that names the pictures.")
    if not having:
        tables[0].table.require(name, "--group-column")
    found = {
        picture: value
        for rows, at in having
        for picture, value in zip(rows.pictures, rows.values(at), strict=True)
        if value is not None
    }
    # ISIC gives a lesion only for some pictures, and none for its test pictures.
    alone = [example.picture for example in examples if example.picture not in found]
    notes += count_note(f"With no {name}, and so each a group of its own", alone)
    return object_array([found.get(e.picture, f"/{e.picture}") for e in examples])


def _check_one_label_each(examples: Sequence[Example]) -> None:
    firsts: dict[str, Example] = {}
    for example in examples:
        first = firsts.setdefault(example.picture, example)
        if first.label == example.label:
            continue
        labels = f"{example.picture} is labelled {first.label!r} in {first.table}"
        if first.table == example.table:
            raise InputError(f"{labels}, and also {example.label!r}. Give each image one class.")
        raise InputError(
            f"{labels} but {example.label!r} in {example.table}. Choose one table with --labels."
        )


def _one_parent_per_role(folders: dict[str, ClassFolder], in_tables: set[str]) -> set[str]:
    """Return the folder of each role. Of two, such as Train and train, a table may choose one."""
    parents: dict[str | None, str] = {}
    pairs = {(folder.parent, folder.role) for folder in folders.values()}
    for parent, role in sorted(pairs, key=lambda pair: (pair[0] not in in_tables, pair[0])):
        first = parents.setdefault(role, parent)
        if first != parent and first not in in_tables:
            raise InputError(f"Both {first} and {parent} look like the {role} split. Keep one.")
    return set(parents.values())


def _once_each(examples: list[Example], folders: dict[str, ClassFolder]) -> list[Example]:
    """Return one example for each picture and role, none of them without a role."""
    with_role = {example.picture for example in examples if example.role}
    has_train = any(example.role == "train" for example in examples)
    once = {}
    for example in examples:
        # Pictures beside a training split are something else, as GTSRB's drawings in Meta are.
        is_aside = example.picture in with_role or (has_train and example.picture not in folders)
        if example.role:
            once[example.picture, example.role] = example
        elif not is_aside:
            once[example.picture, "train"] = example._replace(role="train")
    return list(once.values())


def _without_zeros(label: str) -> str:
    return label.lstrip("0") if label.isdigit() else label

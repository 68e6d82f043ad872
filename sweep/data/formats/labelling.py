"""Each picture's label and split, from weighing what its folder and the tables say."""

from collections.abc import Sequence
from typing import NamedTuple

from filters.errors import InputError
from sweep.data.formats import columns
from sweep.data.formats.class_folders import Place
from sweep.data.formats.label_tables import LabelTable, divide_alike
from sweep.data.formats.matching import folder_role
from sweep.data.labels import name_of
from sweep.data.reading import Request, counted, listed


class Entry(NamedTuple):
    """A labelled picture. `table` is where the label is from, or empty for its folder."""

    picture: str
    label: str
    role: str | None
    table: str = ""


def in_tables(
    tables: Sequence[LabelTable], request: Request, notes: list[str], *, infer: bool
) -> list[Entry]:
    """Return the pictures that tables label. With `infer`, a label column may have any name."""
    found = [rows.named_labels(request) for rows in tables]
    for way in (LabelTable.one_hot_labels, LabelTable.only_labels):
        if infer and not any(found):
            found = [way(rows, request) for rows in tables]
    entries: list[Entry] = []
    sources = []
    for rows, labels in zip(tables, found, strict=True):
        if labels is None:
            continue
        table = rows.table
        sources.append(f"{labels[0]} of {table.name}")
        for picture, value, role, place in zip(
            rows.pictures, labels[1], rows.roles, rows.places, strict=True
        ):
            if value is not None:
                label = name_of(value, table.origin, "label")
                entries.append(Entry(picture, label, role, table.origin))
            elif (role or folder_role(picture)) != "test":
                raise InputError(
                    f"{table.where(place)} has no label. Fill it in or remove the row."
                )
    _check_one_label_each(entries)
    notes += [f"Labels: {listed([*dict.fromkeys(sources)])}."] if entries else []
    return entries


def combined(listing: list[Entry], places: dict[str, Place], asked: bool) -> list[Entry]:
    """Return the pictures that tables or class folders label, each with its split.

    `places` is empty if the folders are not classes. A table that the user `asked` for replaces
    the folders of each split that it covers; any other has to agree with them.
    """
    shared = [(entry, places[entry.picture]) for entry in listing if entry.picture in places]
    agree = divide_alike([e.label for e, _ in shared], [place.label for _, place in shared])
    if not agree and not asked:
        table = shared[0][0].table
        raise InputError(
            f"The folders ({listed(sorted({p.label for p in places.values()}))}) and {table} give "
            f"the pictures different classes. Choose with --labels {table} or --labels folders."
        )
    covered = {place.role for _, place in shared} if asked else set()
    sides = _one_side_a_split(places, {place.side for _, place in shared})
    named = {entry.picture for entry in listing}
    rest = [
        Entry(picture, place.label, place.role)
        for picture, place in places.items()
        if agree and place.side in sides and place.role not in covered and picture not in named
    ]
    names = {}
    if rest or not asked:
        # A class has one name, its folder's: a table's 7 is the folder 00007.
        names = {_comparable(place.label): place.label for place in set(places.values())}
        names |= {_comparable(entry.label): place.label for entry, place in shared}
    entries = [
        Entry(
            picture,
            names.get(_comparable(label), label) if names else label,
            role or (places[picture].role if picture in places else folder_role(picture)),
            table,
        )
        for picture, label, role, table in listing
    ]
    return _once_each(entries + rest, places)


def groups(
    tables: Sequence[LabelTable], entries: Sequence[Entry], name: str, notes: list[str]
) -> list[object]:
    """Return each entry's group, from whichever tables have the column `name`."""
    having = [(rows, at) for rows in tables if (at := columns.find(rows.table, name)) is not None]
    if not tables:
        raise InputError(f"--group-column {name}: there is no table that names the pictures.")
    if not having:
        columns.chosen(tables[0].table, name, "--group-column")
    found = {
        picture: value
        for rows, at in having
        for picture, value in zip(rows.pictures, rows.values(at), strict=True)
        if value is not None
    }
    # ISIC gives a lesion only for some pictures, and none for its test pictures.
    alone = [entry.picture for entry in entries if entry.picture not in found]
    notes += counted(f"With no {name}, and so each a group of its own", alone)
    return [found.get(entry.picture, f"/{entry.picture}") for entry in entries]


def _check_one_label_each(entries: Sequence[Entry]) -> None:
    firsts: dict[str, Entry] = {}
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


def _one_side_a_split(places: dict[str, Place], in_tables: set[str]) -> set[str]:
    """Return the folder of each split. Of two, such as Train and train, a table may choose one."""
    sides: dict[str | None, str] = {}
    for place in sorted(set(places.values()), key=lambda p: (p.side not in in_tables, p.side)):
        first = sides.setdefault(place.role, place.side)
        if first != place.side and first not in in_tables:
            raise InputError(
                f"Both {first} and {place.side} look like the {place.role} split. Keep one."
            )
    return set(sides.values())


def _once_each(entries: list[Entry], places: dict[str, Place]) -> list[Entry]:
    """Return one entry for each picture and split, none of them without a split."""
    with_role = {entry.picture for entry in entries if entry.role}
    has_train = any(entry.role == "train" for entry in entries)
    once = {}
    for entry in entries:
        # Pictures beside a training split are something else, as GTSRB's drawings in Meta are.
        is_aside = entry.picture in with_role or (has_train and entry.picture not in places)
        if entry.role:
            once[entry.picture, entry.role] = entry
        elif not is_aside:
            once[entry.picture, "train"] = entry._replace(role="train")
    return list(once.values())


def _comparable(label: str) -> str:
    return label.lstrip("0") if label.isdigit() else label

"""Tables with one image a row, and folders with such a table for each split."""

import re
from pathlib import Path

from filters.errors import InputError
from sweep.data.formats import columns, rows
from sweep.data.formats.layout import Layout, layout_of
from sweep.data.formats.table import opened
from sweep.data.reading import NoImagesError, Reading, Request, listed, role_of

_SHARD = re.compile(r"\d+-of-\d+|^part[-._]\d|^\d+\.")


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
    reading = rows.read(used, request)
    if unused := [path.name for path in files if path not in roles or path in faults]:
        reading.notes.append(f"Files not used: {listed(unused, 12)}.")
    return reading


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

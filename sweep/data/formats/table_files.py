"""CSV and Parquet files with one image a row: one file, or some for each role."""

import re
from pathlib import Path

from filters.errors import InputError, join_names
from sweep.data.formats import rows
from sweep.data.formats.image_columns import ImageColumns, image_columns
from sweep.data.formats.table import Table
from sweep.data.reading import Contents, LoadOptions, NoImagesError, role_of

PATTERN = re.compile(r"\.(parquet|pq|[ct]sv(\.gz)?)$", re.I)
_SHARD = re.compile(r"\d+-of-\d+|^part[-._]\d|^\d+\.")


def read(files: list[Path], options: LoadOptions) -> Contents:
    """Return the images in one table, or in the tables or shards of each role."""
    found: dict[Path, ImageColumns] = {}
    errors: dict[Path, InputError] = {}
    for path in files:
        try:
            found[path] = image_columns(open_table(path), options)
        except InputError as error:
            errors[path] = error
    if not found:
        raise NoImagesError(str(errors[files[0]]))
    roles = _roles_of(files)
    for path in roles:
        if path in errors and not _is_unlabelled_test(path, roles[path], options):
            raise errors[path]
    used = [path for path in roles if path in found]
    contents = rows.read([(found[path], roles[path]) for path in used], options)
    contents.files = used
    return contents


def open_table(path: Path) -> Table:
    """Return the table in a file, importing its reader only now."""
    if path.suffix.lower() in (".parquet", ".pq"):
        from sweep.data.formats.parquet import ParquetTable

        return ParquetTable(path)
    from sweep.data.formats.delimited import DelimitedTable

    return DelimitedTable(path)


def _roles_of(files: list[Path]) -> dict[Path, str | None]:
    """Return the role of each file to read, from its name or else its folder's."""
    apart = len({path.parent for path in files}) > 1
    named = {path: role_of(path.parent.name if apart else path.name) for path in files}
    roles = {path: role for path, role in named.items() if role} or named
    for role in dict.fromkeys(roles.values()):
        names = [path.name for path in roles if roles[path] == role]
        numbered = any(named.values()) and len({re.sub(r"\d+", "", name) for name in names}) == 1
        if len(names) > 1 and not numbered and not all(map(_SHARD.search, names)):
            raise InputError(
                f"{files[0].parent} holds several tables: {join_names(names)}. Name one of "
                "them, or keep one file each for train, val and test in a folder."
            )
    return dict(roles)


def _is_unlabelled_test(path: Path, role: str | None, options: LoadOptions) -> bool:
    if role != "test":
        return False
    table = open_table(path)
    table.infer_header()
    return table.label_column(options.label_column) is None

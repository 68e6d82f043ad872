"""One stored Parquet file: naming it, reading it, and telling damage from a passing read error.

A part's name holds when it was written, its length and a hash of its bytes. So no two different
parts share a name, in one folder or across folders, and any changed byte shows.
"""

import contextlib
import hashlib
import os
import re
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

import pyarrow as pa
import pyarrow.parquet as pq

from filters.errors import InputError
from sweep.storage import files, schema

_Result = TypeVar("_Result")

_NAME = re.compile(r"part-\d+-(?P<length>\d+)-(?P<hash>[0-9a-f]{16})\.parquet")
_PAUSES_S = (0.05, 0.5)
"""Between the attempts to read a file."""
_SAFE_PAGE_BYTES = 1 << 30
_LARGE_ROW_BYTES = 16 << 10


class Damaged(Exception):
    """The file can be read from the disk, but its content is not a whole part."""


class Unreadable(InputError):
    """The file system will not give the file's bytes, which says nothing about its content."""


@contextlib.contextmanager
def staged(root: Path, table: pa.Table, **options: Any) -> Iterator[tuple[Path, str]]:
    """Yield a temporary file in `root` that holds `table`, and the name that it should get."""
    if table.nbytes > min(_SAFE_PAGE_BYTES, _LARGE_ROW_BYTES * len(table)):
        # A page holds 2 GiB at most, and the writer ends one only between batches of values. A
        # dictionary and statistics would each copy the large values.
        options |= {"write_batch_size": 1, "use_dictionary": False, "write_statistics": False}

    def write(file: BinaryIO) -> None:
        pq.write_table(table, file, write_page_checksum=True, **options)

    with files.staged(root, write) as path:
        yield path, name_for(path, time.time_ns() // 1000)


def name_for(path: Path, order: int) -> str:
    """Return the name for a part with this file's content. Names sort by `order`."""
    return f"part-{order:016}-{path.stat().st_size}-{_hash(path)}.parquet"


def read(path: Path, columns: pa.Schema, names: Sequence[str], check: bool = False) -> pa.Table:
    """Return the columns `names`, typed as in `columns`. One that is lacking has its default.

    Raises `Damaged` if those columns are damaged or, with `check`, if any byte of the part is.
    """

    def attempt() -> pa.Table:
        named = _NAME.fullmatch(path.name)
        if check and not (named and int(named["length"]) == path.stat().st_size):
            # It is of format 1, cut short, or saved again by another program. Decoding all of it
            # tells which.
            whole = _decode(path, columns, columns.names)
            whole.validate(full=True)
            return whole.select(names)
        if check and named and _hash(path) != named["hash"]:
            raise Damaged
        return _decode(path, columns, names)

    return _with_retries(path, attempt)


def length(path: Path) -> int:
    """Return the file's size in bytes."""
    return _with_retries(path, lambda: path.stat().st_size)


def _hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def _decode(path: Path, columns: pa.Schema, names: Sequence[str]) -> pa.Table:
    with pq.ParquetFile(path, page_checksum_verification=True, pre_buffer=False) as file:
        stored = set(file.schema_arrow.names)
        lacking = set(columns.names) - stored
        # A column that is lacking while an unknown one is there has had its name garbled.
        if lacking and (lacking & schema.REQUIRED or stored - set(columns.names)):
            raise Damaged
        table = file.read([name for name in names if name in stored], use_threads=False)
        if table.num_rows != file.metadata.num_rows:
            raise Damaged
    wanted = pa.schema([columns.field(name) for name in names])
    for field in wanted if lacking else ():
        if field.name in lacking:
            default = pa.scalar(schema.DEFAULTS.get(field.name), field.type)
            table = table.append_column(field, pa.repeat(default, table.num_rows))
    return table if table.schema == wanted else table.select(names).cast(wanted)


def _with_retries(path: Path, attempt: Callable[[], _Result]) -> _Result:
    """Return what `attempt` does. A failure counts only if it also ends the last attempt."""
    for pause in (*_PAUSES_S, 0):
        try:
            return attempt()
        except (FileNotFoundError, MemoryError):
            raise
        except (Damaged, OSError, ValueError, KeyError, pa.ArrowException) as error:
            # Arrow raises OSError for bad content too, but only the system's errors have a number.
            number = error.errno if isinstance(error, OSError) else None
            time.sleep(pause if number else 0)
    if not number:
        raise Damaged
    raise Unreadable(
        f"Cannot read {path}: {os.strerror(number)}. The file is left as it is. Try again once the "
        "file system gives it."
    )

"""From results format 1 to format 2. Every reader takes a folder at any step on the way.

Format 1 numbered its parts, so two folders had different parts under one name. It also merged small
parts into one that listed them, and a kill could leave the listed parts behind.
"""

import contextlib
import json
from pathlib import Path

import pyarrow.parquet as pq

from sweep.storage import files, part_files
from sweep.storage.tables import StoredTable


def migrate(table: StoredTable) -> None:
    """Give the numbered parts of a checked table their names in format 2. No part is rewritten."""
    numbered = sorted(table.path.glob("part-" + "[0-9]" * 8 + ".parquet"))
    # Another job may be doing the same, and be a step ahead.
    for path in numbered:
        with contextlib.suppress(FileNotFoundError):
            _finish_merge(path, table)
    for path in numbered:
        with contextlib.suppress(FileNotFoundError):
            name = part_files.name_for(path, int(path.stem.removeprefix("part-")))
            files.replace(path, path.with_name(name))


def _finish_merge(merged: Path, table: StoredTable) -> None:
    """Delete the parts that were merged into this one, if it really has all their rows."""

    def keys(path: Path) -> set[str]:
        return set(part_files.read(path, table.schema, [table.key])[0].to_pylist())

    listed = json.loads((pq.read_metadata(merged).metadata or {}).get(b"replaces", "[]"))
    left = [path for path in merged.parent.iterdir() if path.name in listed] if listed else []
    held = keys(merged) if left else set()
    for path in left:
        if path < merged and keys(path) <= held:
            path.unlink(missing_ok=True)

"""A table kept as numbered, immutable Parquet parts, which many jobs can append to at once.

A writer may only take the next free number, and only after it has read the keys of every earlier
part. Taking a number is atomic, so no key is ever stored twice, and no lock is needed.
"""

import contextlib
import json
import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from sweep.results import files

log = logging.getLogger(__name__)

MOST_PARTS = 400
"""With more small parts than this, the older ones are merged."""

_SMALL_BYTES = 2 << 20
_MERGED_BYTES = 256 << 20
_REPLACES = b"replaces"


class Parts:
    def __init__(self, path: Path, schema: pa.Schema) -> None:
        self.path = path
        self.schema = schema
        self._key = schema.names[0]
        self._keys: set[str] = set()
        self._seen: set[Path] = set()
        self._damaged: set[Path] = set()

    def read(self, columns: Sequence[str] | None = None, **wanted: Sequence[Any]) -> pa.Table:
        """The rows whose named columns hold one of the `wanted` values."""
        empty = self.schema.empty_table().select(columns or self.schema.names)
        while True:
            # A part vanishes when another job merges it. The next listing has its successor.
            with contextlib.suppress(FileNotFoundError):
                return pa.concat_tables([empty, *self.scan(columns, **wanted)])

    def scan(
        self, columns: Sequence[str] | None = None, **wanted: Sequence[Any]
    ) -> Iterator[pa.Table]:
        """Like `read`, one part at a time."""
        names = list(columns or self.schema.names)
        schema = pa.schema([self.schema.field(name) for name in names])
        values = {name: pa.array(v, self.schema.field(name).type) for name, v in wanted.items()}
        for path, part in self._live():
            try:
                keep = None
                for name, allowed in values.items():
                    match = pc.is_in(part.read([name], use_threads=False)[name], allowed)
                    keep = match if keep is None else pc.and_(keep, match)
                if keep is not None and not pc.any(keep).as_py():
                    continue
                table = part.read(names, use_threads=False).select(names).cast(schema)
            except (pa.ArrowInvalid, OSError, KeyError):
                self._note_damage(path)
                continue
            yield table if keep is None else table.filter(keep)

    def keys(self) -> set[str]:
        self._catch_up()
        return self._keys

    def append(self, table: pa.Table) -> None:
        """Store those of the rows whose keys are new."""
        while True:
            target = self._catch_up()
            new = [key not in self._keys for key in table[self._key].to_pylist()]
            if not any(new):
                return
            if self._publish(table.filter(pa.array(new)), target):
                return

    def repair(self) -> None:
        """Set damaged parts aside, finish any interrupted merge, and merge small parts."""
        live = {path for path, _ in self._live()}
        for path in self._listing():
            if path in self._damaged:
                kept = files.set_aside(path, self.path.parent)
                # An empty part keeps the number taken.
                with self._stage(self.schema.empty_table()) as empty:
                    files.replace(empty, path)
                log.warning("Moved %s to %s. Its trials will be run again.", path, kept)
            elif live and path < max(live) and path not in live:
                path.unlink(missing_ok=True)
        self._damaged.clear()
        self.merge()

    def merge(self) -> None:
        """Keep the number of files bounded by merging old small parts into a new one."""
        if len(self._listing()) <= MOST_PARTS:
            return
        with contextlib.suppress(FileNotFoundError):
            target = self._catch_up()
            live = [path for path, _ in self._live() if path < target]
            small = [path for path in live if path.stat().st_size < _SMALL_BYTES]
            if len(small) <= MOST_PARTS:
                return
            chosen, tables, size = [], [], 0
            # Recent parts stay, so that a number is never freed while a writer still aims at it.
            for path in small[: -MOST_PARTS // 4]:
                tables.append(pq.read_table(path, schema=self.schema))
                chosen.append(path)
                if (size := size + tables[-1].nbytes) > _MERGED_BYTES:
                    break
            note = {_REPLACES: json.dumps([path.name for path in chosen])}
            if self._publish(pa.concat_tables(tables).replace_schema_metadata(note), target):
                for path in chosen:
                    path.unlink(missing_ok=True)

    def _listing(self) -> list[Path]:
        return sorted(self.path.glob("part-" + "[0-9]" * 8 + ".parquet"))

    def _open(self, path: Path) -> pq.ParquetFile | None:
        try:
            return pq.ParquetFile(path, page_checksum_verification=True)
        except (FileNotFoundError, PermissionError):
            raise
        except (pa.ArrowInvalid, OSError):
            self._note_damage(path)
            return None

    def _note_damage(self, path: Path) -> None:
        if path not in self._damaged:
            log.warning("%s is damaged, so its rows are left out.", path)
        self._damaged.add(path)

    def _live(self) -> Iterator[tuple[Path, pq.ParquetFile]]:
        """Readable parts, newest first, without those that a merged part has replaced."""
        replaced: set[str] = set()
        for path in reversed(self._listing()):
            if path.name not in replaced and (part := self._open(path)):
                replaced.update(json.loads((part.metadata.metadata or {}).get(_REPLACES, "[]")))
                with part:
                    yield path, part

    def _catch_up(self) -> Path:
        """Read the keys of unseen parts, and return the name that the next part must take."""
        while True:
            with contextlib.suppress(FileNotFoundError):
                listing = self._listing()
                for path in listing:
                    if path not in self._seen and (part := self._open(path)):
                        with part:
                            self._keys.update(part.read([self._key])[self._key].to_pylist())
                        self._seen.add(path)
                number = int(listing[-1].stem.removeprefix("part-")) + 1 if listing else 0
                return self.path / f"part-{number:08}.parquet"

    def _stage(self, table: pa.Table) -> contextlib.AbstractContextManager[Path]:
        return files.staged(
            self.path.parent,
            lambda file: pq.write_table(table, file, compression="zstd", write_page_checksum=True),
        )

    def _publish(self, table: pa.Table, target: Path) -> bool:
        with self._stage(table) as staged:
            # Checked again after the slow write: the name may have been used and merged away.
            return self._catch_up() == target and files.claim(staged, target)

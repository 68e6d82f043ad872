"""Trainings that are part of the way through, one file for each cohort."""

import logging
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from sweep.digest import digest
from sweep.results import files
from sweep.training.jobs import Job, State

log = logging.getLogger(__name__)

_SCHEMA = pa.schema({"training_id": pa.string(), "epoch": pa.int64(), "state": pa.large_binary()})


class Checkpoints:
    """A checkpoint only saves time: whatever is missing or damaged is trained from the start."""

    def __init__(self, root: Path) -> None:
        self._root, self._path = root, root / "checkpoints"
        self._latest: dict[str, tuple[int, Path]] = {}
        self._uses: Counter[Path] = Counter()
        found = [
            (row["epoch"], row["training_id"], path)
            for path in self._path.glob("*.parquet")
            for row in self._rows(path, ["training_id", "epoch"])
        ]
        self._uses.update(path for _, _, path in found)
        for epoch, training, path in sorted(found):
            self.drop([training])
            self._latest[training] = (epoch, path)

    def epochs(self, until: int) -> dict[str, int]:
        """The epoch from which each training can go on towards `until`."""
        return {key: epoch for key, (epoch, _) in self._latest.items() if epoch <= until}

    def resumed(self, job: Job) -> Job:
        """`job` from the latest epoch that all its members have saved."""
        entries = [self._latest.get(training.id) for training in job.trainings]
        states = {
            (row["training_id"], path): State(row["epoch"], row["state"])
            for path in {entry[1] for entry in entries if entry}
            for row in self._rows(path, _SCHEMA.names)
        }
        pairs = zip(job.trainings, entries, strict=True)
        found = [state for t, entry in pairs if entry and (state := states.get((t.id, entry[1])))]
        epochs = {state.epoch for state in found}
        if len(found) < len(entries) or len(epochs) > 1 or max(epochs) > job.until:
            return replace(job, start=0, states=())
        return replace(job, start=found[0].epoch, states=tuple(found))

    def save(self, states: Mapping[str, State]) -> None:
        rows = [(key, state.epoch, state.packed) for key, state in states.items()]
        table = pa.table(list(map(list, zip(*rows, strict=True))), schema=_SCHEMA)
        path = self._path / f"{digest(*states, rows[0][1])}.parquet"
        plain = {"compression": "none", "use_dictionary": False, "write_statistics": False}
        with files.staged(
            self._root, lambda file: pq.write_table(table, file, write_page_checksum=True, **plain)
        ) as staged:
            files.replace(staged, path)
        self._uses[path] += len(states)
        self.drop(states)
        self._latest |= {key: (state.epoch, path) for key, state in states.items()}

    def drop(self, trainings: Iterable[str]) -> None:
        for training in trainings:
            if entry := self._latest.pop(training, None):
                self._uses[entry[1]] -= 1
                if not self._uses[entry[1]]:
                    entry[1].unlink(missing_ok=True)

    def _rows(self, path: Path, columns: list[str]) -> list[dict[str, Any]]:
        try:
            with pq.ParquetFile(path, page_checksum_verification=True) as file:
                return list(file.read(columns).to_pylist())
        except FileNotFoundError:
            return []
        except (pa.ArrowInvalid, OSError):
            kept = files.set_aside(path, self._root)
            path.unlink(missing_ok=True)
            log.warning("%s is damaged. Moved it to %s. Its epochs will be run again.", path, kept)
            return []

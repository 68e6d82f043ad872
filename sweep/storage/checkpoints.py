"""Trainings that are part of the way through, one file for each cohort."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from sweep.spec.jobs import Job, State
from sweep.storage import files, part_files

log = logging.getLogger(__name__)

_SCHEMA = pa.schema({"training_id": pa.string(), "epoch": pa.int64(), "state": pa.large_binary()})
_PIECE_BYTES = 32 << 20
"""A Parquet value holds under 2 GiB, so a larger state than this takes several rows, in order."""


class Checkpoints:
    """Saves and finds checkpoints. A training whose checkpoint is lost starts again."""

    def __init__(self, root: Path) -> None:
        self._root, self._path = root, root / "checkpoints"
        self._latest: dict[str, tuple[int, Path]] = {}
        self._uses: Counter[Path] = Counter()
        found = {
            (row["epoch"], row["training_id"], path)
            for path in self._path.glob("*.parquet")
            for row in self._rows(path, ["training_id", "epoch"])
        }
        self._uses.update(path for _, _, path in found)
        for epoch, training, path in sorted(found):
            self.drop([training])
            self._latest[training] = (epoch, path)

    def epochs(self, until: float) -> dict[str, int]:
        """Return the epoch of each training's checkpoint, if that is not past `until`."""
        return {key: epoch for key, (epoch, _) in self._latest.items() if epoch <= until}

    def resumed(self, job: Job) -> Job:
        """Return `job`, starting from the latest epoch that all its members have saved."""
        entries = {self._latest.get(training.id) for training in job.trainings}
        epochs = {entry[0] if entry else 0 for entry in entries}
        pieces = defaultdict(list)
        if len(epochs) == 1 and max(epochs) <= job.until:
            for epoch, path in filter(None, entries):
                for row in self._rows(path, _SCHEMA.names):
                    if self._latest.get(row["training_id"]) == (epoch, path):
                        pieces[row["training_id"]].append(row["state"])
        if not all(training.id in pieces for training in job.trainings):
            return replace(job, start=0, states=())
        states = (State(max(epochs), b"".join(pieces.pop(t.id))) for t in job.trainings)
        return replace(job, start=max(epochs), states=tuple(states))

    def save(self, states: Mapping[str, State]) -> None:
        table = pa.concat_tables(_pieces(key, state) for key, state in states.items())
        with part_files.staged(self._root, table, compression="none") as (staged, name):
            files.replace(staged, path := self._path / name)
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
            # Most files belong to other shards, so only those that will be used are checked whole.
            return list(part_files.read(path, _SCHEMA, columns, "state" in columns).to_pylist())
        except FileNotFoundError:
            pass
        except part_files.Unreadable as error:
            log.warning("%s This run goes on without that checkpoint.", error)
        except part_files.Damaged:
            files.set_aside(path)
        return []


def _pieces(training: str, state: State) -> pa.Table:
    """Return a state's rows, without copying its bytes."""
    bounds = np.append(np.arange(0, len(state.packed), _PIECE_BYTES), len(state.packed))
    count, buffers = len(bounds) - 1, [None, pa.py_buffer(bounds), pa.py_buffer(state.packed)]
    pieces = pa.Array.from_buffers(pa.large_binary(), count, buffers)
    return pa.table([[training] * count, [state.epoch] * count, pieces], schema=_SCHEMA)

"""Tables of parts, under racing writers, readers, copies and damage."""

import errno
import fcntl
import json
import os
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import sweep
from sweep.storage import part_files
from sweep.storage.folder import Folder
from sweep.storage.tables import StoredTable

SCHEMA = pa.schema({"trial_id": pa.string(), "value": pa.int64(), "noise": pa.string()})


def table(keys, value=0):
    rows = [{"trial_id": str(key), "value": value, "noise": "some"} for key in keys]
    return pa.Table.from_pylist(rows, SCHEMA)


def by_pandas(path):
    return sorted(map(int, pd.read_parquet(path)["trial_id"]))


def by_qpf(path):
    return sorted(map(int, StoredTable(path, SCHEMA).read()["trial_id"].to_pylist()))


def race(path, batches_of):
    def write(writer):
        own = StoredTable(path, SCHEMA)
        for keys in batches_of(writer):
            own.append(table(keys, writer))

    with ThreadPoolExecutor(8) as threads:
        list(threads.map(write, range(8)))


def test_racing_writers_store_each_key_once(tmp_path):
    race(tmp_path / "t", lambda seed: np.random.default_rng(seed).permutation(90).reshape(-1, 3))
    assert by_pandas(tmp_path / "t") == list(range(90))
    assert not list(tmp_path.glob(".tmp*"))


def test_slow_renames_with_no_links_or_locks_lose_nothing(tmp_path, monkeypatch):
    def refuse(*_):
        raise OSError(errno.EPERM, "Operation not permitted")

    rename = Path.replace
    monkeypatch.setattr(os, "link", refuse)
    monkeypatch.setattr(fcntl, "flock", refuse)
    monkeypatch.setattr(Path, "replace", lambda *paths: time.sleep(0.002) or rename(*paths))
    race(tmp_path / "t", lambda writer: [[writer * 40 + step, step] for step in range(40)][1:])
    assert by_qpf(tmp_path / "t") == [key for key in range(320) if key % 40]


def test_a_reader_and_a_mirror_during_a_thousand_flushes(tmp_path):
    source, mirror = tmp_path / "t", tmp_path / "mirror"
    own = StoredTable(source, SCHEMA)
    own.append(table([0]))
    mirror.mkdir()
    with ThreadPoolExecutor(1) as thread:
        writing = thread.submit(lambda: [own.append(table([key])) for key in range(1, 1001)])
        counts = set()
        while not writing.done():
            seen = by_pandas(source)
            assert len(seen) == len(set(seen))
            counts.add(len(seen))
            for name in {*os.listdir(source)} - {*os.listdir(mirror)}:  # noqa: PTH208
                shutil.copy(source / name, mirror)
        writing.result()
    shutil.copytree(source, mirror, dirs_exist_ok=True)
    assert len(counts) > 2
    assert by_pandas(mirror) == by_qpf(mirror) == list(range(1001))


def test_tables_copied_into_one_lose_nothing_and_the_oldest_row_wins(tmp_path):
    StoredTable(tmp_path / "a", SCHEMA).append(table([1, 2], value=1))
    StoredTable(tmp_path / "b", SCHEMA).append(table([2, 3], value=2))
    shutil.copytree(tmp_path / "b", tmp_path / "a", dirs_exist_ok=True)
    joined = StoredTable(tmp_path / "a", SCHEMA)
    assert joined.read()["value"].to_pylist() == [1, 1, 2]
    assert joined.read(["trial_id"], value=[2])["trial_id"].to_pylist() == ["3"]


def test_a_change_to_any_byte_is_damage(tmp_path):
    StoredTable(tmp_path / "t", SCHEMA).append(table(range(5)))
    (path,) = (tmp_path / "t").iterdir()
    whole = path.read_bytes()
    for place in range(0, len(whole), 3):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :])
        assert StoredTable(tmp_path / "t", SCHEMA).check() == [path]
    for length in range(0, len(whole), 97):
        path.write_bytes(whole[:length])
        assert by_qpf(tmp_path / "t") == []


def test_a_part_of_format_1_is_checked_in_every_column(tmp_path, damage_column):
    (tmp_path / "t").mkdir()
    path = tmp_path / "t/part-00000000.parquet"
    for name in SCHEMA.names:
        pq.write_table(table(range(5)), path, write_page_checksum=True)
        damage_column(path, name)
        assert StoredTable(tmp_path / "t", SCHEMA).check() == [path]


@pytest.mark.parametrize("number", [errno.EIO, errno.ESTALE, errno.EACCES])
def test_a_read_error_is_not_damage(tmp_path, monkeypatch, number):
    Folder.create(tmp_path).rungs.append(pa.table({"rung_id": ["a"]}))
    opening, failures = pq.ParquetFile, [2]

    def unsteady(*arguments, **keywords):
        failures[0] -= 1
        if failures[0] >= 0:
            raise OSError(number, os.strerror(number))
        return opening(*arguments, **keywords)

    monkeypatch.setattr(pq, "ParquetFile", unsteady)
    monkeypatch.setattr(part_files, "_PAUSES_S", (0, 0))
    assert Folder.create(tmp_path).rungs.keys() == {"a"}
    failures[0] = 99
    with pytest.raises(sweep.InputError, match=f"Cannot read .*{os.strerror(number)}"):
        Folder.create(tmp_path)
    failures[0] = 0
    assert Folder.create(tmp_path).rungs.keys() == {"a"}
    assert not (tmp_path / "damaged").exists()


def test_a_column_that_a_part_lacks_reads_as_its_default(tmp_path):
    own = StoredTable(tmp_path / "t", SCHEMA)
    own.append(table([1]).select(["trial_id"]))
    own.append(table([2], value=5).append_column("from_a_later_release", [[0]]))
    assert own.read(["value", "noise"]).to_pydict() == {
        "value": [None, 5],
        "noise": ["none", "some"],
    }
    assert own.read(["trial_id"], noise=["none"])["trial_id"].to_pylist() == ["1"]


def test_a_newer_format_is_refused_and_untouched(tmp_path):
    (tmp_path / "format.json").write_text(json.dumps({"format": 99}))
    for opening in (Folder, Folder.create, sweep.rank):
        with pytest.raises(sweep.InputError, match=r"format 99.*Upgrade"):
            opening(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["format.json"]


def test_someone_elses_results_are_left_alone(tmp_path):
    (tmp_path / "results").mkdir()
    (tmp_path / "results/mine.csv").touch()
    with pytest.raises(sweep.InputError, match="did not write"):
        Folder.create(tmp_path)

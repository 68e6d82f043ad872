import json
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import sweep
from sweep.results import parts
from sweep.results.folder import Folder
from sweep.results.parts import Parts

SCHEMA = pa.schema({"key": pa.string(), "value": pa.int64()})


def table(keys, value=0):
    return pa.table({"key": [str(key) for key in keys], "value": [value] * len(keys)}, SCHEMA)


def stored(path):
    return sorted(map(int, pd.read_parquet(path)["key"]))


@pytest.mark.parametrize("most_parts", [400, 20])
def test_racing_writers_store_each_key_once(tmp_path, monkeypatch, most_parts):
    monkeypatch.setattr(parts, "MOST_PARTS", most_parts)

    def write(seed):
        own = Parts(tmp_path / "t", SCHEMA)
        for keys in np.random.default_rng(seed).permutation(300).reshape(-1, 3):
            own.append(table(keys, seed))
            own.merge()

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(write, range(4)))
    assert stored(tmp_path / "t") == list(range(300))
    assert len(list((tmp_path / "t").iterdir())) <= most_parts + 4
    assert [path.name for path in tmp_path.iterdir()] == ["t"]


def test_a_merge_that_was_killed_doubles_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(parts, "MOST_PARTS", 8)
    own = Parts(tmp_path / "t", SCHEMA)
    for key in range(12):
        own.append(table([key]))
    with monkeypatch.context() as killed:
        killed.setattr(Path, "unlink", lambda *_, **__: None)
        own.merge()
    assert len(own.read()) == 12 < len(stored(tmp_path / "t"))
    Parts(tmp_path / "t", SCHEMA).repair()
    assert stored(tmp_path / "t") == list(range(12))


def test_a_truncated_part_is_named_and_set_aside(tmp_path, caplog):
    for key in range(3):
        Parts(tmp_path / "t", SCHEMA).append(table([key]))
    os.truncate(tmp_path / "t/part-00000001.parquet", 50)
    own = Parts(tmp_path / "t", SCHEMA)
    assert sorted(own.read()["key"].to_pylist()) == ["0", "2"]
    own.repair()
    assert "part-00000001.parquet" in caplog.text
    assert [path.stat().st_size for path in (tmp_path / "damaged").iterdir()] == [50]
    own.append(table(range(3)))
    assert stored(tmp_path / "t") == [0, 1, 2]


def test_a_disk_without_hard_links_works(tmp_path, monkeypatch):
    def refuse(*_):
        raise PermissionError(1, "Operation not permitted")

    monkeypatch.setattr(os, "link", refuse)
    for keys in ([1, 2], [2, 3]):
        Parts(tmp_path / "t", SCHEMA).append(table(keys))
    assert stored(tmp_path / "t") == [1, 2, 3]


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

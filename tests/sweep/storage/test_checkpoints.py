import errno
from types import SimpleNamespace

import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from sweep.spec.jobs import Job, State
from sweep.storage import checkpoints, part_files, schema
from sweep.storage.checkpoints import Checkpoints
from sweep.storage.tables import StoredTable

needs_memory = pytest.mark.skipif(
    psutil.virtual_memory().available < 8e9, reason="needs 8 GB of memory"
)


def resumed(root, *ids):
    job = Job(tuple(SimpleNamespace(id=key) for key in ids), until=9, bank_bytes=0)
    return Checkpoints(root).resumed(job).states


def test_states_come_back_whole_from_their_pieces(tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoints, "_PIECE_BYTES", 100)
    states = {str(size): State(3, bytes(range(250))[:size]) for size in (1, 100, 101, 250)}
    Checkpoints(tmp_path).save(states)
    assert resumed(tmp_path, *states) == tuple(states.values())
    Checkpoints(tmp_path).drop(states)
    assert not any(tmp_path.glob("checkpoints/*"))


@needs_memory
def test_more_than_a_parquet_page_holds_is_stored(tmp_path):
    # Zeros that are never written to take no memory.
    Checkpoints(tmp_path).save({"huge": State(1, bytes(2**31 + 5)), "small": State(1, b"x")})
    assert Checkpoints(tmp_path).epochs(9) == {"huge": 1, "small": 1}
    (path,) = tmp_path.glob("checkpoints/*")
    sizes = (len(row["state"][0].as_buffer()) for row in pq.ParquetFile(path).iter_batches(1))
    assert sum(sizes) == 2**31 + 6
    path.unlink()

    weights = pa.chunked_array([pa.array([bytes(2**26)], pa.large_binary())] * 33).combine_chunks()
    keys = [*map(str, range(33))]
    trainings = StoredTable(tmp_path / "trainings", schema.TRAININGS)
    trainings.append(pa.table({"training_id": keys, "split_id": keys, "weights": weights}))
    assert trainings.keys() == set(keys)


def test_only_damage_moves_a_checkpoint(tmp_path, monkeypatch, damage_column):
    def stale(*_, **__):
        raise OSError(errno.ESTALE, "Stale file handle")

    state = State(2, bytes(range(256)))
    Checkpoints(tmp_path).save({"a": state})
    with monkeypatch.context() as patch:
        patch.setattr(part_files, "_PAUSES_S", (0, 0))
        patch.setattr(pq, "ParquetFile", stale)
        assert resumed(tmp_path, "a") == ()
    assert resumed(tmp_path, "a") == (state,)

    (path,) = tmp_path.glob("checkpoints/*")
    damage_column(path, "state")
    assert resumed(tmp_path, "a") == ()
    assert not path.exists() and len(list(tmp_path.glob("damaged/checkpoints-*"))) == 1

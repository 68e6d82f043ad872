"""Downloads, against a stand-in for Keras that the child process finds first."""

import pytest

from filters.errors import InputError
from sweep.data import load

STAND_IN = """
import os, pathlib, types
import numpy

def load_data():
    # Fails unless Keras's own cache was passed on.
    pathlib.Path(os.environ["KERAS_HOME"], "datasets", "cifar-10-archive").read_text()
    x = numpy.arange(192, dtype="uint8").reshape(4, 4, 4, 3)
    y = numpy.array([[0], [1], [0], [1]])
    return (x, y), (x[:2], y[:2])

datasets = types.SimpleNamespace(cifar10=types.SimpleNamespace(load_data=load_data))
"""


@pytest.fixture
def archive(tmp_path, monkeypatch):
    (tmp_path / "keras.py").write_text(STAND_IN)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("KERAS_HOME", str(tmp_path))
    (tmp_path / "datasets").mkdir()
    return tmp_path / "datasets" / "cifar-10-archive"


def test_a_name_is_fetched_once(archive):
    archive.touch()
    first = load("cifar10")
    archive.unlink()
    assert (first.name, first.images.shape) == ("cifar10", (6, 4, 4, 3))
    assert load("cifar10").digest == first.digest


def test_a_failed_download_points_to_local_files_and_leaves_nothing(archive, tmp_path):
    with pytest.raises(InputError, match=r"(?s)Could not download cifar10.*path as --data"):
        load("cifar10")
    assert not list((tmp_path / "cache" / "qpf-sweep").iterdir())

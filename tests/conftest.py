import subprocess

import numpy as np
import pytest

from faults.processes import QPF
from sweep import data
from sweep.training import backend


@pytest.fixture(scope="session")
def digits():
    """500 real digits, shrunk to 10x10, as (images, labels)."""
    dataset = data.load("mnist-5k")
    return dataset.images[::10, 4:24:2, 4:24:2, 0].copy(), dataset.labels[::10].copy()


@pytest.fixture(scope="session")
def digits_file(digits, tmp_path_factory):
    path = tmp_path_factory.mktemp("data") / "digits.npz"
    np.savez(path, x=digits[0], y=digits[1])
    return path


@pytest.fixture
def quick(digits_file, tmp_path):
    """Options for a small sweep in this process."""
    return {
        "data": digits_file,
        "epochs": 3,
        "seeds": 1,
        "batch_size": 32,
        "learning_rate": 0.01,
        "workers": 0,
        "out": tmp_path / "out",
    }


@pytest.fixture(scope="session")
def keras():
    return backend.keras()


@pytest.fixture(scope="session")
def qpf():
    """Runs the command in a new process."""

    def run(*arguments, **options):
        command = [*QPF, *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, check=False, **options)

    return run

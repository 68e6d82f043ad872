import numpy as np
import pytest
from PIL import Image


@pytest.fixture
def sample():
    """60 gray 6x6 images of three classes in mixed order: x (60, 6, 6) uint8, y (60,)."""
    rng = np.random.default_rng(0)
    return rng.integers(0, 256, (60, 6, 6), dtype=np.uint8), rng.permutation(np.arange(60) % 3)


@pytest.fixture
def noise():
    """Makes uint8 arrays of any shape, each unlike the last."""
    rng = np.random.default_rng(0)
    return lambda *shape: rng.integers(0, 256, shape, dtype=np.uint8)


@pytest.fixture
def draw(tmp_path, noise):
    """Saves a new 6x6 colour picture under each name in `tmp_path`, and returns their pixels."""

    def save(names):
        found = []
        for name in names:
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(noise(6, 6, 3)).save(tmp_path / name)
            with Image.open(tmp_path / name) as picture:
                found.append(np.asarray(picture))
        return np.array(found)

    return save

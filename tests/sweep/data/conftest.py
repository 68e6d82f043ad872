import numpy as np
import pytest


@pytest.fixture
def sample():
    """60 gray 6x6 images of three classes in mixed order: x (60, 6, 6) uint8, y (60,)."""
    rng = np.random.default_rng(0)
    return rng.integers(0, 256, (60, 6, 6), dtype=np.uint8), rng.permutation(np.arange(60) % 3)

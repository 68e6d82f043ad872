"""How a classifier's answers for each image are stored as bytes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

_LABEL = np.dtype("<u2")
"""`MOST_CLASSES` follows from this."""


def encode(predictions: NDArray[Any], correct: NDArray[np.bool_]) -> dict[str, bytes]:
    """Return the `predictions` and `correct` columns for one classifier. Both are (images,)."""
    return {
        "predictions": predictions.astype(_LABEL).tobytes(),
        "correct": np.packbits(correct).tobytes(),
    }


def decode_predictions(stored: Sequence[bytes]) -> NDArray[np.uint16]:
    """Return (classifiers, images) predicted labels from each classifier's `predictions`."""
    return np.frombuffer(b"".join(stored), _LABEL).reshape(len(stored), -1)


def decode_correct(stored: Sequence[bytes], images: int) -> NDArray[np.uint8]:
    """Return (classifiers, images) ones and zeros from each classifier's `correct`."""
    packed = np.frombuffer(b"".join(stored), np.uint8).reshape(len(stored), -1)
    return np.unpackbits(packed, axis=1, count=images)

"""How a classifier's answers for each image are stored as bytes."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from filters.arrays import Array

_LABEL = np.dtype("<u2")
"""`MOST_CLASSES` follows from this."""


def encode(predictions: Array, correct: NDArray[np.bool_]) -> dict[str, bytes]:
    """Return the `predictions` and `correct` columns for one classifier. Both are (images,)."""
    return {
        "predictions": predictions.astype(_LABEL).tobytes(),
        "correct": np.packbits(correct).tobytes(),
    }


def decode_predictions(stored: Sequence[bytes]) -> NDArray[np.uint16]:
    """Return (classifiers, images) predicted labels from each classifier's `predictions`."""
    return _stacked(stored, _LABEL)


def decode_correct(stored: Sequence[bytes], images: int) -> NDArray[np.uint8]:
    """Return (classifiers, images) ones and zeros from each classifier's `correct`."""
    return np.unpackbits(_stacked(stored, np.uint8), axis=1, count=images)


def count_correct(stored: Sequence[bytes]) -> NDArray[np.integer[Any]]:
    """Return (classifiers,) numbers of right answers, without unpacking each `correct`."""
    counts: NDArray[np.integer[Any]] = np.bitwise_count(_stacked(stored, np.uint8)).sum(axis=1)
    return counts


def size(column: str, images: int) -> int:
    """Return the bytes in one classifier's `predictions` or `correct`."""
    return images * _LABEL.itemsize if column == "predictions" else math.ceil(images / 8)


def _stacked(stored: Sequence[bytes], dtype: DTypeLike) -> Array:
    return np.frombuffer(b"".join(stored), dtype).reshape(len(stored), -1)

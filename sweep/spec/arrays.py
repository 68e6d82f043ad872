"""Array types, and named arrays as bytes, for checkpoints and stored weights."""

import io
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from filters.arrays import Array

Floats = NDArray[np.float32]
Indexes = NDArray[np.int32]
Arrays = dict[str, Array]
Shape = tuple[int, ...]


def pack(arrays: Mapping[str, Any]) -> bytes:
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, **arrays)
    return buffer.getvalue()


def unpack(packed: bytes) -> Arrays:
    with np.load(io.BytesIO(packed), allow_pickle=False) as archive:
        return dict(archive)


def numbered(prefix: str, arrays: list[Any]) -> Arrays:
    """Return a list of arrays under the names `prefix_0`, `prefix_1` and so on."""
    return {f"{prefix}_{index}": np.asarray(array) for index, array in enumerate(arrays)}


def in_order(prefix: str, arrays: Arrays) -> list[Array]:
    """Return the list that `numbered` was given."""
    count = sum(name.startswith(f"{prefix}_") for name in arrays)
    return [arrays[f"{prefix}_{index}"] for index in range(count)]

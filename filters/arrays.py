"""The array type, and the ways of indexing arrays that several layers share."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def chunks(length: int, size: int) -> list[slice]:
    """Return consecutive slices of `size` items, or at least one item, that cover `length`."""
    size = max(1, size)
    return [slice(start, start + size) for start in range(0, length, size)]


def bit_patterns(count: int) -> Array:
    """Return (count, 2 ** count): column n holds the bits of n, the most significant first."""
    return np.arange(2**count) >> np.arange(count)[::-1, None] & 1

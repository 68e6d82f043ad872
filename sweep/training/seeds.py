"""What a seed decides: the first weights of a dense stack, and the order of the images."""

import itertools
from collections.abc import Sequence

import numpy as np

from sweep.spec.arrays import Floats, Indexes


def first_weights(seed: int, sizes: Sequence[int]) -> list[Floats]:
    """Return Glorot-uniform kernels and zero biases in Keras's layout, for these layer sizes."""
    random = np.random.default_rng([0, seed])
    weights = []
    for inputs, units in itertools.pairwise(sizes):
        limit = np.sqrt(6 / (inputs + units))
        weights += [random.uniform(-limit, limit, (inputs, units)), np.zeros(units)]
    return [array.astype(np.float32) for array in weights]


def image_order(seed: int, epoch: int, count: int) -> Indexes:
    """Return the order of `count` training images in an epoch, which is counted from 0."""
    return np.random.default_rng([1, seed, epoch]).permutation(count).astype(np.int32)

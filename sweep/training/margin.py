"""The margin: positions that are blank in nearly every image, such as the border around a digit.

All blank margins filter to the same values, so a batch needs the margin's share of the first layer
only once for them, and once for each image that does reach into the margin. That is exact.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from filters.arrays import Array
from filters.evaluation.patches import planes
from sweep.spec.arrays import Indexes
from sweep.spec.jobs import Job
from sweep.training.bank import Section
from sweep.training.seeds import image_order

_LEAST_SAVING = 0.12
_PATCHES_AT_ONCE = 1 << 22
_VECTOR = 8


@dataclass(frozen=True)
class Margin:
    outside: Indexes
    inside: Indexes
    """The positions in the margin."""
    reached: NDArray[np.bool_]
    """For each row of the bank, whether its margin is not blank."""
    room: int
    """No batch of the job has more different margins than this."""

    @property
    def sections(self) -> list[Section]:
        return [Section(self.outside), Section(self.inside, self.reached)]

    def distinct(self, rows: Indexes, real: NDArray[np.bool_]) -> tuple[Indexes, Indexes]:
        """Return which of the (steps, batch) `rows` to compute, and which of those each one uses.

        The first is (steps, room) places in the batch, starting with a blank one.
        """
        reached = self.reached[rows] & real
        taken = (reached.cumsum(axis=1) * reached).astype(np.int32)
        computed = np.zeros((len(rows), self.room), np.int32)
        computed[:, 0] = reached.argmin(axis=1)
        steps, places = np.nonzero(reached)
        computed[steps, taken[steps, places]] = places
        return computed, taken


def find_margin(job: Job, images: Array) -> Margin | None:
    """Return the margin that saves most on the job's training images, if any saves enough."""
    first = job.trainings[0]
    every, train, batch = first.images, first.split.train, first.recipe.batch_size

    def inked(rows: Indexes) -> NDArray[np.bool_]:
        return np.asarray(planes(images[rows], first.inputs.view).max(axis=0) > 0)

    slabs = np.array_split(every, math.ceil(len(every) * first.positions / _PATCHES_AT_ONCE))
    sample = inked(train[:: len(slabs)])
    order = np.argsort(sample.sum(axis=0), kind="stable").astype(np.int32)
    sizes = np.arange(len(order) - _VECTOR, 0, -_VECTOR)
    counts = batch * np.logical_or.accumulate(sample[:, order], axis=1).mean(axis=0)[sizes - 1]
    # The fullest batch lies about four deviations out, and narrow products run at a lower rate.
    savings = sizes / len(order) * (1 - 2 * (counts + 4 * np.sqrt(counts) + 3) / batch)
    if savings.max(initial=0) < _LEAST_SAVING:
        return None
    inside, outside = map(np.sort, np.split(order, [sizes[savings.argmax()]]))
    reached = np.concatenate([inked(rows)[:, inside].any(axis=1) for rows in slabs])
    orders = (image_order(first.split.seed, e, len(train)) for e in range(job.start, job.until))
    starts = np.arange(0, len(train), batch)
    fullest = max(np.add.reduceat(reached[rows], starts, dtype=int).max() for rows in orders)
    return Margin(outside, inside, reached, math.ceil((fullest + 1) / _VECTOR) * _VECTOR)

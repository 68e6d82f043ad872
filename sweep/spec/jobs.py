"""What the driver sends to a worker, and the events that come back."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from filters.arrays import Array
from sweep.spec.arrays import Arrays, Floats
from sweep.spec.trials import Training

READ_COST = 25
"""Reading one filtered value takes as long as so many multiply-adds, forward and backward."""


class State(NamedTuple):
    """A classifier part of the way through training: weights, optimiser and curves so far."""

    epoch: int
    packed: bytes


@dataclass(frozen=True, eq=False)
class Job:
    """A cohort: trainings that share their data, split, seed and input shape.

    Their recipes may differ in learning rate, weight decay and epochs.
    """

    trainings: tuple[Training, ...]
    until: int
    """The epoch to stop after."""
    bank_bytes: int
    """The most that may be spent on holding filtered images."""
    start: int = 0
    states: tuple[State, ...] = ()
    checkpoint_s: float = math.inf
    rung: bool = False
    """Whether only validation scores are wanted. The test images are then never scored."""

    @property
    def all_trainings(self) -> list[Training]:
        """The members, and the trainings that are read off them."""
        return [one for training in self.trainings for one in (training, *training.shorter)]


class Scored(NamedTuple):
    """How a classifier did on the validation images, or on the test images."""

    scores: dict[str, float]
    """Each of the `METRICS`, and `loss`."""
    predictions: Array
    correct: NDArray[np.bool_]
    auc_influence: Array | None


class Finished(NamedTuple):
    """What there is to keep of a classifier after its last epoch."""

    weights: Arrays
    device: str
    seconds: float
    versions: str


class Outcome(NamedTuple):
    """Where one training stands after its last epoch, or its job's."""

    training: str
    epoch: int
    curves: dict[str, Floats]
    """By the names in `CURVES`. Without validation images, only those of the training images."""
    scored: dict[str, Scored]
    """By role: `val` if there are such images, and `test` once the training has finished."""
    finished: Finished | None
    trained_filter: str | None = None
    """The text of a filter that learns, as it is now."""


class Filtering(NamedTuple):
    """This share of the cohort's images has been filtered. Its first epoch is still to come."""

    share: float


class Advanced(NamedTuple):
    """The whole cohort has finished this many epochs."""

    epoch: int


class Saved(NamedTuple):
    """A checkpoint, by training id."""

    states: dict[str, State]


class Reported(NamedTuple):
    """Some trainings have had their last epoch, and the job goes on with the others."""

    outcomes: list[Outcome]
    diverged: list[str]


class Ended(NamedTuple):
    outcomes: list[Outcome]
    diverged: list[str]
    """The ids of the trainings whose loss is not finite."""


class Failed(NamedTuple):
    """The job ended without outcomes."""

    cause: str
    out_of_memory: bool = False
    worker_lost: bool = False


Event = Filtering | Advanced | Saved | Reported | Ended | Failed

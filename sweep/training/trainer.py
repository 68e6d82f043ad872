"""Runs jobs: makes each one's learner and bank, and turns its errors into events."""

import time
import traceback
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np

import filters
from filters.arrays import Array
from sweep.spec import jobs
from sweep.spec.arrays import Indexes
from sweep.spec.jobs import Event, Job
from sweep.training import backend
from sweep.training.bank import Bank, Section
from sweep.training.cohort import Cohort
from sweep.training.epochs import EpochLoop
from sweep.training.feeds import FixedFeed, LearningFeed
from sweep.training.fitting import fit_events
from sweep.training.margin import Margin, find_margin
from sweep.training.single import Single

WORTH_A_MARGIN = 1e11
"""Forward multiply-adds of a job, below which a margin saves less than it adds in compiling."""

_LACK_OF_MEMORY = ("ResourceExhaustedError", "RESOURCE_EXHAUSTED", "Dst tensor is not initialized")
"""The last is how TensorFlow reports that an array did not fit on its way to the GPU."""


class Trainer:
    """Keeps its last bank, since the next job is often the same cohort with another seed."""

    def __init__(self, device: backend.Device) -> None:
        self._device = device
        self._kept: dict[object, Bank] = {}
        self._margins: dict[object, Margin | None] = {}
        """The last one, which the next cohort shares if it sees the same batches."""

    def bank_bytes(self) -> int:
        """Return how much of this process's memory the last bank holds."""
        return sum(bank.bytes for bank in self._kept.values()) if self._device.name == "cpu" else 0

    def attempt(self, job: Job, images: Array, labels: Indexes) -> Generator[Event, None, None]:
        """Yield the events of `run`, with `Failed` in place of an exception."""
        try:
            with backend.standard_settings(), backend.keras().device(f"{self._device.name}:0"):
                yield from self.run(job, images, labels)
        except Exception as error:
            cause = "".join(traceback.format_exception_only(error)).strip()[:2000]
            short = any(sign in cause for sign in _LACK_OF_MEMORY)
            yield jobs.Failed(cause, out_of_memory=short or isinstance(error, MemoryError))

    def run(self, job: Job, images: Array, labels: Indexes) -> Iterator[Event]:
        """Yield the job's events. `images` (N, H, W, bands) and `labels` (N,) are all the data."""
        first = job.trainings[0]
        if first.fit:
            yield from fit_events(first, images)
            return
        labels = np.searchsorted(first.split.classes, labels[first.images]).astype(np.int32)
        began = time.monotonic()
        with ExitStack() as lifetime:
            learner = self._learner(job, images, labels, lifetime)
            if learner.bank:
                yield from (jobs.Filtering(share) for share in learner.bank.prepare() if share < 1)
            yield from EpochLoop(job, learner, labels, self._device, began).events()

    def _learner(
        self, job: Job, images: Array, labels: Indexes, lifetime: ExitStack
    ) -> Cohort | Single:
        first = job.trainings[0]

        def open_bank(
            channels: Sequence[filters.Channel],
            sections: Sequence[Section],
            arrange: Callable[..., Any],
        ) -> Bank:
            places = (np.arange(first.positions)[one.positions].tobytes() for one in sections)
            layout = (*(channel.key for channel in channels), *places, first.inputs.signs)
            key = (first.split.id, layout, first.recipe.shared, job.bank_bytes)
            if key not in self._kept:
                self._kept.clear()
                self._kept[key] = Bank(job, images, channels, sections, arrange)
            return self._kept[key]

        if not first.recipe.in_cohorts:
            return Single(first, labels, open_bank, lifetime)
        if first.inputs.learning:
            self._kept.clear()
            return Cohort(job.trainings, LearningFeed(job.trainings, labels, images), self._device)
        feed = FixedFeed(job.trainings, labels, open_bank, self._margin(job, images), self._device)
        return Cohort(job.trainings, feed, self._device)

    def _margin(self, job: Job, images: Array) -> Margin | None:
        first = job.trainings[0]
        epochs, train = job.until - job.start, first.split.train
        channels = {channel.key for t in job.trainings for channel in t.inputs.channels}
        products = len(job.trainings) * first.widths[0] * first.widths[1]
        work = epochs * len(train) * (products + jobs.READ_COST * len(channels) * first.positions)
        # Shots give every blank patch noise of its own.
        sampled = any(training.inputs.view.shots for training in job.trainings)
        if sampled or self._device.name != "cpu" or work < WORTH_A_MARGIN:
            return None
        geometry, batch = first.inputs.view.geometry, first.recipe.batch_size
        key = (first.split.id, first.split.seed, geometry, batch, job.start, job.until)
        if key not in self._margins:
            self._margins = {key: find_margin(job, images)}
        return self._margins[key]

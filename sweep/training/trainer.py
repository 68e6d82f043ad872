"""Runs jobs: the loop over epochs, with its scores, checkpoints and outcomes."""

import time
import traceback
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np

import filters
from filters.arrays import Array
from sweep.spec import jobs
from sweep.spec.arrays import Floats, Indexes, pack, unpack
from sweep.spec.jobs import Event, Job
from sweep.spec.metrics import CURVES, scores
from sweep.training import backend
from sweep.training.bank import Bank
from sweep.training.cohort import Cohort
from sweep.training.margin import Margin, find_margin
from sweep.training.seeds import image_order
from sweep.training.single import Single

WORTH_A_MARGIN = 1e11
"""Forward multiply-adds of a job, below which a margin saves less than it adds in compiling."""

_REPORT_EVERY_S = 0.5


class Trainer:
    """Keeps its last bank, since the next job is often the same cohort with another seed."""

    def __init__(self, device: backend.Device) -> None:
        self._device = device
        self._kept: dict[object, Bank] = {}

    def attempt(self, job: Job, images: Array, labels: Indexes) -> Generator[Event, None, None]:
        """Yield the events of `run`, with `Failed` in place of an exception."""
        try:
            with backend.standard_settings(), backend.keras().device(f"{self._device.name}:0"):
                yield from self.run(job, images, labels)
        except Exception as error:
            cause = "".join(traceback.format_exception_only(error)).strip()[:2000]
            short = "ResourceExhaustedError" in cause or "RESOURCE_EXHAUSTED" in cause
            yield jobs.Failed(cause, out_of_memory=short or isinstance(error, MemoryError))

    def run(self, job: Job, images: Array, labels: Indexes) -> Iterator[Event]:
        """Yield the job's events. `images` (N, H, W, bands) and `labels` (N,) are all the data."""
        first = job.trainings[0]
        labels = np.searchsorted(first.split.classes, labels[first.images]).astype(np.int32)
        began = time.monotonic()
        with ExitStack() as lifetime:
            learner = self._learner(job, images, labels, lifetime)
            yield from _Run(job, learner, labels, self._device, began).events()

    def _learner(
        self, job: Job, images: Array, labels: Indexes, lifetime: ExitStack
    ) -> Cohort | Single:
        first = job.trainings[0]

        def open_bank(
            channels: Sequence[filters.Channel],
            sections: Sequence[Indexes | slice],
            arrange: Callable[..., Any],
        ) -> Bank:
            layout = (*(channel.key for channel in channels), len(sections), first.inputs.signs)
            key = (first.split.id, layout, first.recipe.key, job.bank_bytes)
            if key not in self._kept:
                self._kept.clear()
                self._kept[key] = Bank(job, images, channels, sections, arrange)
            return self._kept[key]

        if first.recipe.in_cohorts:
            return Cohort(job.trainings, labels, open_bank, self._margin(job, images), self._device)
        return Single(first, labels, open_bank, lifetime)

    def _margin(self, job: Job, images: Array) -> Margin | None:
        first = job.trainings[0]
        epochs, train = job.until - job.start, first.split.train
        work = epochs * len(train) * len(job.trainings) * first.widths[0] * first.widths[1]
        # Shots give every blank patch noise of its own.
        sampled = any(training.inputs.view.shots for training in job.trainings)
        if sampled or self._device.name != "cpu" or work < WORTH_A_MARGIN:
            return None
        return find_margin(job, images)


class _Run:
    """One job on its way through the epochs. `labels` has an entry for each row of the bank."""

    def __init__(
        self,
        job: Job,
        learner: Cohort | Single,
        labels: Indexes,
        device: backend.Device,
        began: float,
    ) -> None:
        self._job, self._learner, self._labels, self._device = job, learner, labels, device
        self._split, self._recipe = job.trainings[0].split, job.trainings[0].recipe
        bounds = np.cumsum([len(self._split.train), len(self._split.val)])
        _, self._val, self._test = np.split(np.arange(len(labels), dtype=np.int32), bounds)
        shape = (len(job.trainings), len(CURVES), self._recipe.epochs)
        self._curves: Floats = np.full(shape, np.nan, np.float32)
        self._began, self._earlier_seconds = began, np.zeros(len(job.trainings))
        if states := [unpack(state.packed) for state in job.states]:
            learner.restore(states)
            self._curves[:] = [state["curves"] for state in states]
            self._earlier_seconds[:] = [state["seconds"] for state in states]

    def events(self) -> Iterator[Event]:
        job, curves = self._job, self._curves
        saved = reported = self._began
        answers = {}
        for epoch in range(job.start, job.until):
            order = image_order(self._split.seed, epoch, len(self._split.train))
            curves[:, 0, epoch], curves[:, 1, epoch] = self._learner.train(order)
            if len(self._val):
                curves[:, 2, epoch], predictions = answers["val"] = self._learner.score(self._val)
                curves[:, 3, epoch] = (predictions == self._labels[self._val]).mean(axis=1)
            if not np.isfinite(curves[:, 0, epoch]).any():
                break
            now = time.monotonic()
            if now - saved > job.checkpoint_s and epoch + 1 < job.until:
                yield self._checkpoint(epoch + 1)
                saved = now
            if now - reported > _REPORT_EVERY_S:
                yield jobs.Advanced(epoch + 1)
                reported = now
        if len(self._val) and not answers:
            answers["val"] = self._learner.score(self._val)
        if job.until == self._recipe.epochs:
            answers["test"] = self._learner.score(self._test)
        else:
            yield self._checkpoint(job.until)
        yield self._ended(answers)

    def _seconds(self) -> Array:
        """Return each member's share of the time so far."""
        return self._earlier_seconds + (time.monotonic() - self._began) / len(self._curves)

    def _checkpoint(self, epoch: int) -> jobs.Saved:
        members = zip(self._learner.save(), self._curves, self._seconds(), strict=True)
        states = {}
        for training, (arrays, curves, seconds) in zip(self._job.trainings, members, strict=True):
            packed = pack({**arrays, "curves": curves, "seconds": seconds})
            states[training.id] = jobs.State(epoch, packed)
        return jobs.Saved(states)

    def _ended(self, answers: dict[str, tuple[Array, Array]]) -> jobs.Ended:
        """`answers` holds the members' losses and predictions, by role."""
        finished = self._finished() if "test" in answers else [None] * len(self._curves)
        outcomes, diverged = [], []
        for member, training in enumerate(self._job.trainings):
            scored = {}
            for role, (losses, predictions) in answers.items():
                truth = self._labels[self._val if role == "val" else self._test]
                measured = scores(truth, own := predictions[member], len(self._split.classes))
                measured["loss"] = float(losses[member])
                scored[role] = jobs.Scored(measured, own, own == truth)
            last_loss = self._curves[member, 0, self._job.until - 1]
            if np.isfinite([last_loss, *(one.scores["loss"] for one in scored.values())]).all():
                outcomes.append(jobs.Outcome(training.id, scored, finished[member]))
            else:
                diverged.append(training.id)
        return jobs.Ended(outcomes, diverged)

    def _finished(self) -> list[jobs.Finished]:
        learner, names = self._learner, CURVES if len(self._val) else CURVES[:2]
        learned = learner.trained_filter() if isinstance(learner, Single) else None
        members = zip(learner.weights(), self._curves, self._seconds(), strict=True)
        found, device, versions = [], self._device.name, backend.versions()
        for training, (weights, curves, seconds) in zip(self._job.trainings, members, strict=True):
            if self._recipe.center:
                weights["center"] = learner.bank.mean_of(training.inputs.channels)
            named = dict(zip(names, curves, strict=False))
            found.append(jobs.Finished(weights, named, learned, device, seconds, versions))
        return found

"""Runs jobs: the loop over epochs, with its scores, checkpoints and outcomes."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np
from numpy.typing import NDArray

import filters
from sweep.spec.jobs import (
    Advanced,
    Arrays,
    Ended,
    Event,
    Indexes,
    Job,
    Outcome,
    Saved,
    State,
    pack,
    unpack,
)
from sweep.spec.metrics import CURVES, scores
from sweep.training import backend
from sweep.training.bank import Bank
from sweep.training.cohort import Cohort
from sweep.training.margin import Margin, find_margin
from sweep.training.single import Single
from sweep.training.start import image_order

WORTH_A_MARGIN = 1e11
"""Forward multiply-adds of a job, below which a margin saves less than it adds in compiling."""

_REPORT_EVERY_S = 0.5


class Trainer:
    """Keeps its last bank, since the next job is often the same cohort with another seed."""

    def __init__(self, device: backend.Device) -> None:
        self._device = device
        self._kept: dict[object, Bank] = {}

    def run(self, job: Job, images: NDArray[Any], labels: Indexes) -> Iterator[Event]:
        """`images` (N, height, width, bands) and `labels` (N,) are the whole data set."""
        with backend.standard_settings(), ExitStack() as lifetime:
            yield from self._run(job, images, labels, lifetime)

    def _run(
        self, job: Job, images: NDArray[Any], labels: Indexes, lifetime: ExitStack
    ) -> Iterator[Event]:
        began = saved = reported = time.monotonic()
        split, recipe = job.trainings[0].split, job.trainings[0].recipe
        size = len(job.trainings)
        labels = np.searchsorted(split.classes, labels[job.trainings[0].sources]).astype(np.int32)
        every_row = np.arange(len(labels), dtype=np.int32)
        _, val, test = np.split(every_row, np.cumsum([len(split.train), len(split.val)]))
        learner = self._learner(job, images, labels, lifetime)

        curves = np.full((size, len(CURVES), recipe.epochs), np.nan, np.float32)
        earlier = np.zeros(size)
        if job.states:
            states = [unpack(state.packed) for state in job.states]
            learner.restore(states)
            curves[:] = [state["curves"] for state in states]
            earlier[:] = [state["seconds"] for state in states]

        def seconds() -> NDArray[Any]:
            return earlier + (time.monotonic() - began) / size

        def checkpoint(epoch: int) -> Saved:
            members = zip(job.trainings, learner.save(), curves, seconds(), strict=True)
            return Saved(
                {
                    training.id: State(epoch, pack({**state, "curves": curve, "seconds": spent}))
                    for training, state, curve, spent in members
                }
            )

        judged = {}
        for epoch in range(job.start, job.until):
            order = image_order(split.seed, epoch, len(split.train))
            curves[:, 0, epoch], curves[:, 1, epoch] = learner.train(order)
            if len(val):
                loss, predictions = judged["val"] = learner.score(val)
                curves[:, 2, epoch] = loss
                curves[:, 3, epoch] = (predictions == labels[val]).mean(axis=1)
            if not np.isfinite(curves[:, 0, epoch]).any():
                break
            now = time.monotonic()
            if now - saved > job.checkpoint_s and epoch + 1 < job.until:
                yield checkpoint(epoch + 1)
                saved = now
            if now - reported > _REPORT_EVERY_S:
                yield Advanced(epoch + 1)
                reported = now

        finished = job.until == recipe.epochs
        if len(val) and not judged:
            judged["val"] = learner.score(val)
        if finished:
            judged["test"] = learner.score(test)
        else:
            yield checkpoint(job.until)
        weights = self._weights(job, learner) if finished else []
        outcomes, diverged = [], []
        for member, training in enumerate(job.trainings):
            losses = [curves[member, 0, job.until - 1], *(v[0][member] for v in judged.values())]
            if not np.isfinite(losses).all():
                diverged.append(training.id)
                continue
            columns: dict[str, Any] = {}
            stored: dict[str, Any] = {"training_id": training.id, "split_id": split.id}
            for part, (loss, predictions) in judged.items():
                truth, guesses = labels[val if part == "val" else test], predictions[member]
                measured = {**scores(truth, guesses, len(split.classes)), "loss": loss[member]}
                columns |= {f"{part}_{name}": float(value) for name, value in measured.items()}
                stored[f"{part}_correct"] = np.packbits(guesses == truth).tobytes()
                stored[f"{part}_predictions"] = guesses.astype("<u2").tobytes()
            if finished:
                stored["weights"] = pack(weights[member])
                columns |= dict(zip(CURVES, curves[member][: 4 if len(val) else 2], strict=False))
                columns |= {
                    "train_loss": float(curves[member, 0, -1]),
                    "train_accuracy": float(curves[member, 1, -1]),
                    "device": self._device.name,
                    "seconds": float(seconds()[member]),
                    "versions": backend.versions(),
                }
                if isinstance(learner, Single):
                    columns["trained_filter"] = learner.trained_filter()
            outcomes.append(Outcome(training.id, columns, stored if finished else {}))
        yield Ended(outcomes, diverged)

    def _learner(
        self, job: Job, images: NDArray[Any], labels: Indexes, lifetime: ExitStack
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
            margin = self._margin(job, images)
            return Cohort(job.trainings, labels, open_bank, margin, self._device)
        return Single(first, labels, open_bank, lifetime)

    def _margin(self, job: Job, images: NDArray[Any]) -> Margin | None:
        first = job.trainings[0]
        epochs, train = job.until - job.start, first.split.train
        work = epochs * len(train) * len(job.trainings) * first.sizes[0] * first.sizes[1]
        # Shots give every blank patch noise of its own.
        sampled = any(training.inputs.view.shots for training in job.trainings)
        if sampled or self._device.name != "cpu" or work < WORTH_A_MARGIN:
            return None
        return find_margin(job, images)

    @staticmethod
    def _weights(job: Job, learner: Cohort | Single) -> list[Arrays]:
        weights = learner.weights()
        if job.trainings[0].recipe.center:
            for arrays, training in zip(weights, job.trainings, strict=True):
                arrays["center"] = learner.bank.mean_of(training.inputs.channels)
        return weights

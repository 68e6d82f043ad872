"""Progress on standard error: a live bar on a terminal, and a plain line now and then in a log."""

import datetime
import logging
import time
from collections.abc import Iterable
from typing import Self

from rich import progress
from rich.console import Console

from sweep.spec.jobs import Job, Training

log = logging.getLogger(__name__)

_FIRST_LINE_S, _LONGEST_GAP_S = 10, 300


class Progress:
    """Counts epochs of single trainings, weighted by their number of images."""

    def __init__(self, trainings: Iterable[Training], quiet: bool) -> None:
        self._left = {t.id: (len(t.split.train), t.recipe.epochs) for t in trainings}
        self._reached = dict.fromkeys(self._left, -1)
        self._total = sum(images * epochs for images, epochs in self._left.values())
        self._done = self._skipped = self._finished = 0
        self._began = self._printed = 0.0
        console = Console(stderr=True, quiet=quiet)
        self._live = not quiet and (console.is_terminal or console.is_jupyter)
        self._bar = progress.Progress(
            progress.BarColumn(),
            progress.TextColumn("{task.description}"),
            console=console,
            transient=True,
            refresh_per_second=4,
            redirect_stdout=False,
            disable=not self._live,
        )
        self._task = self._bar.add_task("starting workers", total=None)

    def __enter__(self) -> Self:
        self._bar.start()
        return self

    def __exit__(self, *error: object) -> None:
        if self._live:
            self._bar.stop()

    def advance(self, job: Job, epoch: int) -> None:
        now = time.monotonic()
        for training in job.trainings:
            if self._reached[training.id] < 0:
                # Epochs that a checkpoint brought along took none of this run's time.
                self.skip(training.id, job.start)
            self._done += self._move(training.id, epoch)
        if not self._began:
            # The clock starts with the first epoch's end, which leaves compiling out of the rate.
            self._began = now if self._done else 0
            self._done, self._skipped = 0, self._skipped + self._done
        share = (self._done + self._skipped) / self._total
        text = f"{share:.0%}, {self._finished:,} of {len(self._left):,} trainings done"
        elapsed = now - self._began if self._began else 0
        if self._done and elapsed > 2:
            left = elapsed * (self._total - self._done - self._skipped) / self._done
            text += f", about {datetime.timedelta(seconds=round(left))} left"
        self._bar.update(self._task, total=1, completed=share, description=text)
        gap = min(max(_FIRST_LINE_S, elapsed / 10), _LONGEST_GAP_S)
        if not self._live and min(elapsed, now - self._printed) > gap:
            self._printed = now
            log.info("%s", text)

    def skip(self, training: str, epoch: int) -> None:
        self._skipped += self._move(training, epoch)

    def _move(self, training: str, epoch: int) -> int:
        images, last = self._left[training]
        before = max(self._reached[training], 0)
        self._reached[training] = max(before, epoch)
        self._finished += before < last <= epoch
        return images * max(epoch - before, 0)

"""What the scheduler needs from a pool of workers, and the pool that is this very process."""

from collections.abc import Generator, Mapping
from typing import Protocol

from filters.errors import InputError
from sweep.planning.cohorts import Capacity
from sweep.spec.images import Dataset
from sweep.spec.jobs import Ended, Event, Failed, Job
from sweep.training import backend

GPU_SHARE = 0.6
"""Of a GPU's memory, for a cohort. XLA's temporaries need the rest."""


class Pool(Protocol):
    def capacity(self) -> Capacity:
        """Return what the workers can hold, once the first has started."""

    def idle(self) -> Mapping[int, Job | None]:
        """Return the workers that can take a job, each with the job that it had last."""

    def submit(self, worker: int, job: Job) -> None: ...

    def poll(self) -> list[tuple[Job, Event]]:
        """Return what has happened, after a brief wait. `Ended` and `Failed` each close a job."""


def no_gpu_error() -> InputError:
    return InputError(f"--device gpu: Keras finds no GPU that it can use. {backend.INSTALL_CUDA}")


def capacity_of(device: backend.Device, workers: int, host_bytes: int) -> Capacity:
    # Filtered images are made in host memory, so both memories bound a GPU's cohort.
    usable = min(host_bytes, int(GPU_SHARE * device.memory)) if device.memory else host_bytes
    return Capacity(workers, device.name, usable)


class ThisProcess:
    """The pool for `--workers 0`: one worker, which trains while it is polled."""

    def __init__(self, datasets: list[Dataset], device: str, host_bytes: int) -> None:
        from sweep.training.trainer import Trainer

        self._device = backend.Device("cpu") if device == "cpu" else backend.best_device()
        if device == "gpu" and self._device.name != "gpu":
            raise no_gpu_error()
        self._trainer, self._host_bytes = Trainer(self._device), host_bytes
        self._datasets = {dataset.digest: dataset for dataset in datasets}
        self._job: Job | None = None
        self._events: Generator[Event, None, None] | None = None

    def capacity(self) -> Capacity:
        return capacity_of(self._device, 1, self._host_bytes)

    def idle(self) -> Mapping[int, Job | None]:
        return {} if self._events else {0: self._job}

    def submit(self, worker: int, job: Job) -> None:
        dataset = self._datasets[job.trainings[0].data_id]
        self._job, self._events = job, self._trainer.attempt(job, dataset.images, dataset.labels)

    def poll(self) -> list[tuple[Job, Event]]:
        assert self._job and self._events
        event = next(self._events)
        if isinstance(event, Ended | Failed):
            self.close()
        return [(self._job, event)]

    def close(self) -> None:
        """End the job, which gives the calling program its Keras settings and layers back."""
        if self._events:
            self._events.close()
        self._events = None

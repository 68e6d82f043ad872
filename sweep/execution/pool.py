"""What the scheduler needs from a pool of workers, and the pool that is this very process."""

import traceback
from collections.abc import Generator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

from numpy.typing import NDArray

from filters.errors import InputError
from sweep.data import Dataset
from sweep.planning.cohorts import Capacity
from sweep.spec.jobs import Ended, Event, Job
from sweep.training import backend

if TYPE_CHECKING:
    from sweep.training.trainer import Trainer

GPU_SHARE = 0.6
"""Of a GPU's memory, for a cohort. XLA's temporaries need the rest."""


@dataclass(frozen=True)
class Failed:
    """The job ended without outcomes."""

    cause: str
    out_of_memory: bool = False
    worker_lost: bool = False


class Pool(Protocol):
    def capacity(self) -> Capacity:
        """Waits for the first worker."""

    def idle(self) -> Mapping[int, Job | None]:
        """The workers that can take a job, each with the job that it had last."""

    def submit(self, worker: int, job: Job) -> None: ...

    def poll(self) -> list[tuple[Job, Event | Failed]]:
        """What has happened, waiting only briefly. `Ended` and `Failed` each close a job."""


def guarded(
    trainer: "Trainer", job: Job, images: NDArray[Any], labels: NDArray[Any]
) -> Generator[Event | Failed, None, None]:
    """The job's events, with any error turned into a value."""
    try:
        yield from trainer.run(job, images, labels)
    except Exception as error:
        name = type(error).__name__
        cause = "".join(traceback.format_exception_only(error)).strip()[:2000]
        short = name in ("MemoryError", "ResourceExhaustedError") or "RESOURCE_EXHAUSTED" in cause
        yield Failed(cause, out_of_memory=short or isinstance(error, MemoryError))


def no_gpu_error() -> InputError:
    return InputError(f"--device gpu: Keras finds no GPU that it can use. {backend.INSTALL_CUDA}")


def capacity_of(device: backend.Device, workers: int, host_bytes: int) -> Capacity:
    # Filtered images are made in host memory, so both memories bound a GPU's cohort.
    usable = min(host_bytes, int(GPU_SHARE * device.memory)) if device.memory else host_bytes
    return Capacity(workers, device.name, usable)


class ThisProcess:
    """`--workers 0`."""

    def __init__(self, datasets: list[Dataset], device: str, host_bytes: int) -> None:
        from sweep.training.trainer import Trainer

        self._device = backend.Device("cpu") if device == "cpu" else backend.best_device()
        if device == "gpu" and self._device.name != "gpu":
            raise no_gpu_error()
        self._trainer, self._host_bytes = Trainer(self._device), host_bytes
        self._datasets = {dataset.digest: dataset for dataset in datasets}
        self._job: Job | None = None
        self._events: Generator[Event | Failed, None, None] | None = None

    def capacity(self) -> Capacity:
        return capacity_of(self._device, 1, self._host_bytes)

    def idle(self) -> Mapping[int, Job | None]:
        return {} if self._events else {0: self._job}

    def submit(self, worker: int, job: Job) -> None:
        dataset = self._datasets[job.trainings[0].data_id]
        self._job, self._events = job, guarded(self._trainer, job, dataset.images, dataset.labels)

    def poll(self) -> list[tuple[Job, Event | Failed]]:
        assert self._job and self._events
        with backend.keras().device(f"{self._device.name}:0"):
            event = next(self._events)
        if isinstance(event, Ended | Failed):
            self.close()
        return [(self._job, event)]

    def close(self) -> None:
        """End the job, which gives the calling program its Keras settings and layers back."""
        if self._events:
            self._events.close()
        self._events = None

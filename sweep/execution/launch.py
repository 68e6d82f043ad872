"""Choosing the pool for a sweep, and starting it while the driver gets on with planning."""

import contextlib
import threading
from concurrent.futures import Future, ThreadPoolExecutor, wait
from types import TracebackType
from typing import TYPE_CHECKING, Self

from sweep.data import Dataset
from sweep.execution import allocation
from sweep.execution.pool import Pool, ThisProcess
from sweep.execution.ray import runtime
from sweep.execution.stopping import stopping
from sweep.options import Options

if TYPE_CHECKING:
    from sweep.execution.ray.pool import RayPool

_THREAD = "qpf-ray"
_PATIENCE_S = 3


def stuck() -> bool:
    """Whether a stopped run left Ray's thread waiting, which would hold up Python's exit."""
    return any(thread.name.startswith(_THREAD) for thread in threading.enumerate())


class Launcher:
    """Ray lives in a thread of its own, from start to shutdown.

    There it cannot take over the SIGTERM handler or be left half started by Ctrl-C. The thread must
    last, because Linux ends Ray's processes when the thread that started them ends.
    """

    def __init__(self, options: Options, datasets: list[Dataset]) -> None:
        self._options, self._datasets = options, datasets
        self._thread = ThreadPoolExecutor(1, thread_name_prefix=_THREAD)
        self._running = contextlib.ExitStack()
        self._pool: Future[RayPool] | None = None
        self._own: ThisProcess | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        if self._own:
            self._own.close()
        closed = self._thread.submit(self._running.close)
        # A signal to the whole process group also ends Ray's head, for which Ray then waits long.
        wait([closed], _PATIENCE_S if stopping() else None)
        self._thread.shutdown(wait=closed.done())
        if error is None:
            closed.result()

    def begin(self, most: int) -> None:
        """Start at most `most` workers in the background, unless that has been done."""
        if self._pool is None and self._options.workers != 0:
            # Imported first and alone: after that Ray mostly waits, and leaves us the interpreter.
            runtime.import_ray()
            self._pool = self._thread.submit(self._start_ray, most)

    def pool(self, most: int, model_bytes: int) -> Pool:
        """`model_bytes` is what the largest single training needs."""
        elsewhere = self._options.address or runtime.already_running()
        if self._options.workers == 0 or not (self._pool or elsewhere):
            most, host_bytes = allocation.local_share(
                self._options, self._datasets, most, model_bytes
            )
            if self._options.workers == 0:
                self._own = ThisProcess(self._datasets, self._options.device, host_bytes)
                return self._own
        self.begin(most)
        assert self._pool
        pool = self._pool.result()
        pool.make_room(model_bytes)
        return pool

    def _start_ray(self, most: int) -> "RayPool":
        options, ours = self._options, not runtime.already_running()
        private = ours and not options.address
        if ours and options.address:
            self._running.enter_context(runtime.joined(options.address))
        elif private:
            # Measured now, before the workers have taken their part of what is free.
            options = options.model_copy(update={"memory": options.memory or allocation.memory()})
            most, _ = allocation.local_share(options, self._datasets, most)
            gpus = options.device != "cpu"
            self._running.enter_context(
                runtime.private(most, gpus, allocation.data_bytes(self._datasets))
            )
        from sweep.execution.ray.pool import RayPool

        pool = RayPool(options, self._datasets, most, private)
        self._running.callback(pool.close)
        return pool

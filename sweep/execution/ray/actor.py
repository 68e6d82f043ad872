"""The Ray actor. It is pickled by value, so it can fix its import path before it imports us."""

import os
import sys
from collections.abc import Iterator
from typing import Any


class Worker:
    def start(
        self, users_folders: list[str], backend_name: str, threads: int, gpu: bool
    ) -> tuple[Any, str]:
        """Import Keras. Returns the device to train on, and the version of this package here."""
        # Ray puts the driver's folders first, where a user's filters.py would shadow our package.
        sys.path.sort(key=lambda folder: folder in users_folders or not folder)
        os.environ["KERAS_BACKEND"] = backend_name

        import threadpoolctl

        import sweep
        from sweep.training import backend

        backend.claim_process(threads, gpu)
        threadpoolctl.threadpool_limits(threads)

        from sweep.training.trainer import Trainer

        device = backend.best_device(True) if gpu else backend.Device("cpu")
        self._trainer = Trainer(device)
        return device, sweep.__version__

    def run(self, job: Any, images: Any, labels: Any) -> Iterator[Any]:
        """Yield each event, with the bytes that this process holds apart from data."""
        import psutil

        process = psutil.Process()
        for event in self._trainer.attempt(job, images, labels):
            memory = process.memory_info()
            # Only Linux says how much of it is shared, as the images are.
            own = memory.rss - getattr(memory, "shared", 0)
            yield event, own - self._trainer.bank_bytes()

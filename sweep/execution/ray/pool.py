"""A pool of Ray actors that follows the cluster's size and replaces dead or hung workers."""

import contextlib
import itertools
import logging
import math
import sys
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import ray
from ray.exceptions import RayError

import sweep
from filters.errors import InputError
from sweep.execution import allocation
from sweep.execution.pool import POLL_S, capacity_of, without_gpu
from sweep.execution.ray import actor
from sweep.execution.ray.health import Health
from sweep.execution.stopping import RayFailed, Stopped, raise_if_stopped
from sweep.options import Options
from sweep.planning.cohorts import Capacity
from sweep.spec.images import Dataset
from sweep.spec.jobs import Ended, Event, Failed, Job
from sweep.training import backend

log = logging.getLogger(__name__)

_RESIZE_EVERY_S = 2
_SLOW_START_S = 60
_MOST_FAILED_STARTS = 3
_MOST_GROWTH_BYTES = 256 << 20
"""Keras never frees a compiled program, so a worker is replaced when it has grown this much."""


class _Node(NamedTuple):
    units: float
    """CPUs or GPUs."""
    memory: float
    """The bytes that Ray may hand out there."""
    budget: float
    """The bytes that the workers may use there."""


@dataclass
class _Slot:
    handle: Any
    awaited: Any
    """The reference of its start, the generator of its job, or None when it is idle."""
    started: bool = False
    unusable: bool = False
    """Whether Keras cannot use its GPU. It stays, so that no other worker is given that one."""
    job: Job | None = None
    first_bytes: int = 0
    """What it held at the end of its first job, apart from data."""
    last_event: float = field(default_factory=time.monotonic)

    @property
    def silence(self) -> float:
        return time.monotonic() - self.last_event


class RayPool:
    def __init__(self, options: Options, datasets: list[Dataset], most: int, private: bool) -> None:
        """Starts up to `most` workers. A `private` Ray is on this machine, and ours alone."""
        self._options, self._most, self._private = options, most, private
        self._datasets, self._health = datasets, Health(private)
        self._timeout = options.timeout
        has_gpus = ray.cluster_resources().get("GPU", 0) >= 1
        self._gpu = options.device == "gpu" or (options.device == "auto" and has_gpus)
        # A cluster without one may start some when they are asked for.
        if private and self._gpu and not has_gpus:
            without_gpu("gpu")
        ray.cloudpickle.register_pickle_by_value(actor)
        self._class = ray.remote(actor.Worker)
        self._slots: dict[int, _Slot] = {}
        self._numbers = itertools.count()
        self._device: backend.Device | None = None
        self._failed_starts = self._model_bytes = self._reserved = self._waiting = 0
        self._resized = 0.0
        self._resize()
        self._health.check_raylet()
        self._data = {d.digest: (ray.put(d.images), ray.put(d.labels)) for d in datasets}

    def close(self) -> None:
        """End the workers, unless they have ended with Ray."""
        with contextlib.suppress(RayFailed, Stopped):
            for number in [] if self._health.failed else list(self._slots):
                self._remove(number)

    def make_room(self, model_bytes: int) -> None:
        """Keep only as many workers as can each hold a training that needs `model_bytes`."""
        if model_bytes <= self._model_bytes:
            return
        self._model_bytes = model_bytes
        if self._private:
            most, _ = allocation.local_share(self._options, self._datasets, self._most, model_bytes)
        else:
            each = allocation.WORKER_BYTES + model_bytes
            nodes = self._nodes()
            if nodes and each > (largest := max(node.budget for node in nodes)):
                raise InputError(
                    f"One training needs {each / 1e9:.1f} GB of memory, but the largest node has "
                    f"{largest / 1e9:.1f} GB. Use a smaller model or --batch-size."
                )
            if all(each * node.units <= node.budget for node in nodes):
                return
            # Ray counts reservations against its own figure for a node, and not against --memory.
            self._reserved = max(int(each * n.memory / n.budget) for n in nodes if each <= n.budget)
            most = sum(int(node.memory // self._reserved) for node in nodes)
        if most < self._wanted or self._reserved:
            # Started anew, with their reservation or with the cores that the others leave.
            self._most = min(self._most, most)
            self.close()
            self._resize()

    def capacity(self) -> Capacity:
        began, patience = time.monotonic(), float(_SLOW_START_S)
        while self._device is None:
            raise_if_stopped()
            self.poll(1, POLL_S)
            waited, unit = time.monotonic() - began, self._unit
            if waited > patience:
                patience = math.inf
                log.warning("No worker has started yet. Waiting for a free %s.", unit)
            if waited > self._options.timeout and not self._private and not self._nodes():
                raise InputError(
                    f"The cluster has no {unit}, and has started none in {waited:.0f} s. Add a "
                    "node, or raise --timeout if its autoscaler takes longer."
                )
        return capacity_of(self._device, self._wanted, self._host_share())

    def idle(self) -> Mapping[int, Job | None]:
        return {n: s.job for n, s in self._slots.items() if s.started and s.awaited is None}

    def submit(self, worker: int, job: Job) -> None:
        self._health.check_raylet()
        slot = self._slots[worker]
        slot.awaited = slot.handle.run.remote(job, *self._data[job.trainings[0].data_id])
        slot.job, slot.last_event = job, time.monotonic()

    def poll(self, waiting: int, seconds: float) -> list[tuple[Job, Event]]:
        self._waiting = waiting
        if time.monotonic() - self._resized > _RESIZE_EVERY_S:
            self._resize()
        busy = {slot.awaited: n for n, slot in self._slots.items() if slot.awaited is not None}
        if not busy:
            time.sleep(seconds)
            return []
        ready = ray.wait(list(busy), timeout=seconds)[0]
        ready = set(ready and ray.wait(list(busy), num_returns=len(busy), timeout=0)[0])
        self._health.check_raylet()
        events = []
        for awaited, number in busy.items():
            slot = self._slots.get(number)
            if slot and not slot.started and awaited in ready:
                self._on_start(number, slot)
            elif slot and not slot.started:
                # On a cluster it may rightly be waiting for a core. Here it can only be hung.
                if self._private and slot.silence > max(self._timeout, _SLOW_START_S):
                    self._start_failed(number, "The worker hung.")
            elif slot and slot.job and (event := self._next_event(number, slot, awaited in ready)):
                events.append((slot.job, event))
        return events

    def _next_event(self, number: int, slot: _Slot, ready: bool) -> Event | None:
        event: Event
        silence = slot.silence
        if not ready:
            if silence < self._timeout:
                return None
            self._remove(number)
            # If it was only slow, the next attempt has time enough.
            self._timeout = min(2 * self._timeout, 8 * self._options.timeout)
            return Failed(f"The worker finished no epoch in {silence:.0f} s.", worker_lost=True)
        try:
            event, held = ray.get(next(slot.awaited))
        except RayError as error:
            self._remove(number)
            return Failed(f"The worker died: {_last_line(error)}", worker_lost=True)
        slot.last_event = time.monotonic()
        if isinstance(event, Ended | Failed):
            slot.awaited, slot.first_bytes = None, slot.first_bytes or held
            # XLA keeps what it had taken of a GPU when memory ran out, until its process ends.
            cramped = self._gpu and isinstance(event, Failed) and event.out_of_memory
            if cramped or held > slot.first_bytes + _MOST_GROWTH_BYTES:
                self._remove(number)
        return event

    def _on_start(self, number: int, slot: _Slot) -> None:
        try:
            device, version = ray.get(slot.awaited)
        except RayError as error:
            self._start_failed(number, _last_line(error))
            return
        if version != sweep.__version__:
            raise InputError(
                f"A node has qpf-sweep {version}, but this is {sweep.__version__}. "
                "Install one release on all of them."
            )
        slot.awaited, slot.unusable = None, self._gpu and device.name != "gpu"
        if not slot.unusable:
            slot.started, self._device, self._failed_starts = True, device, 0
        elif sum(one.unusable for one in self._slots.values()) >= self._units():
            without_gpu(self._options.device, device.why_no_gpu)
            self._gpu = False
            self.close()
        else:
            log.warning(
                "Keras cannot use one of the GPUs, which is left out. %s", device.why_no_gpu
            )

    def _start_failed(self, number: int, cause: str) -> None:
        self._remove(number)
        self._failed_starts += 1
        working = any(slot.started for slot in self._slots.values())
        if not working and self._failed_starts >= _MOST_FAILED_STARTS * (len(self._slots) + 1):
            raise InputError(
                f"Workers cannot start: {cause} Every node needs this release of qpf-sweep."
            )
        # The replacement comes with the next regular look at the cluster's size.
        self._resized = time.monotonic()

    def _resize(self) -> None:
        """Start a worker for each core or GPU that has none, and ask a cluster for more."""
        self._health.check_head()
        self._resized = time.monotonic()
        unusable = sum(slot.unusable for slot in self._slots.values())
        units, asked = self._units() - unusable, self._options.workers
        wanted = min(self._most, asked or units)
        if self._private and self._gpu:
            wanted = min(wanted, units)
        self._wanted = max(wanted, 1)
        if not (self._private or asked):
            # Workers that fit nowhere make an autoscaler add nodes. This at most doubles them.
            started = sum(slot.started for slot in self._slots.values())
            more = min(self._waiting, max(started, 1))
            wanted = min(self._most, max(self._wanted, started + more))
        # Spare cores on a cluster belong to other jobs. On this machine the workers share them.
        threads = max(1, allocation.cores() // self._wanted) if self._private else 1
        folders = [str(Path.cwd()), str(Path(sys.argv[0]).resolve().parent)]
        for _ in range(wanted + unusable - len(self._slots)):
            needs = {"num_cpus": 0, "num_gpus": 1} if self._gpu else {"num_cpus": 1}
            handle = self._class.options(**needs, memory=self._reserved or None).remote()
            start = handle.start.remote(folders, backend.chosen_name(), threads, self._gpu)
            self._slots[next(self._numbers)] = _Slot(handle, start)

    @property
    def _unit(self) -> str:
        return "GPU" if self._gpu else "CPU"

    def _units(self) -> int:
        return int(ray.cluster_resources().get(self._unit, 0))

    def _remove(self, number: int) -> None:
        self._health.check_head()
        ray.kill(self._slots.pop(number).handle)
        self._resized = 0.0

    def _host_share(self) -> int:
        if self._private:
            share = (self._options, self._datasets, self._wanted, self._model_bytes)
            return allocation.local_share(*share)[1]
        least = min(node.budget / node.units for node in self._nodes())
        spare = int(least) - allocation.WORKER_BYTES
        return max(spare, self._model_bytes + allocation.LEAST_WORKING_BYTES)

    def _nodes(self) -> list[_Node]:
        """Return the nodes that can take a worker."""
        self._health.check_head()
        unit = self._unit
        nodes = [n["Resources"] for n in ray.nodes() if n["Alive"] and n["Resources"].get(unit)]
        return [_Node(n[unit], n["memory"], self._options.memory or n["memory"]) for n in nodes]


def _last_line(error: BaseException) -> str:
    return str(error).strip().splitlines()[-1][:300]

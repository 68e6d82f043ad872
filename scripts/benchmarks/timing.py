"""Wall time and peak memory of whole processes, the peer's time, and the machine's SGEMM rate."""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import mean
from typing import Any

import psutil

CORES = sorted(os.sched_getaffinity(0))

_SGEMM = """
import os, sys, time
os.sched_setaffinity(0, [int(sys.argv[1])])
import numpy as np
a = np.ones((2048, 2048), np.float32)
times = []
for _ in range(8):
    began = time.perf_counter(); a @ a; times.append(time.perf_counter() - began)
print(2 * 2048**3 / min(times))
"""


@dataclass(frozen=True)
class Timed:
    seconds: float
    memory: int
    """The peak of the proportional set size, summed over the process and its descendants."""


def timed(command: Sequence[str]) -> Timed:
    peak = 0
    with tempfile.TemporaryFile() as errors:
        began = time.perf_counter()
        process = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=errors)
        while process.poll() is None:
            with contextlib.suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_full_info().pss for member in family))
            # Reading PSS costs milliseconds of the cores that are being measured.
            with contextlib.suppress(subprocess.TimeoutExpired, psutil.TimeoutExpired):
                process.wait(min(1.0, 0.1 + (time.perf_counter() - began) / 10))
        seconds = time.perf_counter() - began
        if process.returncode:
            errors.seek(0)
            raise SystemExit(f"{command} failed:\n{errors.read().decode()}")
    return Timed(seconds, peak)


def sgemm_rate() -> float:
    """Float32 operations a second of NumPy's matrix product, one process on each core at once."""
    commands = [[sys.executable, "-c", _SGEMM, str(core)] for core in CORES]
    processes = [subprocess.Popen(command, stdout=subprocess.PIPE) for command in commands]
    return sum(float(process.communicate()[0]) for process in processes)


@dataclass(frozen=True)
class Peer:
    start: float
    filtering: float
    training: float
    """Seconds of one process: for starting, for each variant, and for each of its classifiers."""
    processes: int

    def seconds(self, variants: int, splits: int) -> float:
        return self.start + variants * (self.filtering + splits * self.training) / self.processes


def time_peer(options: dict[str, Any], variants: int, epochs: int, alone: bool) -> Peer:
    """Run `variants` variants in each process: one a core, or if `alone` one on all the cores."""
    processes = []
    for cores in [CORES] if alone else [[core] for core in CORES]:
        threads = str(len(cores))
        limits = dict.fromkeys(("TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS"), threads)
        request = {"options": options, "cores": cores, "variants": variants, "epochs": epochs}
        process = subprocess.Popen(
            [
                sys.executable,
                "-P",
                "-m",
                "benchmarks.peer",
                json.dumps(request | {"launched": time.time()}),
            ],
            stdout=subprocess.PIPE,
            env=os.environ
            | limits
            | {"OMP_NUM_THREADS": threads, "JAX_PLATFORMS": "cpu", "PYTHONWARNINGS": "ignore"},
        )
        processes.append(process)
    answers = [json.loads(process.communicate()[0]) for process in processes]
    return Peer(
        mean(answer["start"] for answer in answers),
        mean(seconds for answer in answers for seconds in answer["filtering"]),
        mean(seconds for answer in answers for seconds in answer["training"]),
        len(processes),
    )

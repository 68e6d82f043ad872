"""Filtering alone, through the Python API, against PennyLane's simulator."""

import time
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np

import filters
from benchmarks import peer
from benchmarks.cases import PAPERS_FILTER
from sweep import data

_CHAIN = " ".join(f"CNOT({wire},{wire + 1})" for wire in range(8))


def rows(mnist: str) -> Iterator[tuple[str, str, float, float, float]]:
    """Name, peer, our first call's seconds, our median of five, and the peer's seconds."""
    # PennyLane asks JAX for double precision, and is told at length that it gets single.
    warnings.filterwarnings("ignore", "Explicitly requested dtype")
    images = data.load(mnist).images
    (random,) = filters.space(filters.View(), name="random:1")
    for name, f, jit in [
        ("two gates", filters.parse(PAPERS_FILTER), True),
        ("random 2x2 circuit", random, True),
        ("3x3 threshold", filters.parse(_CHAIN, kernel=3, stride=1, encoding="threshold"), False),
        ("3x3 CNOT chain", filters.parse(_CHAIN, kernel=3, stride=1), False),
    ]:
        times = []
        for _ in range(5):
            began = time.perf_counter()
            f(images)
            times.append(time.perf_counter() - began)
        simulate: Any = peer.jitted(f) if jit else filters.qnode(f)
        theirs = peer.filtering_seconds(f, images, simulate)
        against = "jax.jit" if jit else "broadcast default.qubit"
        yield name, against, times[0], float(np.median(times)), theirs

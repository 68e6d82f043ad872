"""Filtering alone, through the Python API, against PennyLane's simulator."""

import time
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pennylane as qml

import filters
from benchmarks import peer
from benchmarks.cases import PAPERS_FILTER
from sweep import data

_CHAIN = " ".join(f"CNOT({wire},{wire + 1})" for wire in range(8))
_WEIGHTS = np.random.default_rng(0).uniform(0, 2 * np.pi, (3, 9, 3))
_FOUR = range(4)


def rows(mnist: str) -> Iterator[list[str]]:
    """Gate lists with closed forms."""
    images = data.load(mnist).images
    (random,) = filters.space(filters.View(), name="random:1")
    for name, f, jit in [
        ("Two gates", filters.parse(PAPERS_FILTER), True),
        ("Random 2x2 circuit", random, True),
        ("3x3 threshold", filters.parse(_CHAIN, kernel=3, stride=1, encoding="threshold"), False),
        ("3x3 CNOT chain", filters.parse(_CHAIN, kernel=3, stride=1), False),
    ]:
        yield _row(name, lambda f=f: f, images, jit)


def _embed(x: Any, rotation: str = "Y") -> None:
    qml.AngleEmbedding(np.pi * x, range(np.shape(x)[-1]), rotation)


def _reuploading(x: Any) -> None:
    for layer in _WEIGHTS[:2, None, :4]:
        _embed(x)
        qml.StronglyEntanglingLayers(layer, _FOUR)


def _iqp(x: Any) -> None:
    qml.IQPEmbedding(np.pi * x, _FOUR, n_repeats=2)


def _nine_wires(x: Any) -> None:
    _embed(x)
    qml.StronglyEntanglingLayers(_WEIGHTS[:2], range(9))


def _papers(x: Any) -> None:
    _embed(x)
    qml.CNOT([0, 3]), qml.CNOT([1, 2])


def _qaoa(x: Any) -> None:
    qml.QAOAEmbedding(np.pi * x, _WEIGHTS[:2, :8, 0], _FOUR)


def _zz_ladder(x: Any) -> None:
    for wire in _FOUR:
        qml.H(wire), qml.PhaseShift(2 * x[..., wire], wire)
    for wire in range(3):
        angle = 2 * (np.pi - x[..., wire]) * (np.pi - x[..., wire + 1])
        qml.CNOT([wire, wire + 1]), qml.PhaseShift(angle, wire + 1), qml.CNOT([wire, wire + 1])
    qml.BasicEntanglerLayers(_WEIGHTS[:2, :4, 0], _FOUR)


def _one_qubit(x: Any) -> Any:
    for pixel in _FOUR:
        qml.Rot(*(weight * x[..., pixel] for weight in _WEIGHTS[0, pixel]), wires=0)
    return qml.expval(qml.X(0)), qml.expval(qml.Y(0)), qml.expval(qml.Z(0))


def simulated_rows(fashion: str) -> Iterator[list[str]]:
    """Functions of the pixels, and encodings without a closed form."""
    images = data.load(fashion).images
    function = filters.from_pennylane
    for name, make in {
        "Two rounds of re-uploading": lambda: function(_reuploading),
        "`IQPEmbedding`, two repeats": lambda: function(_iqp),
        "3x3, two strongly entangling layers": lambda: function(_nine_wires, kernel=3),
        "The papers' filter, depolarised": lambda: function(_papers, noise="depolarizing[0.01]"),
        "Amplitude encoding": lambda: filters.parse("RY[1](0) CNOT(0,1)", encoding="amplitude"),
        "A ZZ map written with CNOTs": lambda: function(_zz_ladder),
        # The simulator was not designed on these.
        "`QAOAEmbedding`, two layers": lambda: function(_qaoa),
        "Re-uploading on one qubit": lambda: function(_one_qubit),
    }.items():
        yield _row(name, make, images, jit=True)


def _row(name: str, make: Callable[[], filters.Filter], images: Any, jit: bool) -> list[str]:
    """The ratio leaves out our first call, which makes the filter, and the peer's compiling."""
    # PennyLane asks JAX for double precision, and is told at length that it gets single.
    warnings.filterwarnings("ignore", "Explicitly requested dtype")
    times, f = [], None
    while len(times) < 5 and sum(times[1:]) < 10:
        began = time.perf_counter()
        (f := f or make())(images)
        times.append(time.perf_counter() - began)
    ours = float(np.median(times[1:]))
    compiling, theirs = peer.filtering_seconds(
        f, images, peer.jitted(f) if jit else filters.qnode(f)
    )
    against = "jax.jit" if jit else "broadcast default.qubit"
    figures = f"{times[0]:.2f}|{ours:.2f}|{compiling:z.1f}|{theirs:,.1f}|{theirs / ours:,.1f}"
    return [name, against, *figures.split("|")]

"""Compute channels over images, chunk by chunk."""

import os
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from filters.arrays import Array, chunks
from filters.channel import Channel, Output, Source
from filters.closed_form.polynomial import Polynomial
from filters.evaluation.patches import planes
from filters.evaluation.polynomials import PolynomialSource
from filters.evaluation.simulator import Simulation
from filters.view import View

_PATCHES_WORTH_A_THREAD = 2**18
_SECONDS_WORTH_A_THREAD = 0.1

# For each source, the row of its table that gives the channel at each position.
_Sources = dict[Source, dict[int, int]]


def evaluate(
    channels: Sequence[Channel],
    images: Array,
    out: Array | None = None,
    only: Array | slice = slice(None),
) -> Array:
    """Return the values on `images` of channels that share one patch geometry, using one thread.

    `images` is (N, H, W, bands), uint8 or floats in [0, 1], already checked. The result, written
    to `out` if given, is float32 (len(channels), N, rows * columns * bands). `only` picks patches
    along that last axis; shots are drawn for whole images, so it does not go with them.
    """
    if len({channel.view.geometry for channel in channels}) != 1:
        raise ValueError("evaluate needs at least one channel, and one patch geometry for all.")
    view = channels[0].view
    if out is None:
        features = len(np.arange(np.prod(view.grid(images.shape[1:])))[only])
        out = np.empty((len(channels), len(images), features), np.float32)
    for span, outputs, index in _tables(_sources(channels), images, view, only):
        for position, values in outputs.items():
            out[position, span] = values.astype(out.dtype, copy=False).take(index, mode="clip")
    return out


def feature_maps(channels: Sequence[Channel], signs: Sequence[int], images: Array) -> Array:
    """Return float32 (N, rows, columns, bands * len(channels)): the channels times their signs.

    `images` is (N, H, W, bands), already checked. It uses all CPUs that this process may run on.
    """
    view, sources = channels[0].view, _sources(channels)
    height, width, bands = view.grid(images.shape[1:])
    out = np.empty((len(images), height * width * bands, len(channels)), np.float32)

    def fill(images: Array, out: Array) -> None:
        for span, outputs, index in _tables(sources, images, view):
            by_patch = np.empty((len(next(iter(outputs.values()))), len(outputs)), np.float32)
            for column, (position, values) in zip(by_patch.T, outputs.items(), strict=True):
                np.multiply(values, signs[position], out=column)
            if len(sources) == 1:
                by_patch.take(index, axis=0, out=out[span], mode="clip")
            else:
                out[span, :, list(outputs)] = by_patch.take(index, axis=0)

    patches = out[..., 0].size
    threads = min(
        usable_cpus(),
        patches // _PATCHES_WORTH_A_THREAD
        + int(patches * seconds_for_a_patch(channels) / _SECONDS_WORTH_A_THREAD),
    )
    if threads < 2 or not all(source.thread_safe for source in sources):
        fill(images, out)
    else:
        from concurrent.futures import ThreadPoolExecutor

        from threadpoolctl import threadpool_limits

        with threadpool_limits(1, user_api="blas"), ThreadPoolExecutor(threads) as pool:
            list(pool.map(fill, np.array_split(images, threads), np.array_split(out, threads)))
    return out.reshape(len(images), height, width, bands * len(channels))


def usable_cpus() -> int:
    """Return how many CPUs this process may run on."""
    # Only Linux has affinity masks.
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def seconds_for_a_patch(channels: Sequence[Channel]) -> float:
    """Return a rough time on one core for those of the channels that have no closed form."""
    forms = (channel.form for channel in channels if isinstance(channel.form, Output))
    return sum({_family(form.source): form.source.seconds for form in forms}.values())


def images_in(seconds: float, channels: Sequence[Channel], patches: int) -> int:
    """Return about how many images of so many `patches` one core filters in that time."""
    return max(1, int(seconds / (patches * max(seconds_for_a_patch(channels), 1e-12))))


def _family(source: Source) -> object:
    return (isinstance(source, Simulation) and source.family) or source


def _sources(channels: Sequence[Channel]) -> _Sources:
    """Return the sources of the channels.

    All polynomials in one basis get one source, and so do all outputs of one simulated state.
    """
    groups: dict[object, dict[int, Any]] = {}
    for position, channel in enumerate(channels):
        form = channel.form
        key = (
            _family(form.source)
            if isinstance(form, Output)
            else (form.encoding.basis, form.encoding.value)
        )
        groups.setdefault(key, {})[position] = form
    sources: _Sources = {}
    for key, group in groups.items():
        forms, rows = list(group.values()), {position: row for row, position in enumerate(group)}
        if isinstance(forms[0], Polynomial):
            sources[PolynomialSource(forms, channels[0].view.pixels)] = rows
        elif isinstance(key, Source):
            sources[key] = {position: form.row for position, form in group.items()}
        else:
            weights = [form.source.programs[0].read.weights[form.row] for form in forms]
            sources[forms[0].source.reading(weights)] = rows
    return sources


def _tables(
    sources: _Sources, images: Array, view: View, only: Array | slice = slice(None)
) -> Iterator[tuple[slice, dict[int, Array], Array]]:
    """Yield a slice of the images, table rows by channel position, and each patch's column."""
    patches_per_image = int(np.prod(view.grid(images.shape[1:])))
    for source, rows in sources.items():
        for span in chunks(len(images), source.chunk // patches_per_image):
            table, index = source.table(np.ascontiguousarray(planes(images[span], view)[..., only]))
            yield span, {position: table[row] for position, row in rows.items()}, index

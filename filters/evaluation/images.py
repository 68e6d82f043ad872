"""Compute channels over images, chunk by chunk."""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from filters.channel import Channel, Output, Source
from filters.closed_form.polynomial import Polynomial
from filters.evaluation.bank import Bank
from filters.evaluation.patches import Array, planes
from filters.view import Setting, View

_PATCHES_WORTH_A_THREAD = 2**18


class _Group(NamedTuple):
    """Rows `rows` of a source's table are the channels at `positions`."""

    source: Source
    rows: list[int]
    positions: list[int]


def evaluate(
    channels: Sequence[Channel],
    images: Array,
    out: Array | None = None,
    only: Array | slice = slice(None),
) -> Array:
    """Channels of one patch geometry, on one thread.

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
    for source, rows, positions in _groups(channels):
        for span, values, index in _tables(source, images, view, only):
            for row, position in zip(rows, positions, strict=True):
                # Any mode but the default lets NumPy write straight to `out`.
                column = values[row].astype(out.dtype, copy=False)
                column.take(index, out=out[position, span], mode="clip")
    return out


def feature_maps(channels: Sequence[Channel], signs: Sequence[int], images: Array) -> Array:
    """Signed channels as images, on the CPUs that this process may use.

    (N, H, W, bands), already checked -> float32 (N, rows, columns, bands * len(channels)).
    """
    view, groups = channels[0].view, _groups(channels)
    height, width, bands = view.grid(images.shape[1:])
    out = np.empty((len(images), height * width * bands, len(channels)), np.float32)

    def fill(images: Array, out: Array) -> None:
        for source, rows, positions in groups:
            factors = np.array(signs, np.float32)[positions]
            for span, values, index in _tables(source, images, view):
                by_patch = np.empty((values.shape[1], len(rows)), np.float32)
                for column, row, factor in zip(by_patch.T, rows, factors, strict=True):
                    np.multiply(values[row], factor, out=column)
                if len(groups) == 1:
                    by_patch.take(index, axis=0, out=out[span], mode="clip")
                else:
                    out[span, :, positions] = by_patch.take(index, axis=0)

    threads = min(usable_cpus(), out[..., 0].size // _PATCHES_WORTH_A_THREAD)
    # PennyLane records circuits in global state, so simulations cannot overlap.
    if threads < 2 or any(group.source.simulated for group in groups):
        fill(images, out)
    else:
        from threadpoolctl import threadpool_limits

        with threadpool_limits(1, user_api="blas"), ThreadPoolExecutor(threads) as pool:
            list(pool.map(fill, np.array_split(images, threads), np.array_split(out, threads)))
    return out.reshape(len(images), height, width, bands * len(channels))


def usable_cpus() -> int:
    """How many CPUs this process may run on."""
    # Only Linux has affinity masks.
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _groups(channels: Sequence[Channel]) -> list[_Group]:
    by_basis: dict[Setting, dict[int, Polynomial]] = {}
    by_source: dict[Source, _Group] = {}
    for position, channel in enumerate(channels):
        form = channel.form
        if isinstance(form, Output):
            group = by_source.setdefault(form.source, _Group(form.source, [], []))
            group.rows.append(form.row)
            group.positions.append(position)
        else:
            by_basis.setdefault(form.basis, {})[position] = form
    pixels = channels[0].view.pixels
    return [
        _Group(Bank(list(forms.values()), pixels), list(range(len(forms))), list(forms))
        for forms in by_basis.values()
    ] + list(by_source.values())


def _tables(
    source: Source, images: Array, view: View, only: Array | slice = slice(None)
) -> Iterator[tuple[slice, Array, Array]]:
    count = max(1, source.chunk // int(np.prod(view.grid(images.shape[1:]))))
    for start in range(0, len(images), count):
        span = slice(start, start + count)
        yield span, *source.table(np.ascontiguousarray(planes(images[span], view)[..., only]))

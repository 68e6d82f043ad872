"""Many pictures, decoded into a single array."""

import math
import warnings
from collections.abc import Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np

from filters.errors import InputError
from filters.evaluation.images import usable_cpus
from sweep.data.formats.decoding import Picture, decode
from sweep.data.pixels import mixed_sizes
from sweep.data.reading import Array, LoadOptions
from sweep.spec.images import shape_text

_8_TO_16_BITS = 257
_PICTURES_A_TASK = 64
# Python's share of the work runs on one core, so more threads gain nothing.
_MOST_THREADS = 8


class Pictures:
    """Pictures of one size, gray and 8-bit until one needs colour or 16 bits.

    Room is made for `count` of them at the start, and for more if more come.
    """

    def __init__(self, count: int, options: LoadOptions) -> None:
        self._count, self._options = count, options
        self._stack: Array = np.empty((0, 0, 0, 0), np.uint8)
        self._filled = 0
        self._first = ""

    @property
    def images(self) -> Array:
        """The pictures added so far, (N, H, W, bands)."""
        return self._stack[: self._filled]

    def add(self, pictures: Sequence[tuple[str, Picture]]) -> slice:
        """Decode pictures, each given with its name for errors, and return their rows."""
        start = self._filled
        if start + len(pictures) > self._count:
            self._count = max(start + len(pictures), start * 3 // 2)
        with warnings.catch_warnings(action="ignore"), closing(self._decoded(pictures)) as images:
            for (origin, _), image in zip(pictures, images, strict=True):
                stack = self._stack
                if (self._count, *image.shape) != stack.shape or image.dtype != stack.dtype:
                    self._make_room(origin, image)
                self._stack[self._filled] = _at_depth(image, self._stack.dtype)
                self._filled += 1
        return slice(start, self._filled)

    def _decoded(self, pictures: Sequence[tuple[str, Picture]]) -> Generator[Array, None, None]:
        def run(start: int) -> list[Array]:
            some = pictures[start : start + _PICTURES_A_TASK]
            return [decode(origin, picture, self._options) for origin, picture in some]

        # The first picture comes alone, so that data too large for memory is refused at once.
        yield from (decode(*picture, self._options) for picture in pictures[:1])
        with ThreadPoolExecutor(min(_MOST_THREADS, usable_cpus())) as pool:
            # Leaving this loop early cancels the tasks that have not started.
            for images in pool.map(run, range(1, len(pictures), _PICTURES_A_TASK)):
                yield from images

    def _make_room(self, origin: str, image: Array) -> None:
        old, shape, dtype = self.images, image.shape, image.dtype
        if self._filled:
            self._check_alike(origin, image)
            shape, dtype = np.broadcast_shapes(shape, old.shape[1:]), np.result_type(image, old)
        else:
            self._first = origin
        if ((self._count, *shape), dtype) == (self._stack.shape, old.dtype):
            return
        self._options.check_memory(
            self._count * math.prod(shape) * dtype.itemsize,
            f"Without a smaller --resize, the data is {self._count:,} images of "
            f"{shape_text(shape)} like {origin}",
        )
        self._stack = np.empty((self._count, *shape), dtype)
        if self._filled:
            self._stack[: len(old)] = _at_depth(old, dtype)

    def _check_alike(self, origin: str, image: Array) -> None:
        shape = self._stack.shape[1:]
        if image.shape[:2] != shape[:2] or {image.shape[2], shape[2]} not in ({1, 3}, {shape[2]}):
            raise mixed_sizes(shape, self._first, image.shape, origin)
        if image.dtype.kind != self._stack.dtype.kind:
            raise InputError(
                f"{self._first} and {origin} mix unsigned pixels with signed or floating-point "
                "ones. Save all images on one scale."
            )


def _at_depth(images: Array, dtype: np.dtype[np.generic]) -> Array:
    return images if images.dtype == dtype else images.astype(np.uint16) * _8_TO_16_BITS

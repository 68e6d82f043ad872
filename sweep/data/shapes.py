"""Stored arrays of any layout, as (N, H, W, bands) images and (N,) labels."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from filters.errors import InputError
from filters.evaluation.patches import USUAL_BANDS, bands_last
from sweep.data.labels import labels_of
from sweep.data.reading import Array, Part

_SAMPLED_VALUES = 1 << 21
# In fewer values than this, one order can look smoother than the other by chance.
_FEWEST_VALUES = 1000
# Read in the wrong order, neighbours are three or more pixels apart. In photographs they then
# differ about twice as much.
_CLEARLY_SMOOTHER = 0.8


def shaped(parts: Sequence[Part], notes: list[str]) -> list[Part]:
    """Return the parts that hold images, with (N, H, W, bands) images and (N,) labels."""
    parts = [part for part in (_counted(part, notes) for part in parts) if len(part.images)]
    flat = [part for part in parts if part.images.ndim == 2]
    planar = bool(flat) and _are_planar(flat, notes)
    return [replace(part, images=_images(part, planar)) for part in parts]


def square_shape(count: int, origin: str) -> tuple[int, int, int]:
    """Return the shape of the square gray or RGB image with `count` values. No count fits both."""
    for bands in (1, 3):
        side = math.isqrt(count // bands)
        if side > 1 and side * side * bands == count:
            return side, side, bands
    raise InputError(
        f"{origin} has {count} pixel values a row, which is not a square gray or RGB image. "
        "Remove what is not a pixel, or save the images as an (N, height, width) array in .npz."
    )


def _counted(part: Part, notes: list[str]) -> Part:
    """Return the part with the axis that counts the images first, and one label for each."""
    images, labels = part.images, part.labels
    if images.dtype.kind not in "biuf":
        raise InputError(f"{part.origin} has pixels of type {images.dtype}. Expected numbers.")
    if not 2 <= images.ndim <= 4:
        raise _wrong_shape(part)
    counts = (len(images), images.shape[-1])
    if labels.ndim == 2 and len(labels) not in counts and labels.shape[1] in counts:
        labels = labels.T
    labels = labels_of(labels, part.origin)
    if _count_is_last(images.shape, len(labels)):
        notes.append(f"In {part.origin}, the last axis counts the images.")
        images = np.moveaxis(images, -1, 0)
    if len(images) != len(labels):
        raise InputError(
            f"{part.origin} has {len(images):,} images but {len(labels):,} labels. "
            "Expected one label an image, and the images along the first axis."
        )
    if part.groups is not None and not part.groups.size == max(part.groups.shape, default=0) == len(
        labels
    ):
        raise InputError(
            f"{part.origin} has {len(images):,} images but groups of shape {part.groups.shape}. "
            "Expected one group an image."
        )
    groups = None if part.groups is None else part.groups.ravel()
    return replace(part, images=images, labels=labels, groups=groups)


def _count_is_last(shape: tuple[int, ...], count: int) -> bool:
    """Return whether `shape` is MATLAB's (values, N), (side, side, N) or (side, side, bands, N)."""
    if shape[-1] != count or (len(shape) > 2 and shape[0] != shape[1]):
        return False
    # 32 images of 32x32x3 have the count at both ends.
    return shape[0] != count or (len(shape) == 4 and shape[2] in (1, 3) and count > USUAL_BANDS)


def _images(part: Part, planar: bool) -> Array:
    images = part.images
    if 0 in images.shape:
        raise _wrong_shape(part)
    if images.ndim == 2:
        return _unflattened(images, square_shape(images.shape[1], part.origin), planar)
    if images.ndim == 3:
        return images[..., None]
    return images if part.decoded else bands_last(images, part.origin)


def _wrong_shape(part: Part) -> InputError:
    return InputError(
        f"{part.origin} has images of shape {part.images.shape}. Expected (N, height, width) or "
        "(N, height, width, bands)."
    )


def _unflattened(rows: Array, shape: tuple[int, int, int], planar: bool) -> Array:
    if planar:
        return rows.reshape(-1, shape[2], *shape[:2]).transpose(0, 2, 3, 1)
    return rows.reshape(-1, *shape)


def _are_planar(flat: Sequence[Part], notes: list[str]) -> bool:
    """Return whether flat colour rows hold all red values first, as CIFAR's do.

    They do if the images are then clearly smoother, both down and across.
    """
    width = flat[0].images.shape[1]
    shape = square_shape(width, flat[0].origin)
    if shape[2] == 1:
        return False
    stored = [part.images for part in flat if part.images.shape[1] == width]
    step = max(1, sum(rows.size for rows in stored) // _SAMPLED_VALUES)
    sample = np.concatenate([rows[::step] for rows in stored]).astype(np.float32)
    planar, interleaved = (_roughness(_unflattened(sample, shape, p)) for p in (True, False))
    if sample.size >= _FEWEST_VALUES and (planar < _CLEARLY_SMOOTHER * interleaved).all():
        notes.append("Each row holds all red values, then all green, then all blue.")
        return True
    if not (interleaved < _CLEARLY_SMOOTHER * planar).any():
        notes.append(
            "Each pixel's red, green and blue are taken to lie side by side. If all red values "
            "come first, reshape the rows to (N, 3, height, width)."
        )
    return False


def _roughness(images: Array) -> Array:
    """Return the mean difference between neighbouring pixels, down and across."""
    with np.errstate(invalid="ignore"):
        return np.array([np.abs(np.diff(images, axis=axis)).mean() for axis in (1, 2)])

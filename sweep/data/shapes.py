"""Stored arrays of any layout, as (N, H, W, bands) images and (N,) labels."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from filters.errors import InputError
from filters.evaluation.patches import USUAL_BANDS, bands_last
from sweep.data.labels import flatten_labels
from sweep.data.reading import Array, Piece

_SAMPLED_VALUES = 1 << 21
# In fewer values than this, one order can look smoother than the other by chance.
_FEWEST_VALUES = 1000
# Read in the wrong order, neighbours are three or more pixels apart. In photographs they then
# differ about twice as much.
_CLEARLY_SMOOTHER = 0.8


def standardise(pieces: Sequence[Piece], notes: list[str]) -> list[Piece]:
    """Return the pieces that hold images, with (N, H, W, bands) images and (N,) labels."""
    counted = (_count_first(piece, notes) for piece in pieces)
    pieces = [piece for piece in counted if len(piece.images)]
    flat = [piece for piece in pieces if piece.images.ndim == 2]
    planar = bool(flat) and _are_planar(flat, notes)
    return [replace(piece, images=_with_bands_last(piece, planar)) for piece in pieces]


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


def _count_first(piece: Piece, notes: list[str]) -> Piece:
    """Return the piece with the axis that counts the images first, and one label for each."""
    images, labels = piece.images, piece.labels
    if images.dtype.kind not in "biuf":
        raise InputError(f"{piece.origin} has pixels of type {images.dtype}. Expected numbers.")
    if not 2 <= images.ndim <= 4 or 0 in images.shape[1:]:
        raise InputError(
            f"{piece.origin} has images of shape {images.shape}. Expected (N, height, width) or "
            "(N, height, width, bands)."
        )
    counts = (len(images), images.shape[-1])
    if labels.ndim == 2 and len(labels) not in counts and labels.shape[1] in counts:
        labels = labels.T
    labels = flatten_labels(labels, piece.origin)
    if _count_is_last(images.shape, len(labels)):
        notes.append(f"In {piece.origin}, the last axis counts the images.")
        images = np.moveaxis(images, -1, 0)
    if len(images) != len(labels):
        raise InputError(
            f"{piece.origin} has {len(images):,} images but {len(labels):,} labels. "
            "Expected one label an image, and the images along the first axis."
        )
    groups = None if piece.groups is None else np.atleast_1d(piece.groups.squeeze())
    if groups is not None and groups.shape != labels.shape:
        raise InputError(
            f"{piece.origin} has {len(images):,} images but groups of shape {groups.shape}. "
            "Expected one group an image."
        )
    return replace(piece, images=images, labels=labels, groups=groups)


def _count_is_last(shape: tuple[int, ...], count: int) -> bool:
    """Return whether `shape` is MATLAB's (values, N), (side, side, N) or (side, side, bands, N)."""
    if shape[-1] != count or (len(shape) > 2 and shape[0] != shape[1]):
        return False
    # 32 images of 32x32x3 have the count at both ends.
    return shape[0] != count or (len(shape) == 4 and shape[2] in (1, 3) and count > USUAL_BANDS)


def _with_bands_last(piece: Piece, planar: bool) -> Array:
    images = piece.images
    if images.ndim == 2:
        return _unflattened(images, square_shape(images.shape[1], piece.origin), planar)
    if images.ndim == 3:
        return images[..., None]
    return images if piece.decoded else bands_last(images, piece.origin)


def _unflattened(rows: Array, shape: tuple[int, int, int], planar: bool) -> Array:
    if planar:
        return rows.reshape(-1, shape[2], *shape[:2]).transpose(0, 2, 3, 1)
    return rows.reshape(-1, *shape)


def _are_planar(flat: Sequence[Piece], notes: list[str]) -> bool:
    """Return whether flat colour rows hold all red values first, as CIFAR's do.

    They do if the images are then clearly smoother, both down and across.
    """
    width = flat[0].images.shape[1]
    shape = square_shape(width, flat[0].origin)
    if shape[2] == 1:
        return False
    stored = [piece.images for piece in flat if piece.images.shape[1] == width]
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

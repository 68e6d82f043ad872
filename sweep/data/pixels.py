"""Stored pixel values, brought to one shape and one scale."""

import math
from collections.abc import Sequence

import numpy as np

from filters import arrays
from filters.errors import InputError
from filters.evaluation.patches import has_bands_first
from sweep.data.reading import Array, LoadOptions, Piece
from sweep.spec.images import shape_text

_CHUNK_VALUES = 1 << 20
# Covers k/255 held as float32 or printed to six decimals, and is below the 1/257 that
# separates 16-bit levels.
_LEVEL_TOLERANCE = 1e-3
# Rounding in a user's own normalisation may overshoot the range by this share of it.
_OVERSHOOT = 1e-6
# Values that span less than this share of a scale may well be meant for another.
_LEAST_FILLED = 0.25

Interval = tuple[float, float]


def chunks(images: Array) -> list[slice]:
    """Return slices of the rows, each so small that a temporary copy of it costs nothing."""
    return arrays.chunks(len(images), _CHUNK_VALUES // math.prod(images.shape[1:]))


def normalise(pieces: Sequence[Piece], options: LoadOptions) -> tuple[Array, Interval, Interval]:
    """Return all images in one array, the values that mean 0 and 1, and the values' extent.

    The array is (N, H, W, bands): uint8 if that loses nothing, else float32 in [0, 1].
    """
    shape = _common_shape(pieces, options.resize)
    extents = [_extent(piece) for piece in pieces]
    extent = min(low for low, _ in extents), max(high for _, high in extents)
    scale = options.range or _check_filled(_infer_scale(pieces, extents, extent), extent)
    if not _within(extent, scale):
        raise InputError(
            f"Pixel values run from {extent[0]:g} to {extent[1]:g}, outside --range "
            f"{scale[0]:g},{scale[1]:g}. Widen the range or clip the data."
        )
    eight_bit = all(_has_8_bits(piece.images, scale) for piece in pieces)
    dtype = np.dtype(np.uint8 if eight_bit else np.float32)
    count = sum(len(piece.images) for piece in pieces)
    options.check_memory(
        count * math.prod(shape) * dtype.itemsize,
        f"The data is {count:,} images of {shape_text(shape)}",
    )
    first = pieces[0].images
    if pieces[0].decoded and first.shape == (count, *shape) and _are_bytes(first, scale):
        # No one else holds decoded pictures, so they need no copy.
        return first.astype(np.uint8, copy=False), scale, extent
    images = np.empty((count, *shape), dtype)
    start = 0
    for piece in pieces:
        for rows in chunks(piece.images):
            chunk = _rescaled(piece.images[rows], scale, eight_bit)
            if chunk.shape[1:] == shape:
                images[start : start + len(chunk)] = chunk
            else:
                for at, image in enumerate(chunk, start):
                    images[at] = resized(image, shape[:2])
            start += len(chunk)
    return images, scale, extent


def resized(image: Array, size: tuple[int, int]) -> Array:
    """Return an (H, W, bands) image at `size` (height, width): bilinear, antialiased, same type."""
    from PIL import Image

    if image.shape[:2] == size:
        return image
    planes = np.moveaxis(image if image.dtype == np.uint8 else image.astype(np.float32), 2, 0)
    bands = [
        np.asarray(Image.fromarray(plane).resize(size[::-1], Image.Resampling.BILINEAR))
        for plane in planes
    ]
    result = np.stack(bands, axis=2)
    return result if result.dtype == image.dtype else np.rint(result).astype(image.dtype)


def mixed_sizes(first: Sequence[int], origin: str, other: Sequence[int], where: str) -> InputError:
    """Return the error for images of the shape `first` in `origin`, but `other` in `where`."""
    advice = "Use equal bands." if first[:2] == other[:2] else "Even them out with --resize."
    return InputError(
        f"Mixed image sizes: {shape_text(first)} in {origin}, but {shape_text(other)} in {where}. "
        + advice
    )


def _common_shape(pieces: Sequence[Piece], resize: tuple[int, int] | None) -> tuple[int, int, int]:
    first, *others = ((*(resize or p.images.shape[1:3]), p.images.shape[3]) for p in pieces)
    for piece, shape in zip(pieces[1:], others, strict=True):
        if shape != first:
            raise mixed_sizes(first, pieces[0].origin, shape, piece.origin)
    if has_bands_first(first) is not False:
        raise InputError(
            f"In images of {shape_text(first)}, a filter cannot tell the bands from the "
            "rows. Make them square with --resize."
        )
    return first


def _extent(piece: Piece) -> Interval:
    low, high = float(piece.images.min()), float(piece.images.max())
    if not (math.isfinite(low) and math.isfinite(high)):
        raise InputError(f"{piece.origin} has NaN or infinite pixels. Replace or remove them.")
    return low, high


def _within(extent: Interval, scale: Interval) -> bool:
    slack = _OVERSHOOT * (scale[1] - scale[0])
    return scale[0] - slack <= extent[0] and extent[1] <= scale[1] + slack


def _infer_scale(
    pieces: Sequence[Piece], extents: Sequence[Interval], extent: Interval
) -> Interval:
    """Return the scale that the values suggest: 0 to 1, 255 or 65535."""
    unit, byte, word = (0.0, 1.0), (0.0, 255.0), (0.0, 65535.0)
    if _within(extent, unit):
        return unit
    for role in dict.fromkeys(piece.role for piece in pieces):
        peak = max(high for p, (_, high) in zip(pieces, extents, strict=True) if p.role == role)
        if 0 < peak <= 1 and extent[1] > 2:
            raise InputError(
                f"The {role} pixel values end at {peak:g}, but others reach {extent[1]:g}. "
                "Store all splits on one scale, or state it with --range."
            )
    if _within(extent, byte) and all(_has_8_bits(piece.images, byte) for piece in pieces):
        return byte
    if all(piece.images.dtype.kind == "u" and piece.images.itemsize == 2 for piece in pieces):
        return word
    low, high = byte if _within(extent, byte) else (math.floor(extent[0]), math.ceil(extent[1]))
    raise InputError(
        f"Pixel values run from {extent[0]:g} to {extent[1]:g}. Expected whole numbers from 0 to "
        "255, values in [0, 1] or 16-bit images. Say which values are black and white, for "
        f"example --range={low:g},{high:g}."
    )


def _check_filled(scale: Interval, extent: Interval) -> Interval:
    """Return an assumed scale, unless the values fill so little of it that it is in doubt."""
    (low, high), white = extent, scale[1]
    if not 0 < high - low < _LEAST_FILLED * white:
        return scale
    # Rounded outwards, so that the suggested range holds every value.
    low, high = max(0, math.floor(low * 1e4) / 1e4), math.ceil(high * 1e4) / 1e4
    choices = {f"{low:g},{high:g}": "if these are black and white"}
    depth = next(bits for bits in (10, 12, 14, 16) if high < 2**bits)
    if white > 255 and depth < 16:
        choices[f"0,{2**depth - 1}"] = f"for {depth}-bit data"
    choices[f"0,{white:g}"] = "if the images really are that faint"
    raise InputError(
        f"Pixel values run from {low:g} to {high:g}, a small part of the usual 0 to {white:g}, so "
        "their scale is unclear. Pass "
        + ", or ".join(f"--range {values} {case}" for values, case in choices.items())
        + "."
    )


def _to_unit(chunk: Array, scale: Interval) -> Array:
    return np.clip((chunk.astype(np.float64) - scale[0]) / (scale[1] - scale[0]), 0, 1)


def _are_bytes(images: Array, scale: Interval) -> bool:
    return images.dtype.kind != "f" and scale == (0, 255)


def _has_8_bits(images: Array, scale: Interval) -> bool:
    """Return whether every value is one of 256 even steps across the scale."""
    if _are_bytes(images, scale):
        return True
    levels = (255 * _to_unit(images[rows], scale) for rows in chunks(images))
    return all(np.abs(chunk - np.rint(chunk)).max() <= _LEVEL_TOLERANCE for chunk in levels)


def _rescaled(chunk: Array, scale: Interval, eight_bit: bool) -> Array:
    if not eight_bit:
        return _to_unit(chunk, scale).astype(np.float32)
    levels = chunk if _are_bytes(chunk, scale) else np.rint(255 * _to_unit(chunk, scale))
    return levels.astype(np.uint8, copy=False)

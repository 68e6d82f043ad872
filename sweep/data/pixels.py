"""Stored pixel values, brought to one shape and one scale."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from filters.errors import InputError
from filters.evaluation.patches import has_bands_first
from sweep.data.reading import Array, Part, Request
from sweep.spec.images import shape_text

_BLOCK_VALUES = 1 << 20
# Covers k/255 held as float32 or printed to six decimals, and is below the 1/257 that
# separates 16-bit levels.
_LEVEL_TOLERANCE = 1e-3
# Rounding in a user's own normalisation may overshoot the range by this share of it.
_OVERSHOOT = 1e-6
# Values that span less than this share of a scale may well be meant for another.
_LEAST_FILLED = 0.25


@dataclass(frozen=True)
class Pixels:
    """`images` (N, H, W, bands), the stored values that mean 0 and 1, and those that occur."""

    images: Array
    scale: tuple[float, float]
    extent: tuple[float, float]


def blocks(images: Array) -> Iterator[slice]:
    """Runs of rows small enough that a temporary copy of one costs nothing."""
    rows = max(1, _BLOCK_VALUES // math.prod(images.shape[1:]))
    return (slice(start, start + rows) for start in range(0, len(images), rows))


def normalise(parts: Sequence[Part], given: tuple[float, float] | None, request: Request) -> Pixels:
    """Join parts of (N, H, W, bands) as uint8 if that loses nothing, else float32 in [0, 1]."""
    shape = _common_shape(parts, request.resize)
    extents = [_extent(part) for part in parts]
    extent = min(low for low, _ in extents), max(high for _, high in extents)
    scale = given or _filled(_scale(parts, extents, extent), extent)
    if not _within(extent, scale):
        raise InputError(
            f"Pixel values run from {extent[0]:g} to {extent[1]:g}, outside --range "
            f"{scale[0]:g},{scale[1]:g}. Widen the range or clip the data."
        )
    eight_bit = all(_has_8_bits(part.images, scale) for part in parts)
    dtype = np.dtype(np.uint8 if eight_bit else np.float32)
    count = sum(len(part.images) for part in parts)
    request.require(
        count * math.prod(shape) * dtype.itemsize,
        f"The data is {count:,} images of {shape_text(shape)}",
    )
    first = parts[0].images
    if parts[0].decoded and first.shape == (count, *shape) and _are_levels(first, scale):
        # No one else holds decoded pictures, so they need no copy.
        return Pixels(first.astype(np.uint8, copy=False), scale, extent)
    images = np.empty((count, *shape), dtype)
    start = 0
    for part in parts:
        for rows in blocks(part.images):
            block = _rescaled(part.images[rows], scale, eight_bit)
            target = images[start : start + len(block)]
            if block.shape == target.shape:
                target[:] = block
            else:
                for source, image in zip(block, target, strict=True):
                    image[:] = resized(source, shape[:2])
            start += len(block)
    return Pixels(images, scale, extent)


def resized(image: Array, size: tuple[int, int]) -> Array:
    """An (H, W, bands) image at `size` (height, width): bilinear, antialiased, in its own type."""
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


def _common_shape(parts: Sequence[Part], resize: tuple[int, int] | None) -> tuple[int, int, int]:
    first = parts[0].images.shape[1:]
    for part in parts:
        shape = part.images.shape[1:]
        if shape[2] != first[2] or (shape != first and resize is None):
            raise InputError(
                f"Mixed image sizes: {shape_text(first)} in {parts[0].origin}, but "
                f"{shape_text(shape)} in {part.origin}. "
                + ("Even them out with --resize." if shape[2] == first[2] else "Use equal bands.")
            )
    height, width = resize or first[:2]
    if has_bands_first((height, width, first[2])) is not False:
        raise InputError(
            f"In images of {height}x{width}x{first[2]}, a filter cannot tell the bands from the "
            "rows. Make them square with --resize."
        )
    return height, width, first[2]


def _extent(part: Part) -> tuple[float, float]:
    low, high = float(part.images.min()), float(part.images.max())
    if not (math.isfinite(low) and math.isfinite(high)):
        raise InputError(f"{part.origin} has NaN or infinite pixels. Replace or remove them.")
    return low, high


def _within(extent: tuple[float, float], scale: tuple[float, float]) -> bool:
    slack = _OVERSHOOT * (scale[1] - scale[0])
    return scale[0] - slack <= extent[0] and extent[1] <= scale[1] + slack


def _scale(
    parts: Sequence[Part], extents: Sequence[tuple[float, float]], extent: tuple[float, float]
) -> tuple[float, float]:
    unit, byte, word = (0.0, 1.0), (0.0, 255.0), (0.0, 65535.0)
    if _within(extent, unit):
        return unit
    for role in dict.fromkeys(part.role for part in parts):
        peak = max(high for p, (_, high) in zip(parts, extents, strict=True) if p.role == role)
        if 0 < peak <= 1 and extent[1] > 2:
            raise InputError(
                f"The {role} pixel values end at {peak:g}, but others reach {extent[1]:g}. "
                "Store all splits on one scale, or state it with --range."
            )
    if _within(extent, byte) and all(_has_8_bits(part.images, byte) for part in parts):
        return byte
    if all(part.images.dtype.kind == "u" and part.images.itemsize == 2 for part in parts):
        return word
    low, high = byte if _within(extent, byte) else (math.floor(extent[0]), math.ceil(extent[1]))
    raise InputError(
        f"Pixel values run from {extent[0]:g} to {extent[1]:g}. Expected whole numbers from 0 to "
        "255, values in [0, 1] or 16-bit images. Say which values are black and white, for "
        f"example --range={low:g},{high:g}."
    )


def _filled(scale: tuple[float, float], extent: tuple[float, float]) -> tuple[float, float]:
    """Return an assumed scale, unless the values fill so little of it that it is in doubt."""
    (low, high), white = extent, scale[1]
    if not 0 < high - low < _LEAST_FILLED * white:
        return scale
    # Rounded outwards, so that the suggested range holds every value.
    low, high = max(0, math.floor(low * 1e4) / 1e4), math.ceil(high * 1e4) / 1e4
    readings = {f"{low:g},{high:g}": "if these are black and white"}
    depth = next(bits for bits in (10, 12, 14, 16) if high < 2**bits)
    if white > 255 and depth < 16:
        readings[f"0,{2**depth - 1}"] = f"for {depth}-bit data"
    readings[f"0,{white:g}"] = "if the images really are that faint"
    raise InputError(
        f"Pixel values run from {low:g} to {high:g}, a small part of the usual 0 to {white:g}, so "
        "their scale is unclear. Pass "
        + ", or ".join(f"--range {values} {case}" for values, case in readings.items())
        + "."
    )


def _unit(block: Array, scale: tuple[float, float]) -> Array:
    return np.clip((block.astype(np.float64) - scale[0]) / (scale[1] - scale[0]), 0, 1)


def _are_levels(images: Array, scale: tuple[float, float]) -> bool:
    return images.dtype.kind != "f" and scale == (0, 255)


def _has_8_bits(images: Array, scale: tuple[float, float]) -> bool:
    if _are_levels(images, scale):
        return True
    levels = (255 * _unit(images[rows], scale) for rows in blocks(images))
    return all(np.abs(block - np.rint(block)).max() <= _LEVEL_TOLERANCE for block in levels)


def _rescaled(block: Array, scale: tuple[float, float], eight_bit: bool) -> Array:
    if not eight_bit:
        return _unit(block, scale).astype(np.float32)
    levels = block if _are_levels(block, scale) else np.rint(255 * _unit(block, scale))
    return levels.astype(np.uint8, copy=False)

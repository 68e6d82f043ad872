"""Encoded pictures (PNG, JPEG and the like), decoded one by one into a single array."""

import math
import warnings
from typing import IO

import numpy as np
from PIL import Image, ImageOps

from filters.errors import InputError
from sweep.data.pixels import resized, shape_text
from sweep.data.reading import Array, Request, blaming

_DECODERS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "PPM", "WEBP")
# Pillow reports a broken PNG chunk as SyntaxError.
_DAMAGE = (SyntaxError, Image.DecompressionBombError, Image.DecompressionBombWarning)
_8_TO_16_BITS = 257


class Pictures:
    """Room for `count` pictures, gray and 8-bit until one needs colour or 16 bits."""

    def __init__(self, count: int, request: Request) -> None:
        self._count, self._request = count, request
        self._stack: Array = np.empty((0, 0, 0, 0), np.uint8)
        self._filled = 0
        self._first = ""

    @property
    def images(self) -> Array:
        """The pictures added so far, (N, H, W, bands)."""
        return self._stack[: self._filled]

    def add(self, origin: str, file: IO[bytes]) -> None:
        """Decode the next picture. `origin` names it in errors."""
        image = _decode(origin, file, self._request)
        if self._request.resize:
            image = resized(image, self._request.resize)
        if not self._filled:
            self._first = origin
            self._stack = self._allocate(image.shape, image.dtype)
        elif image.shape != self._stack.shape[1:] or image.dtype != self._stack.dtype:
            self._widen(origin, image)
        self._stack[self._filled] = _at_depth(image, self._stack.dtype)
        self._filled += 1

    def _allocate(self, shape: tuple[int, ...], dtype: np.dtype[np.generic]) -> Array:
        self._request.require(
            self._count * math.prod(shape) * dtype.itemsize,
            f"Without a smaller --resize, the data is {self._count:,} images of "
            f"{shape_text(shape)} like {self._first}",
        )
        return np.empty((self._count, *shape), dtype)

    def _widen(self, origin: str, image: Array) -> None:
        old = self.images
        if image.shape[:2] != old.shape[1:3]:
            raise InputError(
                f"Mixed image sizes: {shape_text(old.shape[1:])} in {self._first}, but "
                f"{shape_text(image.shape)} in {origin}. Even them out with --resize."
            )
        if image.dtype.kind != old.dtype.kind:
            raise InputError(
                f"{self._first} and {origin} mix floating-point and integer pixels. "
                "Save all images on one scale."
            )
        shape = np.broadcast_shapes(image.shape, old.shape[1:])
        dtype = np.result_type(image, old)
        if (shape, dtype) != (old.shape[1:], old.dtype):
            self._stack = self._allocate(shape, dtype)
            self._stack[: len(old)] = _at_depth(old, dtype)


def _at_depth(images: Array, dtype: np.dtype[np.generic]) -> Array:
    return images if images.dtype == dtype else images.astype(np.uint16) * _8_TO_16_BITS


def _decode(origin: str, file: IO[bytes], request: Request) -> Array:
    """One picture as (H, W, 1 or 3), as a viewer would show it on a white page."""
    with blaming(origin, "an image", *_DAMAGE), warnings.catch_warnings(action="ignore"):
        warnings.simplefilter("error", Image.DecompressionBombWarning)
        with Image.open(file, formats=_DECODERS) as picture:
            width, height = picture.size
            request.require(4 * width * height, f"{origin} claims {height}x{width} pixels")
            # Cameras append previews to a JPEG, which makes it an MPO of several frames.
            if getattr(picture, "is_animated", False) and picture.format != "MPO":
                raise InputError(f"{origin} has several frames. Save each as a file of its own.")
            ImageOps.exif_transpose(picture, in_place=True)
            return _pixels(picture)


def _pixels(picture: Image.Image) -> Array:
    if picture.mode[0] in "IF":
        # Converting these modes would clip them to 8 bits.
        deep = np.asarray(picture)[..., None]
        fits = picture.mode != "F" and deep.min() >= 0 and deep.max() <= 0xFFFF
        return deep.astype(np.uint16 if fits else np.float32)
    if picture.has_transparency_data:
        page = Image.new("RGBA", picture.size, "white")
        picture = Image.alpha_composite(page, picture.convert("RGBA"))
    if picture.mode == "L":
        return np.asarray(picture)[..., None]
    rgb = np.asarray(picture.convert("RGB"))
    gray = rgb[..., :1]
    return gray if (rgb == gray).all() else rgb

"""One picture's pixels, as a viewer would show them on a white page and at their full depth."""

import io
import os
from pathlib import Path
from typing import IO, Any

import imagecodecs
import numpy as np
from PIL import ExifTags, Image, ImageOps

from filters.errors import InputError
from sweep.data.formats import plain
from sweep.data.pixels import resized
from sweep.data.reading import Array, Request, blaming

Picture = str | bytes | Image.Image
"""A file's path, a file's content, or a picture that Pillow has opened."""

_DECODERS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "PPM", "WEBP")
# Pillow reports a broken PNG chunk as SyntaxError, and imagecodecs any damage as RuntimeError.
_DAMAGE = (SyntaxError, RuntimeError, Image.DecompressionBombError)
_SMALL_FILE_BYTES = 1 << 20
_MOST_PIXELS = 89_478_485  # Pillow's own limit.


def decode(origin: str, picture: Picture, request: Request) -> Array:
    """Return a picture as (H, W, bands), at the requested size. `origin` names it in errors."""
    with blaming(origin, "an image", *_DAMAGE):
        if isinstance(picture, Image.Image):
            image = _shown(ImageOps.exif_transpose(picture), request)
        else:
            # Given a name, Pillow maps a raw TIFF into memory and gets its rotation wrong.
            with _opened(picture) as file:
                image = _read(origin, file, request)
    return resized(image, request.resize) if request.resize else image


def check_declared(
    origin: str, shape: tuple[int, int], size: int, frames: bool, request: Request
) -> None:
    """Refuse a picture whose header gives several `frames`, or too many pixels or bytes."""
    if shape[0] * shape[1] > _MOST_PIXELS:
        raise InputError(
            f"{origin} claims {shape[0] * shape[1]} pixels, and the limit is {_MOST_PIXELS}. "
            "Cut it into tiles."
        )
    request.require(size, f"{origin} claims {shape[0]}x{shape[1]} pixels")
    if frames:
        raise InputError(f"{origin} has several frames. Save each as a file of its own.")


def finished(values: Array, orientation: int, has_alpha: bool) -> Array:
    """Return (H, W, bands) values upright, laid on white, and with one band if they are gray."""
    if has_alpha:
        white = np.iinfo(values.dtype).max
        alpha = values[..., -1:] / white
        values = np.rint(values[..., :-1] * alpha + white * (1 - alpha)).astype(values.dtype)
    # EXIF and TIFF number the eight ways to mirror and turn a picture alike.
    if orientation in (5, 6, 7, 8):
        values = values.swapaxes(0, 1)
    down = -1 if orientation in (3, 4, 7, 8) else 1
    across = -1 if orientation in (2, 3, 6, 7) else 1
    return _gray_if_equal(values[::down, ::across])


def narrowed(values: Array) -> Array:
    """Return 32-bit integers as uint16 if they fit, and any other values as float32."""
    wide = values.dtype.kind in "iu" and values.itemsize >= 4
    fits = wide and values.min() >= 0 and values.max() <= 0xFFFF
    return values.astype(np.uint16 if fits else np.float32)


def _opened(picture: str | bytes) -> IO[bytes]:
    if isinstance(picture, bytes):
        return io.BytesIO(picture)
    # Threads take turns at every system call, so a small file is read with as few as can be.
    descriptor = os.open(picture, os.O_RDONLY)
    try:
        size = os.fstat(descriptor).st_size
        content = os.read(descriptor, min(size, _SMALL_FILE_BYTES))
    finally:
        os.close(descriptor)
    return io.BytesIO(content) if len(content) == size else Path(picture).open("rb")


def _read(origin: str, file: IO[bytes], request: Request) -> Array:
    header = file.read(plain.HEADER_BYTES)
    if shape := plain.shape(header):
        check_declared(origin, shape, 4 * shape[0] * shape[1], False, request)
        if (image := plain.pixels(header + file.read())) is not None:
            if request.resize:
                return _shown(Image.fromarray(image), request)
            return _gray_if_equal(np.atleast_3d(image))
    if header.startswith((b"II", b"MM")):
        from sweep.data.formats import tiff

        if (bands := tiff.read(origin, file, request)) is not None:
            return bands
    with Image.open(file, formats=_DECODERS) as picture:
        width, height = picture.size
        # Cameras append previews to a JPEG, which makes it an MPO of several frames.
        frames = getattr(picture, "is_animated", False) and picture.format not in ("MPO", "TIFF")
        check_declared(origin, (height, width), 4 * width * height, frames, request)
        if (deep := _deep_colour(picture, file)) is not None:
            orientation = picture.getexif().get(ExifTags.Base.Orientation, 1)
            return finished(deep, orientation, has_alpha=deep.shape[2] in (2, 4))
        ImageOps.exif_transpose(picture, in_place=True)
        return _shown(picture, request)


def _deep_colour(picture: Any, file: IO[bytes]) -> Array | None:
    """Return the values of a 16-bit colour PNG or PPM, which Pillow would cut to 8 bits."""
    if picture.format not in ("PNG", "PPM") or picture.mode not in ("RGB", "RGBA"):
        return None
    codec, _, offset, arguments = picture.tile[0]
    if picture.format == "PNG" and ";16" in arguments:
        file.seek(0)
        return np.asarray(imagecodecs.png_decode(file.read()))
    if codec == "ppm" and arguments[-1] == 0xFFFF:
        file.seek(offset)
        values = np.frombuffer(file.read(), ">u2", 3 * picture.width * picture.height)
        return values.astype(np.uint16).reshape(picture.height, picture.width, 3)
    return None


def _shown(picture: Image.Image, request: Request) -> Array:
    """Return a picture's pixels as (H, W, 1 or 3)."""
    if picture.mode[0] in "IF":
        # Converting these modes would clip them to 8 bits.
        deep = _array(picture)
        return deep.astype(np.uint16) if picture.mode.startswith("I;16") else narrowed(deep)
    if picture.has_transparency_data:
        page = Image.new("RGBA", picture.size, "white")
        picture = Image.alpha_composite(page, picture.convert("RGBA"))
    if picture.mode not in ("L", "RGB"):
        picture = picture.convert("RGB")
    if request.resize:
        # This gives the values that resizing each band would, in less than half the time.
        small = _array(picture.resize(request.resize[::-1], Image.Resampling.BILINEAR))
        if _gray_if_equal(small) is small:
            return small
    return _gray_if_equal(_array(picture))


def _array(picture: Image.Image) -> Array:
    return np.atleast_3d(np.asarray(picture))


def _gray_if_equal(image: Array) -> Array:
    """Return one band of three that are equal, and any other image as it is."""
    if image.shape[2] != 3 or len(set(image[len(image) // 2, image.shape[1] // 2].tolist())) > 1:
        return image
    red, green, blue = np.moveaxis(image, 2, 0)
    return image[..., :1] if np.array_equal(red, green) and np.array_equal(red, blue) else image

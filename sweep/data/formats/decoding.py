"""One picture's pixels, as a viewer would show them on a white page and at their full depth."""

import io
import os
import re
from pathlib import Path
from typing import IO, Any

import imagecodecs
import numpy as np
from PIL import ExifTags, Image, ImageOps

from sweep.data.pixels import resized
from sweep.data.reading import Array, LoadOptions, read_errors

Picture = str | bytes | Image.Image
"""A file's path, a file's content, or a picture that Pillow has opened."""

_DECODERS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "PPM", "WEBP")
_SMALL_FILE_BYTES = 1 << 20

# The headers of plain files: PNG and JPEG with 8-bit gray or RGB pixels and nothing else.
_HEADER_BYTES = 200
_PNG = re.compile(rb"\x89PNG\r\n\x1a\n.{4}IHDR(?P<width>.{4})(?P<height>.{4})\x08[\0\2]", re.S)
# A JFIF segment, quantisation tables, and a baseline or progressive frame of 1 or 3 bands.
_JPEG = re.compile(
    rb"\xff\xd8\xff\xe0\0\x10JFIF.{10}(?:\xff\xdb\0\x43.{65}){1,2}"
    rb"\xff[\xc0\xc2]\0.\x08(?P<height>..)(?P<width>..)[\1\3]",
    re.S,
)
# Other chunks can hold transparency, animation or a rotation.
_PLAIN_CHUNKS = {b"IHDR", b"IDAT", b"IEND", b"pHYs", b"gAMA", b"sRGB", b"cHRM", b"tIME"}


def decode(origin: str, picture: Picture, options: LoadOptions) -> Array:
    """Return a picture as (H, W, bands), resized if asked. `origin` names it in errors."""
    with read_errors(origin, "an image"):
        if isinstance(picture, Image.Image):
            image = _from_pillow(ImageOps.exif_transpose(picture), options)
        else:
            # Given a name, Pillow maps a raw TIFF into memory and gets its rotation wrong.
            with _opened(picture) as file:
                image = _read(origin, file, options)
    return resized(image, options.resize) if options.resize else image


def _upright_on_white(values: Array, orientation: int, has_alpha: bool) -> Array:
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


def _narrowed(values: Array) -> Array:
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


def _read(origin: str, file: IO[bytes], options: LoadOptions) -> Array:
    header = file.read(_HEADER_BYTES)
    if found := _PNG.match(header) or _JPEG.match(header):
        height, width = int.from_bytes(found["height"]), int.from_bytes(found["width"])
        options.check_picture(origin, (height, width), 4 * width * height, frames=False)
        if (image := _decode_plain(header + file.read())) is not None:
            if options.resize:
                return _from_pillow(Image.fromarray(image), options)
            return _gray_if_equal(np.atleast_3d(image))
    if header.startswith((b"II", b"MM")):
        from sweep.data.formats import tiff

        if bands := tiff.read(origin, file, options):
            image = _upright_on_white(*bands)
            return image if image.dtype in (np.uint8, np.uint16) else _narrowed(image)
    with Image.open(file, formats=_DECODERS) as picture:
        width, height = picture.size
        # Cameras append previews to a JPEG, which makes it an MPO of several frames.
        frames = getattr(picture, "is_animated", False) and picture.format not in ("MPO", "TIFF")
        options.check_picture(origin, (height, width), 4 * width * height, frames)
        if (deep := _colour_at_16_bits(picture, file)) is not None:
            orientation = picture.getexif().get(ExifTags.Base.Orientation, 1)
            return _upright_on_white(deep, orientation, has_alpha=deep.shape[2] in (2, 4))
        ImageOps.exif_transpose(picture, in_place=True)
        return _from_pillow(picture, options)


def _decode_plain(data: bytes) -> Array | None:
    """Return the pixels of a file with a plain header, or None if the rest is not plain.

    Data sets mostly consist of such files. On small ones, Pillow spends most of its time in
    Python, which threads cannot share. imagecodecs gives the same values and lets all cores work.
    """
    if data.startswith(b"\x89"):
        at = 8
        while data[at + 4 : at + 8] in _PLAIN_CHUNKS:
            at += 12 + int.from_bytes(data[at : at + 4])
        return np.asarray(imagecodecs.png_decode(data)) if at == len(data) else None
    # A JPEG that is cut short would be filled up with gray, where Pillow refuses it.
    return np.asarray(imagecodecs.jpeg8_decode(data)) if data.endswith(b"\xff\xd9") else None


def _colour_at_16_bits(picture: Any, file: IO[bytes]) -> Array | None:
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


def _from_pillow(picture: Any, options: LoadOptions) -> Array:
    """Return a picture's pixels as (H, W, 1 or 3)."""
    if picture.mode[0] in "IF":
        # Converting these modes would clip them to 8 bits.
        deep = np.atleast_3d(picture)
        return deep.astype(np.uint16) if picture.mode.startswith("I;16") else _narrowed(deep)
    if picture.has_transparency_data:
        page = Image.new("RGBA", picture.size, "white")
        picture = Image.alpha_composite(page, picture.convert("RGBA"))
    if picture.mode not in ("L", "RGB"):
        picture = picture.convert("RGB")
    if options.resize:
        # This gives the values that resizing each band would, in less than half the time.
        small = np.atleast_3d(picture.resize(options.resize[::-1], Image.Resampling.BILINEAR))
        if _gray_if_equal(small) is small:
            return small
    return _gray_if_equal(np.atleast_3d(picture))


def _gray_if_equal(image: Array) -> Array:
    """Return one band of three that are equal, and any other image as it is."""
    if image.shape[2] != 3 or len(set(image[len(image) // 2, image.shape[1] // 2].tolist())) > 1:
        return image
    red, green, blue = np.moveaxis(image, 2, 0)
    return image[..., :1] if np.array_equal(red, green) and np.array_equal(red, blue) else image

"""A quick route for PNG and JPEG files that are plain: 8-bit gray or RGB, and nothing else.

Data sets mostly consist of these. On small ones, Pillow spends most of its time in Python, which
threads cannot share. imagecodecs gives the same values and lets all cores work.
"""

import re

import imagecodecs
import numpy as np

from sweep.data.reading import Array

HEADER_BYTES = 200
_PNG = re.compile(rb"\x89PNG\r\n\x1a\n.{4}IHDR(?P<width>.{4})(?P<height>.{4})\x08[\0\2]", re.S)
# A JFIF segment, quantisation tables, and a baseline or progressive frame of 1 or 3 bands.
_JPEG = re.compile(
    rb"\xff\xd8\xff\xe0\0\x10JFIF.{10}(?:\xff\xdb\0\x43.{65}){1,2}"
    rb"\xff[\xc0\xc2]\0.\x08(?P<height>..)(?P<width>..)[\1\3]",
    re.S,
)
# Other chunks can hold transparency, animation or a rotation.
_PLAIN_CHUNKS = {b"IHDR", b"IDAT", b"IEND", b"pHYs", b"gAMA", b"sRGB", b"cHRM", b"tIME"}


def declared_shape(header: bytes) -> tuple[int, int] | None:
    """Return the height and width if a file starts as a plain one does, or else None."""
    found = _PNG.match(header) or _JPEG.match(header)
    return found and (int.from_bytes(found["height"]), int.from_bytes(found["width"]))


def decode(data: bytes) -> Array | None:
    """Return the pixels of a file that starts as a plain one, or None if the rest is not plain."""
    if data.startswith(b"\x89"):
        at = 8
        while data[at + 4 : at + 8] in _PLAIN_CHUNKS:
            at += 12 + int.from_bytes(data[at : at + 4])
        return np.asarray(imagecodecs.png_decode(data)) if at == len(data) else None
    # A JPEG that is cut short would be filled up with gray, where Pillow refuses it.
    return np.asarray(imagecodecs.jpeg8_decode(data)) if data.endswith(b"\xff\xd9") else None

"""TIFF files that hold measurements: any number of bands, at any depth."""

import math
from typing import IO, Any

import numpy as np
import tifffile
from tifffile import EXTRASAMPLE, PHOTOMETRIC

from filters.errors import InputError
from sweep.data.reading import AlphaIsBandError, Array, LoadOptions, read_errors

_COLOUR_BANDS = {PHOTOMETRIC.MINISBLACK: 1, PHOTOMETRIC.MINISWHITE: 1, PHOTOMETRIC.RGB: 3}


def read(origin: str, file: IO[bytes], options: LoadOptions) -> tuple[Array, int, bool] | None:
    """Return (H, W, bands) values, their orientation, and whether the last band is alpha.

    Returns None to leave palettes, inks, depths below 8 bits and 8-bit alpha to Pillow.
    """
    file.seek(0)
    with read_errors(origin, "a TIFF image"), tifffile.TiffFile(file) as tiff:
        page: Any = tiff.pages.first
        # A GeoTIFF's further pages are smaller previews, and masks of its valid pixels.
        others = (other.aspage() for other in tiff.pages[1:])
        frames = page.imagedepth > 1 or any(not (p.is_reduced or p.is_mask) for p in others)
        options.check_picture(origin, (page.imagelength, page.imagewidth), page.nbytes, frames)
        colours = _COLOUR_BANDS.get(page.photometric)
        if colours is None or np.min(page.bitspersample) < 8:
            return None
        # tifffile would fill in what is missing with zeros.
        ends = [*map(sum, zip(page.dataoffsets, page.databytecounts, strict=True))]
        if len(ends) < math.prod(page.chunked) or max(ends) > tiff.filehandle.size:
            raise ValueError("some of its pixels are missing")
        # tifffile's axes are separate bands, depth, height, width and interleaved bands.
        values = np.moveaxis(page.asarray(squeeze=False, maxworkers=1)[:, 0], 0, 2)
        values = values.reshape(*values.shape[:2], -1)
        orientation = page.tags.valueof("Orientation", 1)
    is_unsigned = values.dtype.kind == "u"
    has_alpha = is_unsigned and _has_alpha(origin, page, values, colours, options)
    if has_alpha and values.dtype == np.uint8 and page.photometric != PHOTOMETRIC.MINISWHITE:
        return None
    if has_alpha and EXTRASAMPLE.ASSOCALPHA in page.extrasamples:
        # The colours are already multiplied by the alpha, so only the white is missing.
        values = values[..., :-1] + (np.iinfo(values.dtype).max - values[..., -1:])
        has_alpha = False
    if page.photometric == PHOTOMETRIC.MINISWHITE:
        if not is_unsigned:
            raise InputError(
                f"{origin} stores white as zero, but its {values.dtype} pixels have no set value "
                "for black. Save it with black as zero."
            )
        shades = values[..., :-1] if has_alpha else values
        shades[...] = 2**page.bitspersample - 1 - shades
    return values, orientation, has_alpha


def _has_alpha(origin: str, page: Any, values: Array, colours: int, options: LoadOptions) -> bool:
    """Return whether the one band beyond the colours is transparency.

    Many programs mark any fourth band as alpha, near infrared too. Real transparency is even, or
    mostly either clear or opaque.
    """
    marked = EXTRASAMPLE.UNSPECIFIED not in page.extrasamples
    if options.alpha_is_band or values.shape[2] != colours + 1 or not marked:
        return False
    alpha = values[..., -1]
    if np.ptp(alpha) and np.mean((alpha == 0) | (alpha == np.iinfo(alpha.dtype).max)) < 0.5:
        raise AlphaIsBandError(
            f"The last band of {origin} is marked as transparency but does not look like it."
        )
    return True

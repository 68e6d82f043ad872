"""A whole image in one cell of a table: a picture, an array, or numbers written out as text."""

import io
import os
import re
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
from PIL import Image

from filters.errors import InputError
from sweep.data.formats.columns import FEWEST_PIXELS, plain
from sweep.data.formats.decoding import Picture
from sweep.data.formats.listing import is_picture
from sweep.data.formats.table import Table, compact
from sweep.data.reading import Array

# In order of preference.
IMAGE_NAMES = ("image", "img", "images", "pixels", "pixel_values", "x", "data")
_NUMBERS = re.compile(rf"[\[\s]*(?:[-+.\deE]+[\s,]+){{{FEWEST_PIXELS - 1}}}[-+.\d]")


def picture_column(table: Table) -> int | None:
    """Return the column of encoded or opened pictures, or None."""
    found = [at for at in range(len(table.names)) if _is_picture(table.first(at))]
    found = [at for at in found if plain(table.names[at]) in IMAGE_NAMES[:2]] or found
    if len(found) > 1:
        names = ", ".join(table.names[at] for at in found)
        raise InputError(
            f"{table.origin} has several columns of pictures: {names}. Name one of them image."
        )
    return found[0] if found else None


def array_column(table: Table, taken: Collection[int | None]) -> int | None:
    """Return the column that has an image's name and many numbers in each cell, or None."""
    names = {plain(name): at for at, name in enumerate(table.names) if at not in taken}
    for column in (names[name] for name in IMAGE_NAMES if name in names):
        cell = table.first(column)
        if _NUMBERS.match(cell) if isinstance(cell, str) else _is_array(cell):
            return column
    return None


def path_column(table: Table) -> int | None:
    """Return the one column of paths to picture files, or None."""
    firsts = (table.first(at) for at in range(len(table.names)))
    found = [
        at
        for at, cell in enumerate(firsts)
        if isinstance(cell, str | os.PathLike) and is_picture(os.fspath(cell))
    ]
    return found[0] if len(found) == 1 else None


def picture(cell: object, where: str) -> tuple[str, Picture]:
    """Return the name that errors give to a cell's picture, and the picture."""
    if isinstance(cell, Mapping):
        where += f" ({cell['path']})" if cell.get("path") else ""
        cell = cell.get("bytes")
    elif isinstance(cell, str | os.PathLike):
        return os.fspath(cell), os.fspath(cell)
    if not isinstance(cell, bytes | Image.Image):
        raise InputError(f"{where} has no picture. Export the images as bytes.")
    return where[0].lower() + where[1:], cell


def array(cell: Any, where: str) -> Array:
    """Return the numbers in a cell."""
    try:
        if not isinstance(cell, str):
            values = np.asarray(cell)
        elif numbers := re.sub(r"[\[\],\s]+", " ", cell).strip():
            values = np.loadtxt(io.StringIO(numbers), comments=None, ndmin=1)
        else:
            raise ValueError("it is empty")
        if values.dtype.kind not in "biuf" or not values.ndim:
            raise ValueError(f"it is {cell!r}")
    except (ValueError, TypeError, RuntimeError) as error:
        raise InputError(
            f"{where} has an image that is not an array of numbers: {str(error).rstrip('.')[:200]}."
        ) from error
    # A copy, since an iterator may hand out the same buffer again.
    return np.array(compact(values))


def _is_picture(cell: object) -> bool:
    return isinstance(cell, bytes | Image.Image) or (isinstance(cell, Mapping) and "bytes" in cell)


def _is_array(cell: Any) -> bool:
    return isinstance(cell, list | tuple) or len(getattr(cell, "shape", ())) > 0

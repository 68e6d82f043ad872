"""Where a table has its images: in a column for each pixel, or whole in one cell of each row."""

import os
import re
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image

from filters.errors import InputError, join_names
from sweep.data.formats.listing import is_picture
from sweep.data.formats.table import FEWEST_PIXELS, Table
from sweep.data.reading import LoadOptions
from sweep.data.shapes import square_shape

# In order of preference.
IMAGE_NAMES = ("image", "img", "images", "pixels", "pixel_values", "x", "data")
_NUMBERS_AS_TEXT = re.compile(rf"[\[\s]*(?:[-+.\deE]+[\s,]+){{{FEWEST_PIXELS - 1}}}[-+.\d]")
_COORDINATE = re.compile(r"\d{1,9}")


class ImageColumns(NamedTuple):
    """A table's `pixels` columns and the `shape` that they make, or its column of whole images.

    The cells of `whole` are pictures to decode if `has_pictures`, and otherwise numbers.
    """

    table: Table
    pixels: Sequence[int] = ()
    shape: tuple[int, ...] = ()
    whole: int | None = None
    has_pictures: bool = False


def image_columns(table: Table, options: LoadOptions, *, paths: bool = False) -> ImageColumns:
    """Return where a table has its images. With `paths`, they may be files that it names."""
    table.infer_header()
    if (column := picture_column(table)) is not None:
        return ImageColumns(table, whole=column, has_pictures=True)
    taken = [table.find(name) for name in options.columns]
    series = table.numbered_columns(taken)
    if len(series) == 1:
        return _pixel_columns(table, series[0])
    if not series and (column := _array_column(table, taken)) is not None:
        return ImageColumns(table, whole=column)
    if not series and paths:
        files = [at for at in range(len(table.names)) if _is_picture_path(table.first(at))]
        if len(files) == 1:
            return ImageColumns(table, whole=files[0], has_pictures=True)
    found = ", ".join(f"{table.names[at]}, ..." for at, *_ in series) or join_names(table.names)
    raise InputError(
        f"{table.origin} needs one series of numbered pixel columns, such as pixel0, pixel1, ..., "
        f"or a column of images named image or pixels, but has {found or 'none'}. If it "
        "labels pictures, pass their folder as the data and this table as --labels."
    )


def picture_column(table: Table) -> int | None:
    """Return the column of encoded or opened pictures, or None."""
    found = [at for at in range(len(table.names)) if _is_picture(table.first(at))]
    found = [at for at in found if table.keys[at] in IMAGE_NAMES[:2]] or found
    if len(found) > 1:
        names = ", ".join(table.names[at] for at in found)
        raise InputError(
            f"{table.origin} has several columns of pictures: {names}. Name one of them image."
        )
    return found[0] if found else None


def _pixel_columns(table: Table, columns: list[int]) -> ImageColumns:
    """Return `pixel0`, `pixel1`, ... as a square image, or `1x1`, `1x2`, ... by row and column."""
    numbers = {at: tuple(map(int, _COORDINATE.findall(table.names[at]))) for at in columns}
    columns = sorted(columns, key=numbers.__getitem__)
    sides = tuple(max(axis) - min(axis) + 1 for axis in zip(*numbers.values(), strict=False))
    if not len(set(numbers.values())) == len(columns) == np.prod(sides, dtype=float):
        raise InputError(
            f"The {len(columns)} pixel columns of {table.origin}, {table.names[columns[0]]} to "
            f"{table.names[columns[-1]]}, skip or repeat a number. Expected each pixel once."
        )
    # Colour rows stay flat, since the order of their bands is decided for the whole data set.
    if len(sides) == 1 and (square := square_shape(len(columns), table.origin))[2] == 1:
        sides = square
    return ImageColumns(table, columns, sides)


def _array_column(table: Table, taken: Collection[int | None]) -> int | None:
    """Return the column that has an image's name and many numbers in each cell, or None."""
    found = (table.find(name, taken=taken) for name in IMAGE_NAMES)
    return next((at for at in found if at is not None and _is_array(table.first(at))), None)


def _is_picture(cell: object) -> bool:
    return isinstance(cell, bytes | Image.Image) or (isinstance(cell, Mapping) and "bytes" in cell)


def _is_picture_path(cell: object) -> bool:
    return isinstance(cell, str | os.PathLike) and is_picture(os.fspath(cell))


def _is_array(cell: object) -> bool:
    if isinstance(cell, str):
        return bool(_NUMBERS_AS_TEXT.match(cell))
    return isinstance(cell, list | tuple) or len(getattr(cell, "shape", ())) > 0

"""Data from Python: arrays, a mapping of them, a DataFrame or items, whole or for each split."""

import sys
from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any

import numpy as np

from filters.errors import InputError
from sweep.data.formats import arrays
from sweep.data.formats.table import Table
from sweep.data.reading import ROLES, Array, Reading, Request, role_of


def read(source: Any, request: Request) -> Reading:
    """Return the images in anything that `load` takes, other than a name or a path."""
    if isinstance(source, Mapping):
        named = {str(key): value for key, value in source.items()}
        if not any(arrays.subject(key) in arrays.CONTENTS for key in named):
            sides = {key: side for key, side in named.items() if role_of(key) and _is_side(side)}
            if sides:
                reading = _read_sides(sides, request)
                unused = ", ".join(key for key in named if key not in sides)
                reading.notes.extend([f"Splits not used: {unused}."] if unused else [])
                return reading
        return _read_arrays(named, request)
    if isinstance(source, tuple | list) and len(source) in (2, 3):
        if _are_sides(source):
            roles = ROLES if len(source) == 3 else ("train", "test")
            return _read_sides(dict(zip(roles, source, strict=True)), request)
        if _is_pair(source) and not is_item(source[0]):
            return _read_arrays({"x": source[0], "y": source[1]}, request)
    if not _is_table(source):
        raise InputError(
            f"Cannot use this {type(source).__name__} as data. Expected a name, a path, (x, y), "
            "((x_train, y_train), (x_test, y_test)), a dict of arrays, a DataFrame, or an "
            "iterable of (image, label) items."
        )
    return _read_sides({"": source}, request)


def is_item(value: object) -> bool:
    """Return whether a value is one image with its label, rather than a data set."""
    if isinstance(value, Mapping):
        return any(_is_label(value.get(name)) for name in ("label", "labels", "target", "y"))
    return isinstance(value, tuple | list) and len(value) == 2 and _is_label(value[1])


def _is_label(value: object) -> bool:
    return np.isscalar(value) or getattr(value, "shape", None) == ()


def _is_pair(value: object) -> bool:
    return isinstance(value, tuple | list) and len(value) == 2 and not _is_label(value[1])


def _is_frame(value: object) -> bool:
    return "pandas" in sys.modules and isinstance(value, sys.modules["pandas"].DataFrame)


def _is_table(value: object) -> bool:
    """Return whether a value is a DataFrame, or can be iterated and is not an array."""
    iterable = isinstance(value, Iterable) or hasattr(value, "__getitem__")
    return _is_frame(value) or (iterable and not hasattr(value, "__array__"))


def _is_side(value: object) -> bool:
    return _is_pair(value) or (_is_table(value) and not isinstance(value, str | Mapping))


def _are_sides(values: tuple[Any, ...] | list[Any]) -> bool:
    """Return whether each value is a whole split. Lists of images and of labels are not."""
    if all(map(_is_frame, values)):
        # A frame of labels is narrower than its frame of pixels.
        return bool(2 * values[1].shape[1] > values[0].shape[1])
    return all(
        _is_pair(value) or (len(value) > 0 and is_item(value[0]))
        if isinstance(value, tuple | list)
        else _is_side(value) and not isinstance(value, range)
        for value in values
    )


def _read_sides(sides: Mapping[str, Any], request: Request) -> Reading:
    if all(_is_pair(side) and not is_item(side[0]) for side in sides.values()):
        pairs = ((key, zip("xy", side, strict=True)) for key, side in sides.items())
        return _read_arrays({f"{n}_{key}": a for key, pair in pairs for n, a in pair}, request)
    from sweep.data.formats import items, layout, rows

    layouts = []
    for key, side in sides.items():
        origin = f"the {key} data" if key else "the data"
        if _is_frame(side):
            table: Table = items.FrameTable(origin, side)
        else:
            is_batch = isinstance(side, tuple) and _is_pair(side) and not is_item(side[0])
            table = items.ItemTable(origin, [side] if is_batch else side)
        layouts.append((layout.layout_of(table, request, follow_paths=True), role_of(key)))
    return rows.read(layouts, request)


def _read_arrays(named: Mapping[str, Any], request: Request) -> Reading:
    return arrays.read([_stored(key, value) for key, value in named.items()], "the data", request)


def _stored(key: str, value: Any) -> arrays.Stored:
    @cache
    def fetch() -> Array:
        try:
            return np.asarray(value)
        except ValueError as error:
            raise InputError(
                f"The rows of {key} have mixed sizes. Expected one array, with images of one "
                "size and one label for each."
            ) from error

    # What is in memory already costs no more to read, so each value counts as one byte.
    return arrays.Stored(key, key, lambda: (tuple(getattr(value, "shape", ())), 1), fetch)

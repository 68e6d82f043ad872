"""Data from Python: arrays, a mapping of them, a DataFrame or items, whole or for each role."""

import sys
from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any

import numpy as np

from filters.arrays import Array
from filters.errors import InputError
from sweep.data.formats import arrays
from sweep.data.reading import ROLES, Contents, LoadOptions, read_errors, role_of, unused_note


def read(source: Any, options: LoadOptions) -> Contents:
    """Return the images in anything that `load` takes, other than a name or a path."""
    if isinstance(source, Mapping):
        with read_errors("the data", "named arrays"):  # What `numpy.load` returns is read only now.
            named = {str(key): value for key, value in source.items()}
        by_role = {key: value for key, value in named.items() if role_of(key) and _is_set(value)}
        if not by_role or any(arrays.without_role(key) in arrays.KINDS for key in named):
            return _read_arrays(named, options)
        contents = _read_sets(by_role, options)
        contents.notes += unused_note("Splits", [key for key in named if key not in by_role])
        return contents
    if isinstance(source, tuple | list) and len(source) in (2, 3):
        if _are_sets(source):
            roles = ROLES if len(source) == 3 else ("train", "test")
            return _read_sets(dict(zip(roles, source, strict=True)), options)
        if _is_x_and_y(source):
            return _read_arrays({"x": source[0], "y": source[1]}, options)
    if not _is_table(source):
        raise InputError(
            f"Cannot use this {type(source).__name__} as data. Expected a name, a path, (x, y), "
            "((x_train, y_train), (x_test, y_test)), a dict of arrays, a DataFrame, or an "
            "iterable of (image, label) items."
        )
    return _read_sets({"": source}, options)


def is_item(value: object) -> bool:
    """Return whether a value is one image with its label, rather than a data set."""
    if isinstance(value, Mapping):
        return any(_is_label(value.get(name)) for name in ("label", "labels", "target", "y"))
    return isinstance(value, tuple | list) and len(value) == 2 and _is_label(value[1])


def _is_label(value: object) -> bool:
    return np.isscalar(value) or getattr(value, "shape", None) == ()


def _is_pair(value: object) -> bool:
    return isinstance(value, tuple | list) and len(value) == 2 and not _is_label(value[1])


def _is_x_and_y(value: Any) -> bool:
    return _is_pair(value) and not is_item(value[0])


def _needs_decoding(image: Any) -> bool:
    return hasattr(image, "getbands") and image.mode not in ("L", "RGB")


def _is_frame(value: object) -> bool:
    return "pandas" in sys.modules and isinstance(value, sys.modules["pandas"].DataFrame)


def _is_table(value: object) -> bool:
    """Return whether a value is a DataFrame, or can be iterated and is not an array."""
    iterable = isinstance(value, Iterable) or hasattr(value, "__getitem__")
    return _is_frame(value) or (iterable and not hasattr(value, "__array__"))


def _is_set(value: object) -> bool:
    """Return whether a value could be the labelled images of one role."""
    return _is_pair(value) or (_is_table(value) and not isinstance(value, str | Mapping))


def _are_sets(values: tuple[Any, ...] | list[Any]) -> bool:
    """Return whether each value is the data of one role. Lists of images and of labels are not."""
    if all(map(_is_frame, values)):
        # A frame of labels is narrower than its frame of pixels.
        return bool(2 * values[1].shape[1] > values[0].shape[1])
    return all(
        _is_pair(value) or (len(value) > 0 and is_item(value[0]))
        if isinstance(value, tuple | list)
        else _is_set(value) and not isinstance(value, range)
        for value in values
    )


def _read_sets(sets: Mapping[str, Any], options: LoadOptions) -> Contents:
    """Return the images of each role that a key names."""
    if all(map(_is_x_and_y, sets.values())):
        pairs = ((key, zip("xy", value, strict=True)) for key, value in sets.items())
        return _read_arrays({f"{n}_{key}": a for key, pair in pairs for n, a in pair}, options)
    from sweep.data.formats import image_columns, items, rows

    tables = []
    for key, value in sets.items():
        origin = f"the {key} data" if key else "the data"
        kind = items.FrameTable if _is_frame(value) else items.ItemTable
        table = kind(origin, [value] if isinstance(value, tuple) and _is_x_and_y(value) else value)
        tables.append((image_columns.image_columns(table, options, paths=True), role_of(key)))
    return rows.read(tables, options)


def _read_arrays(named: Mapping[str, Any], options: LoadOptions) -> Contents:
    return arrays.read([_lazy(*item, options) for item in named.items()], "the data", options)


def _lazy(key: str, value: Any, options: LoadOptions) -> arrays.LazyArray:
    @cache
    def fetch() -> Array:
        # As an array, a Pillow image with a palette would give its indexes and not its colours.
        if isinstance(value, list | tuple) and any(map(_needs_decoding, value)):
            from sweep.data.formats.pictures import Pictures

            pictures = Pictures(len(value), options)
            pictures.add([(f"image {at} of {key}", image) for at, image in enumerate(value)])
            return pictures.images
        try:
            return np.asarray(value)
        except ValueError as error:
            raise InputError(
                f"The rows of {key} have mixed sizes. Expected one array, with images of one "
                "size and one label for each."
            ) from error
        except (TypeError, RuntimeError) as error:  # Such as a tensor that is on a GPU.
            raise InputError(f"Cannot use {key} as an array: {error}") from error

    # What is in memory already costs no more to read, so each value counts as one byte.
    return arrays.LazyArray(key, key, lambda: (tuple(getattr(value, "shape", ())), 1), fetch)

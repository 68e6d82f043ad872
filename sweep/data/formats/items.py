"""A DataFrame, or any iterable of items or batches, as a table."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain, islice
from typing import Any

import numpy as np

from filters.errors import InputError
from sweep.data.formats.image_columns import IMAGE_NAMES
from sweep.data.formats.table import Chunk, Table, chunk_rows, column_key
from sweep.data.labels import are_one_hot, with_class_names
from sweep.data.reading import Array, read_errors


class FrameTable(Table):
    """The rows of a pandas DataFrame."""

    def __init__(self, origin: str, frame: Any) -> None:
        super().__init__(origin, [str(name) for name in frame.columns], len(frame))
        self._frame = frame
        self._first = frame.iloc[0].tolist() if len(frame) else [None] * len(self.names)

    def first(self, column: int) -> object:
        return self._first[column]

    def chunks(self, numbers: Sequence[int], cells: Sequence[int]) -> Iterator[Chunk]:
        step = chunk_rows(len(numbers))
        for start in range(0, self.count, step):
            rows = self._frame.iloc[start : start + step]
            pixels = rows.iloc[:, list(numbers)]
            if (values := pixels.to_numpy()).dtype == object:
                with read_errors(f"the pixel columns of {self.origin}", "numbers"):
                    values = pixels.to_numpy(float, na_value=np.nan)
            columns = {at: rows.iloc[:, at].astype(object) for at in cells}
            found = {at: c.where(c.notna(), None).tolist() for at, c in columns.items()}
            yield Chunk(values, found, range(start, start + len(rows)))


class ItemTable(Table):
    """(image, label) pairs or mappings, singly or in batches. They are iterated only once."""

    def __init__(self, origin: str, source: Any) -> None:
        self.origin = origin
        # A Hugging Face data set names its classes here.
        self._features = getattr(source, "features", None)
        # tf.data gives the size of a data set that repeats for ever as -1.
        if hasattr(source, "cardinality") and int(source.cardinality()) == -1:
            raise InputError(f"Reading {origin} never ends. Pass it without .repeat().")
        count = 0
        with suppress(TypeError, NotImplementedError):
            count = len(source)
        # A PyTorch data set may offer only a length and indexing, with no end to the indexes.
        indexed = count and not hasattr(source, "__iter__")
        rows = self._rows((source[at] for at in range(count)) if indexed else iter(source))
        first = next(rows, None)
        if first is None:
            raise InputError(f"There are no items in {origin}. An iterator can be read only once.")
        super().__init__(origin, [str(key) for key in first], count)
        self._fields, self._first, self._all = list(first), first, chain([first], rows)

    def first(self, column: int) -> object:
        return self._first[self._fields[column]]

    def where(self, position: int) -> str:
        return f"Item {position} of {self.origin}"

    def labels(self, column: int, cells: list[Any]) -> Array:
        values = super().labels(column, cells)
        feature = isinstance(self._features, Mapping) and self._features.get(self._fields[column])
        names = getattr(feature, "names", None)
        return with_class_names(values.tolist(), names) if names else values

    def chunks(self, numbers: Sequence[int], cells: Sequence[int]) -> Iterator[Chunk]:
        start = 0
        while rows := list(islice(self._all, chunk_rows(0))):
            pixels = [[row.get(self._fields[at]) for at in numbers] for row in rows]
            with read_errors(f"the pixels of {self.origin}", "numbers"):
                values = np.array(pixels, float)
            found = {at: [row.get(self._fields[at]) for row in rows] for at in cells}
            yield Chunk(values, found, range(start, start + len(rows)))
            start += len(rows)

    def _rows(self, items: Iterator[Any]) -> Iterator[dict[Any, Any]]:
        """Yield a mapping for each image, taking batches apart."""
        batched, could_be_one_hot = None, True
        for item in items:
            row = self._mapping(item)
            if batched is None:
                batched = _is_batch(row)
            if not batched:
                yield row
                continue
            if len({_length(value) for value in row.values()}) > 1:
                raise InputError(f"A batch of {self.origin} has more or fewer labels than images.")
            could_be_one_hot = could_be_one_hot and _could_be_one_hot_item(row)
            for values in zip(*row.values(), strict=True):
                yield dict(zip(row, values, strict=True))
        if batched and could_be_one_hot:
            raise InputError(
                f"Each item of {self.origin} could be a batch, or one image with a one-hot label. "
                "Give labels as class numbers, or batches as (N, height, width, bands)."
            )

    def _mapping(self, item: Any) -> dict[Any, Any]:
        if isinstance(item, tuple | list) and len(item) == 2:
            item = {"image": item[0], "label": item[1]}
        if not isinstance(item, Mapping):
            size = f" of {len(item)} values" if isinstance(item, tuple | list) else ""
            raise InputError(
                f"The items of {self.origin} are of type {type(item).__name__}{size}. Expected "
                "(image, label) pairs, or dicts with an image and a label, singly or in batches."
            )
        return {key: self._array(value) for key, value in item.items()}

    def _array(self, value: Any) -> Any:
        """Return a tensor as an array of its own, since an iterator may reuse its buffer."""
        if not hasattr(value, "__array__"):
            return value
        with read_errors(f"a tensor of {self.origin}", "an array"):
            return np.asarray(value).copy()


def _length(value: Any) -> int | None:
    is_array = isinstance(value, np.ndarray) and value.ndim > 0
    return len(value) if is_array or isinstance(value, list | tuple) else None


def _is_batch(row: Mapping[Any, Any]) -> bool:
    """Return whether all of an item's values have one length, and its images are not numbers."""
    lengths = {_length(value) for value in row.values()}
    images = [value for key, value in row.items() if column_key(str(key)) in IMAGE_NAMES]
    if len(lengths) != 1 or not lengths.pop():
        return False
    return not any(isinstance(value[0], int | float | np.number) for value in images)


def _could_be_one_hot_item(row: Mapping[Any, Any]) -> bool:
    """Return whether a seeming batch could be one image whose first side equals its classes."""
    values = [value for value in row.values() if isinstance(value, np.ndarray)]
    if len(values) != 2:
        return False
    label, image = sorted(values, key=np.ndim)
    numeric = label.dtype.kind in "biuf" and label.ndim == 1 and len(label) > 1
    return numeric and image.ndim < 4 and bool(are_one_hot(label[None])[0])

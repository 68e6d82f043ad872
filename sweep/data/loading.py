"""`load`: from a name, a path or a Python object to a data set."""

import math
import os
from collections.abc import Iterable
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import psutil

from filters.errors import InputError, did_you_mean
from sweep.data.assembly import assemble
from sweep.data.formats import named, python, read_path
from sweep.data.protocol import is_pair_of
from sweep.data.reading import Contents, LoadOptions
from sweep.spec.images import Dataset

Source = str | os.PathLike[str] | Iterable[Any]


def load(
    source: Source,
    *,
    resize: tuple[int, int] | None = None,
    range: tuple[float, float] | None = None,
    labels: str | os.PathLike[str] | None = None,
    label_column: str | None = None,
    group_column: str | None = None,
    keep_duplicates: bool = False,
    memory: int | None = None,
) -> Dataset:
    """Read a data set and return it. What cannot be read with certainty raises `InputError`.

    Args:
        source: One of `NAMES`, a file or folder, a mapping with the keys of an .npz file,
            `(x, y)`, a DataFrame, an iterable of (image, label) items or batches, or one of the
            last three for each of train, val and test. A name wins over a folder of that name,
            which is reached as `./mnist` or as a `Path`.
        resize: (height, width) to bring every image to.
        range: The stored values that stand for black and white. By default they are inferred.
        labels: The table that labels a folder of pictures, or "folders" for their folders' names.
        label_column: The column or array that holds the labels.
        group_column: The column or array whose equal values mark images that a split must keep
            together, such as those of one patient.
        keep_duplicates: Let identical images be both trained on and scored on.
        memory: Bytes that loading may use; by default, what the machine has.
    """
    if resize is not None and not (is_pair_of(Integral, resize) and min(resize) >= 1):
        raise InputError(f"--resize takes a height and a width of at least 1, not {resize!r}.")
    if range is not None and not (
        is_pair_of(Real, range) and -math.inf < range[0] < range[1] < math.inf
    ):
        raise InputError(f"--range takes a low, then a higher value, not {range!r}.")
    options = LoadOptions(
        resize=None if resize is None else (int(resize[0]), int(resize[1])),
        range=None if range is None else (float(range[0]), float(range[1])),
        labels=None if labels is None else os.fspath(labels),
        label_column=label_column,
        group_column=group_column,
        keep_duplicates=keep_duplicates,
        memory=memory or psutil.virtual_memory().total,
    )
    if size := options.resize:
        options.check_memory(4 * math.prod(size), f"--resize {size[0]}x{size[1]} makes an image")
    name, contents = _read(source, options)
    if label_column is not None and not contents.has_columns:
        raise InputError(f"{name} has no columns to choose from. Drop --label-column.")
    return assemble(name, contents, options)


def _read(source: Source, options: LoadOptions) -> tuple[str, Contents]:
    """Return the data's name and contents."""
    is_name = isinstance(source, str) and source in named.NAMES
    path = _existing(source) if isinstance(source, str | os.PathLike) and not is_name else None
    if options.labels is not None and not (path and path.is_dir()):
        raise InputError("--labels goes with a folder of pictures. Pass that folder as the data.")
    if path:
        return _short_name(path), read_path(path, options)
    if isinstance(source, str):
        return source, named.read(source, options)
    return "arrays", python.read(source, options)


def _existing(source: str | os.PathLike[str]) -> Path:
    path = Path(os.path.expanduser(source))  # noqa: PTH111 - leaves an unknown ~user alone
    if os.fspath(source) and os.path.exists(path):  # noqa: PTH110 - never raises
        return path
    raise InputError(
        f"The data {os.fspath(source)!r} does not exist. Expected a file, a folder or one of "
        f"{', '.join(named.NAMES)}.{did_you_mean(path.name, named.NAMES)}"
    )


def _short_name(path: Path) -> str:
    path = path.resolve() if path.name in ("", "..") else path
    return (path.name if path.is_dir() else Path(path.name.removesuffix(".gz")).stem) or "data"

"""From whatever `--data` names to a data set."""

import difflib
import math
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import psutil

from filters.errors import InputError
from sweep.data.dataset import assemble
from sweep.data.formats import named, python, read_path
from sweep.data.reading import Reading, Request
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
    """Read a data set and return it.

    Args:
        source: One of `NAMES`, a file or folder, a mapping with the keys of an .npz file, `(x,
            y)`, a DataFrame, an iterable of (image, label) items or batches, or one of the last
            three for each split. A name wins over a folder of that name, which is reached as
            `./mnist` or as a `Path`.
        resize: (height, width) to bring every image to.
        range: The stored values that stand for black and white, where they cannot be told.
        labels: The table that labels a folder of pictures, or "folders" for their folders' names.
        label_column: The column or array that holds the labels.
        group_column: The column or array that says which images stay on one side of a split.
        keep_duplicates: Let identical images fall on both sides of a split.
        memory: Bytes that loading may use; by default, what the machine has.
    """
    if resize is not None and min(resize) < 1:
        raise InputError(f"--resize {resize[0]}x{resize[1]}: both sides must be at least 1.")
    if range is not None and not -math.inf < range[0] < range[1] < math.inf:
        raise InputError(f"--range {range[0]:g},{range[1]:g}: expected a low, then a higher value.")
    request = Request(
        resize=resize and (resize[0], resize[1]),
        memory=memory or psutil.virtual_memory().total,
        labels=None if labels is None else os.fspath(labels),
        label_column=label_column,
        group_column=group_column,
    )
    if resize is not None:
        request.require(4 * resize[0] * resize[1], f"--resize {resize[0]}x{resize[1]}, one image")
    name, reading = _read(source, request)
    if label_column is not None and not reading.has_columns:
        raise InputError(f"--label-column {label_column}: {name} has no columns to choose from.")
    scale = range and (float(range[0]), float(range[1]))
    return assemble(name, reading, scale, request, keep_duplicates)


def _read(source: Source, request: Request) -> tuple[str, Reading]:
    """Return the data's name and what was read."""
    is_name = isinstance(source, str) and source in named.NAMES
    path = _existing(source) if isinstance(source, str | os.PathLike) and not is_name else None
    if request.labels is not None and not (path and path.is_dir()):
        raise InputError(
            f"--labels {request.labels} goes with a folder of pictures. Name that folder as --data."
        )
    if path:
        return _short_name(path), read_path(path, request)
    if isinstance(source, str):
        return source, named.read(source, request)
    return "arrays", python.read(source, request)


def _existing(source: str | os.PathLike[str]) -> Path:
    path = Path(os.path.expanduser(source))  # noqa: PTH111 - leaves an unknown ~user alone
    if os.fspath(source) and os.path.exists(path):  # noqa: PTH110 - never raises
        return path
    near = difflib.get_close_matches(path.name.lower(), named.NAMES, n=1)
    raise InputError(
        f"The data {os.fspath(source)!r} does not exist. Expected a file, a folder or one of "
        f"{', '.join(named.NAMES)}." + (f" Did you mean {near[0]}?" if near else "")
    )


def _short_name(path: Path) -> str:
    path = path.resolve() if path.name in ("", "..") else path
    return (path.name if path.is_dir() else Path(path.name.removesuffix(".gz")).stem) or "data"

"""From whatever `--data` names to a data set."""

import difflib
import math
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import psutil

from filters.errors import InputError
from sweep.data.dataset import Dataset, assemble
from sweep.data.formats import arrays, named, read_path
from sweep.data.reading import Request

Source = str | os.PathLike[str] | Sequence[Any] | Mapping[str, Any]


def load(
    source: Source,
    *,
    resize: tuple[int, int] | None = None,
    range: tuple[float, float] | None = None,
    group_column: str | None = None,
    memory: int | None = None,
) -> Dataset:
    """Read a data set.

    Args:
        source: One of `NAMES`, a file or folder, `(x, y)`, `((x_train, y_train), (x_test,
            y_test))`, or a mapping with the keys of an .npz file. A name wins over a folder
            of that name, which is reached as `./mnist` or as a `Path`.
        resize: (height, width) to bring every image to.
        range: The stored values that stand for black and white, where they cannot be told.
        group_column: The column or array that says which images stay on one side of a split.
        memory: Bytes that loading may use; by default, what the machine has.
    """
    if resize is not None and min(resize) < 1:
        raise InputError(f"--resize {resize[0]}x{resize[1]}: both sides must be at least 1.")
    if range is not None and not -math.inf < range[0] < range[1] < math.inf:
        raise InputError(f"--range {range[0]:g},{range[1]:g}: expected a low, then a higher value.")
    request = Request(
        resize and (resize[0], resize[1]), group_column, memory or psutil.virtual_memory().total
    )
    if resize is not None:
        request.require(4 * resize[0] * resize[1], f"--resize {resize[0]}x{resize[1]}, one image")
    if isinstance(source, str) and source in named.NAMES:
        name, reading = source, named.read(source, request)
    elif isinstance(source, str | os.PathLike):
        path = _existing(source)
        name, reading = _short_name(path), read_path(path, request)
    else:
        name, reading = "arrays", arrays.read(source, request)
    return assemble(name, reading, range and (float(range[0]), float(range[1])), request)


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

"""Option values as people write them, and back to plain text."""

import os
import re
from collections.abc import Mapping
from typing import Any

from pydantic import ByteSize

FROM_PYTHON = " from Python>"
"""Ends the stand-in for an object that has no text, such as `<arrays from Python>`."""


def several(value: Any) -> list[Any]:
    """One value or a list of them. A tuple is one value, such as `(x, y)` or a kernel's sides."""
    return value if isinstance(value, list) else [value]


def each_data(value: Any) -> list[Any]:
    """Return the data sets in a value. A list of (image, label) items is one data set."""
    from sweep.data import is_item

    return [value] if isinstance(value, list) and value and is_item(value[0]) else several(value)


def axis(value: Any) -> list[Any]:
    """Like `several`, and also split text at commas outside brackets."""
    return [
        piece.strip() if isinstance(piece, str) else piece
        for item in several(value)
        for piece in (re.split(r",(?![^\[(]*[\])])", item) if isinstance(item, str) else [item])
    ]


def listed(value: Any) -> list[Any]:
    return axis(list(value) if isinstance(value, tuple) else value)


def joined(value: Any) -> str:
    return ",".join(map(str, listed(value)))


def sides(value: Any) -> list[Any]:
    found = re.split("[xX,]", value) if isinstance(value, str) else listed(value)
    return found * 2 if len(found) == 1 else found


def fraction(value: Any) -> Any:
    return value.split("/") if isinstance(value, str) else value


def lower(value: Any) -> Any:
    return value.strip().lower().replace("-", "_") if isinstance(value, str) else value


def each_filter(value: Any) -> list[Any]:
    return list(value) if isinstance(value, tuple) else several(value)


def path_text(value: Any) -> Any:
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def plain(name: str, value: Any) -> Any:
    if name == "data":
        return [
            os.fspath(v) if isinstance(v, str | os.PathLike) else f"<arrays{FROM_PYTHON}"
            for v in value
        ]
    if isinstance(value, list):
        return [plain(name, item) for item in value]
    if isinstance(value, tuple):
        return {"shard": "/", "per_class": ",", "range": ","}.get(name, "x").join(map(str, value))
    if isinstance(value, str | int | float):
        return int(value) if isinstance(value, ByteSize) else value
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return getattr(value, "text", None) or f"<{getattr(value, '__name__', 'arrays')}{FROM_PYTHON}"


def flag_name(option: str) -> str:
    return "--" + option.replace("_", "-")


def arguments(values: Mapping[str, Any]) -> list[str]:
    """Plain option values as command-line arguments."""
    words = []
    for name, value in values.items():
        for item in several(value):
            if item is not False:
                words += [flag_name(name)] if item is True else [flag_name(name), str(item)]
    return words

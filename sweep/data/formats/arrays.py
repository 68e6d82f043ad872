"""Named arrays, as Keras and MedMNIST key them, and tuples of arrays from Python."""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from filters.errors import InputError
from sweep.data.reading import ROLE_WORDS, ROLES, Array, Part, Reading, Request

_CONTENTS = {
    **dict.fromkeys(["x", "images", "image", "data"], "images"),
    **dict.fromkeys(["y", "labels", "label", "target", "targets"], "labels"),
}


def read(source: object, request: Request) -> Reading:
    """Read `(x, y)`, one such pair for each of train, (val,) test, or a mapping."""
    named = source if isinstance(source, Mapping) else _keyed(source)

    def fetch(key: str) -> Array:
        try:
            return np.asarray(named[key])
        except ValueError as error:
            raise InputError(
                f"The rows of {key} have mixed sizes. Expected one array, with images of one "
                "size and one label for each."
            ) from error

    return read_keys(named, fetch, "the data", request)


def read_keys(
    keys: Iterable[str], fetch: Callable[[str], Array], origin: str, request: Request
) -> Reading:
    """Pair up keys such as `x_train` or `val_labels` and fetch those arrays alone."""
    keys = list(keys)
    contents = dict(_CONTENTS)
    if request.group_column:
        contents["_".join(_words(request.group_column))] = "groups"
    found: dict[str | None, dict[str, str]] = {}
    for key in keys:
        words = _words(str(key))
        role = next((ROLE_WORDS[word] for word in words if word in ROLE_WORDS), None)
        content = contents.get("_".join(word for word in words if word not in ROLE_WORDS))
        if content and (other := found.setdefault(role, {}).setdefault(content, key)) != key:
            raise InputError(f"Both {other} and {key} in {origin} look like {content}. Keep one.")
    if len(found) > 1 and "train" in found:
        found.pop(None, None)
    if not found or any({"images", "labels"} - set(named) for named in found.values()):
        raise InputError(
            f"The arrays in {origin} are {', '.join(map(str, keys)) or 'none'}. Expected images "
            "and labels in pairs: x and y; x_train, y_train, x_test, y_test; or train_images, "
            "train_labels, val_images, val_labels, test_images, test_labels."
        )
    parts = [
        Part(
            f"{origin} ({named['images']}, {named['labels']})",
            role or "train",
            fetch(named["images"]),
            fetch(named["labels"]),
            fetch(named["groups"]) if "groups" in named else None,
        )
        for role, named in found.items()
    ]
    used = {key for named in found.values() for key in named.values()}
    unused = [str(key) for key in keys if key not in used]
    return Reading(parts, [f"Arrays not used: {', '.join(unused)}."] if unused else [])


def _words(key: str) -> list[str]:
    return re.split(r"[-_ ]", key.lower())


def _keyed(source: Any) -> dict[str, Any]:
    if not isinstance(source, tuple | list) or len(source) not in (2, 3):
        pass
    elif all(map(_is_pair, source)):
        roles = ROLES if len(source) == 3 else ("train", "test")
        return {
            f"{axis}_{role}": array
            for role, pair in zip(roles, source, strict=True)
            for axis, array in zip("xy", pair, strict=True)
        }
    elif len(source) == 2:
        return {"x": source[0], "y": source[1]}
    raise InputError(
        f"Cannot use this {type(source).__name__} as data. Expected a name, a path, (x, y), "
        "((x_train, y_train), (x_test, y_test)) or a dict of arrays."
    )


def _is_pair(value: object) -> bool:
    return isinstance(value, tuple | list) and len(value) == 2 and not np.isscalar(value[1])

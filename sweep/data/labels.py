"""Labels and groups of any type, turned into names and indexes."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

import numpy as np

from filters.errors import InputError
from sweep.data.reading import Array
from sweep.spec.arrays import Indexes


def flatten_labels(labels: Array, origin: str) -> Array:
    """Return labels as (N,), from that, (N, 1, ...) or one-hot (N, classes)."""
    if labels.ndim and labels.size == len(labels):
        return labels.ravel()
    if labels.ndim != 2 or labels.dtype.kind not in "biuf":
        raise InputError(
            f"{origin} has labels of shape {labels.shape}. Expected one class an image: "
            "(N,), (N, 1) or one-hot (N, classes)."
        )
    one_hot = are_one_hot(labels)
    if not one_hot.all():
        row = int(one_hot.argmin())
        raise InputError(
            f"{origin} has multi-label targets: row {row} is {labels[row][:20].tolist()}, "
            "which is not one-hot. Give each image exactly one class."
        )
    return np.asarray(labels.argmax(axis=1))


def are_one_hot(rows: Array) -> Array:
    """Return for each of (N, classes) rows whether it is one 1 among zeros, or among -1s."""
    others = np.maximum((rows == 0).sum(axis=1), (rows == -1).sum(axis=1))
    return np.asarray(((rows == 1).sum(axis=1) == 1) & (others == rows.shape[1] - 1))


def with_class_names(values: Sequence[object], class_names: Sequence[str]) -> Array:
    """Return Hugging Face's class numbers as its class names, and its -1 for no label as None.

    Classes that share a name, as ImageNet's two cranes do, stay apart as `crane (134)`.
    """
    uses = Counter(map(clean_name, class_names))
    names: dict[object, str | None] = {
        number: name if uses[clean_name(name)] == 1 else f"{name} ({number})"
        for number, name in enumerate(class_names)
    }
    names[-1] = None
    return object_array([names.get(value, value) for value in values])


def object_array(values: Sequence[object]) -> Array:
    """Return values as an (N,) array, even if they are themselves lists."""
    return np.fromiter(values, object, len(values))


def encode(columns: Sequence[tuple[str, Array]], what: str) -> tuple[Indexes, tuple[str, ...]]:
    """Return the values of several (origin, (N,) values) as indexes, and the sorted names.

    The integer 3, the float 3.0 and the text "3" are one name, so formats agree.
    """
    coded = []
    for origin, values in columns:
        if values.dtype.kind == "O":
            values = np.array([name_of(value, origin, what) for value in values], dtype=str)
        distinct, inverse = np.unique(values, return_inverse=True)
        coded.append(([name_of(value, origin, what) for value in distinct.tolist()], inverse))
    names = sorted({name for local, _ in coded for name in local}, key=_numbers_first)
    index = {name: position for position, name in enumerate(names)}
    codes = [np.array([index[name] for name in local], np.int32)[at] for local, at in coded]
    return np.concatenate(codes), tuple(names)


def clean_name(name: str) -> str:
    """Return a name without outer spaces, and with one Unicode form for its letters."""
    return unicodedata.normalize("NFKC", name).strip()


def class_notes(labels: Array, names: tuple[str, ...]) -> list[str]:
    """Return up to three notes on classes that look like typing mistakes."""
    notes = []
    spellings: dict[str, str] = {}
    for name in names:
        # Single letters are exempt: a and A are distinct classes in handwriting data.
        plain = re.sub(r"[\W_]", "", name.casefold())
        if len(plain) > 1 and not plain.isdigit() and spellings.setdefault(plain, name) != name:
            notes.append(f"{spellings[plain]!r} and {name!r} are read as two classes.")
    notes += [
        f"Class {names[index]!r} has one image."
        for index in np.flatnonzero(np.bincount(labels) == 1)[:3]
    ]
    return notes[:3]


def name_of(value: object, origin: str, what: str) -> str:
    """Return a value as a name. `what` is "label" or "group", for errors."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, bytes):
        value = value.decode(errors="backslashreplace")
    if isinstance(value, str) and value.strip():
        return clean_name(value)
    if isinstance(value, int):
        return str(value)
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, list | tuple | np.ndarray):
        raise InputError(
            f"{origin} has multi-label targets, such as {value}. "
            f"Give each image exactly one {what}."
        )
    if value is None or isinstance(value, str) or (isinstance(value, float) and math.isnan(value)):
        raise InputError(f"{origin} has an image with no {what}. Fill it in or remove the image.")
    raise InputError(f"{origin} has the {what} {value!r}. Expected whole numbers or text.")


def _numbers_first(name: str) -> tuple[float, str]:
    return (int(name) if re.fullmatch(r"-?\d{1,30}", name) else math.inf, name)

"""Ids: hashes of the values that decide a result.

Stored results are found again by their ids, so an id must never change. The fields that format 1
had keep their places in it. A field that came later enters only when it differs from its default.
"""

import hashlib
from collections.abc import Mapping
from typing import Any

from filters import View

_FIRST_FIELDS = (
    *("validation", "train_size", "test_size", "classes", "per_class"),
    *("model", "epochs", "batch_size", "learning_rate", "center", "train_angles"),
)


def digest(*values: object) -> str:
    """Return 16 hex digits that stand for strings, numbers, or tuples of them."""
    return hashlib.sha256(repr(values).encode()).hexdigest()[:16]


def id_fields(values: Mapping[str, Any], defaults: Mapping[str, Any]) -> tuple[object, ...]:
    """Return what a protocol's or a recipe's `values` add to an id."""
    first = (values[name] for name in _FIRST_FIELDS if name in values)
    later = sorted(values.keys() - _FIRST_FIELDS)
    return (*first, *((name, values[name]) for name in later if values[name] != defaults[name]))


def view_fields(view: View) -> tuple[object, ...]:
    """Return what a view adds to an id."""
    return tuple(view.settings(for_id=True).items())

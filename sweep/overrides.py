"""Change something global for the length of a block, and then put it back."""

import contextlib
import os
from collections.abc import Iterator, Mapping


@contextlib.contextmanager
def attribute(owner: object, name: str, value: object) -> Iterator[None]:
    """Raises `AttributeError` if `owner` has no such attribute."""
    before = getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, before)


@contextlib.contextmanager
def environment(values: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ[name] for name in values if name in os.environ}
    os.environ.update(values)
    try:
        yield
    finally:
        for name in values:
            os.environ.pop(name, None)
        os.environ.update(before)

"""Content ids."""

import hashlib


def digest(*parts: object) -> str:
    """16 hex digits that stand for `parts`, which are strings, numbers, or tuples of them."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]

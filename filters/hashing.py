"""The hash behind channel keys, class ids and the seeds of shots."""

import hashlib


class Verbatim(str):
    """Text that enters a hash as it is, without the quotes that `repr` would add."""

    __repr__ = str.__str__


def short_hash(*values: object) -> str:
    """Return 16 hex digits for values with a stable `repr`. Results store them: never change it."""
    return hashlib.blake2b(repr(values).encode(), digest_size=8).hexdigest()

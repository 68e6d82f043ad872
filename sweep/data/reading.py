"""What every format is asked and what it answers."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from filters.errors import InputError

Array = NDArray[Any]

ROLES = ("train", "val", "test")
ROLE_WORDS = {
    "train": "train",
    "training": "train",
    "val": "val",
    "valid": "val",
    "validation": "val",
    "dev": "val",
    "test": "test",
    "testing": "test",
    "t10k": "test",
}


@dataclass(frozen=True)
class Request:
    """The options that a format has to know while it reads."""

    resize: tuple[int, int] | None
    group_column: str | None
    memory: int

    def require(self, size: int, claim: str) -> None:
        """Refuse `size` bytes of data unless they fit twice, as read and as assembled."""
        if 2 * size > self.memory:
            raise InputError(
                f"{claim}: {_in_units(size)}, and loading takes twice that, but the memory limit "
                f"is {_in_units(self.memory)}. If that size is wrong, the data is damaged; if it "
                "is right, raise --memory or use fewer or smaller images."
            )


@dataclass(frozen=True)
class Part:
    """A run of images as stored. Data that comes without splits has the role "train"."""

    origin: str
    role: str
    images: Array
    labels: Array
    groups: Array | None = None


@dataclass(frozen=True)
class Reading:
    """All that a format read, with remarks for the user on what it skipped or assumed."""

    parts: list[Part]
    notes: list[str] = field(default_factory=list)


def role_of(name: str) -> str | None:
    """The split that a name such as `mnist_train.csv` or `t10k-images` stands for, if any."""
    words = re.findall(r"t10k|[a-z]+", name.lower())
    return next((ROLE_WORDS[word] for word in reversed(words) if word in ROLE_WORDS), None)


def visible(folder: Path) -> list[Path]:
    """The entries of a folder in name order, less hidden ones and archivers' leftovers."""
    entries = (path for path in folder.iterdir() if not path.name.startswith("."))
    return sorted((path for path in entries if path.name != "__MACOSX"), key=lambda path: path.name)


@contextmanager
def blaming(origin: object, expected: str, *errors: type[Exception]) -> Iterator[None]:
    """Turn a library's complaint about a file into an `InputError` that names the file."""
    errors += (OSError, EOFError, ValueError)
    try:
        yield
    except InputError:
        raise
    except errors as error:
        raise InputError(
            f"Cannot read {origin} as {expected}: {str(error).rstrip('.')[:300]}. "
            "If it is truncated or damaged, replace it."
        ) from error


def _in_units(size: int) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:.3g} MB"

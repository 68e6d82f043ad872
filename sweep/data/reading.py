"""What every format is asked and what it answers."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from filters.errors import InputError

Array = NDArray[Any]
Indexes = NDArray[np.int32]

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
FOLDERS = "folders"
"""The value of `--labels` which says that the pictures' folders are their classes."""


class NoImagesError(InputError):
    """Files hold no data set, so other files beside them may be tried."""


class AlphaIsBandError(InputError):
    """A picture's transparency is really a measurement, so all pictures must be read again."""


@dataclass(frozen=True)
class Request:
    """The options that a format has to know while it reads.

    `alpha_is_band` is set once a TIFF file's transparency has turned out to be a measurement.
    """

    resize: tuple[int, int] | None
    group_column: str | None
    memory: int
    labels: str | None = None
    label_column: str | None = None
    alpha_is_band: bool = False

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
    """A run of images as stored. Data that comes without splits has the role "train".

    `decoded` images come from picture files, and so are known to be (N, H, W, bands).
    """

    origin: str
    role: str
    images: Array
    labels: Array
    groups: Array | None = None
    decoded: bool = False


@dataclass(frozen=True)
class Reading:
    """All that a format read, with remarks for the user on what it skipped or assumed.

    `has_columns` says that the format chooses its labels by name, and so obeys `--label-column`.
    """

    parts: list[Part]
    notes: list[str] = field(default_factory=list)
    has_columns: bool = False


def words(name: str) -> list[str]:
    """Return the lower-case words and numbers of a name such as `trainLabels_2.csv`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return re.findall(r"t10k|[^\W\d_]+|\d+", spaced.lower())


def role_of(name: str) -> str | None:
    """Return the split that a name such as `mnist_train.csv` or `t10k-images` stands for."""
    return next((ROLE_WORDS[word] for word in reversed(words(name)) if word in ROLE_WORDS), None)


def is_visible(name: str) -> bool:
    """Return False for the names of hidden files and of archivers' leftovers."""
    return not name.startswith(".") and name != "__MACOSX"


def visible(folder: Path) -> list[Path]:
    """Return the visible entries of a folder, in name order."""
    return sorted((p for p in folder.iterdir() if is_visible(p.name)), key=lambda path: path.name)


def listed(names: Sequence[str], most: int = 6) -> str:
    """Return names joined by commas, less the middle ones if there are more than `most`."""
    shown = names if len(names) <= most else [*names[: most - 3], "...", *names[-2:]]
    return ", ".join(name[:80] for name in shown)


def counted(what: str, names: Sequence[object]) -> list[str]:
    """Return a note that gives the first of `names` and counts the rest, or no note for none."""
    more = f" and {len(names) - 1:,} more" if len(names) > 1 else ""
    return [f"{what}: {names[0]}{more}."] if names else []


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

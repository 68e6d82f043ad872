"""What the readers of all formats share: options, result, notes and error handling."""

import gzip
import os
import re
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from filters.arrays import Array as Array
from filters.errors import InputError, join_names

ROLES = ("train", "val", "test")
ROLE_WORDS = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["val", "valid", "validation", "dev"], "val"),
    **dict.fromkeys(["test", "testing", "t10k"], "test"),
}
_MOST_PIXELS = 89_478_485  # Pillow's own limit.
_CHILD_SECONDS = 3600


class NoImagesError(InputError):
    """Some files hold no data set, so other files beside them may be tried."""


class AlphaIsBandError(InputError):
    """A picture's transparency is really a measurement, so all pictures must be read again."""


@dataclass(frozen=True)
class LoadOptions:
    """The keywords of `load`, once checked.

    `alpha_is_band` is set once a TIFF file's transparency has turned out to be a measurement.
    """

    resize: tuple[int, int] | None
    range: tuple[float, float] | None
    labels: str | None
    label_column: str | None
    group_column: str | None
    keep_duplicates: bool
    memory: int
    alpha_is_band: bool = False

    @property
    def columns(self) -> list[str]:
        """The names of the label and group columns, as far as they are given."""
        return [name for name in (self.label_column, self.group_column) if name]

    def check_memory(self, size: int, claim: str) -> None:
        """Refuse `size` bytes unless they fit twice, as read and as assembled."""
        if 2 * size > self.memory:
            raise InputError(
                f"{claim}: {_in_units(size)}, and loading takes twice that, but the memory limit "
                f"is {_in_units(self.memory)}. If that size is wrong, the data is damaged; if it "
                "is right, raise --memory or use fewer or smaller images."
            )

    def check_picture(self, origin: str, shape: tuple[int, int], size: int, frames: bool) -> None:
        """Refuse a picture whose header gives several `frames`, or too many pixels or bytes."""
        if shape[0] * shape[1] > _MOST_PIXELS:
            raise InputError(
                f"{origin} claims {shape[0] * shape[1]} pixels, and the limit is {_MOST_PIXELS}. "
                "Cut it into tiles."
            )
        self.check_memory(size, f"{origin} claims {shape[0]}x{shape[1]} pixels")
        if frames:
            raise InputError(f"{origin} has several frames. Save each as a file of its own.")


@dataclass(frozen=True)
class Piece:
    """Some labelled images of one role, as stored. Data without splits has the role "train".

    `origin` names them in messages. `decoded` images come from picture files, and so are known
    to be (N, H, W, bands).
    """

    origin: str
    role: str
    images: Array
    labels: Array
    groups: Array | None = None
    decoded: bool = False


@dataclass
class Contents:
    """All that a reader found, with notes for the user on what it skipped or assumed.

    `has_columns` says that labels are chosen by name, so `--label-column` applies. `files` are
    the data files that were used.
    """

    pieces: list[Piece]
    notes: list[str] = field(default_factory=list)
    has_columns: bool = False
    files: Sequence[Path] = ()


def words(name: str) -> list[str]:
    """Return the lower-case words and numbers of a name such as `trainLabels_2.csv`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return re.findall(r"t10k|[^\W\d_]+|\d+", spaced.lower())


def roles_in(name: str) -> list[str]:
    """Return the roles that the words of a name stand for, in their order."""
    return [ROLE_WORDS[word] for word in words(name) if word in ROLE_WORDS]


def role_of(name: str) -> str | None:
    """Return the last role in a name such as `mnist_train.csv` or `t10k-images`, or None."""
    return next(reversed(roles_in(name)), None)


def count_note(what: str, names: Sequence[object]) -> list[str]:
    """Return a note that gives the first of `names` and counts the rest, or no note for none."""
    more = f" and {len(names) - 1:,} more" if len(names) > 1 else ""
    return [f"{what}: {names[0]}{more}."] if names else []


def unused_note(what: str, names: Sequence[str]) -> list[str]:
    """Return a note that lists the files, arrays or columns not used, or no note for none."""
    return [f"{what} not used: {join_names(names, 12)}."] if names else []


@contextmanager
def read_errors(origin: object, expected: str) -> Iterator[None]:
    """Turn a parser's exception into an `InputError` that names the file."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # On a damaged file, parsers raise almost any kind.
        cause = re.sub(r" <_io\.[^>]*>", "", str(error)).rstrip(".")[:300]
        raise InputError(
            f"Cannot read {origin} as {expected}: {cause}. If it is damaged, replace it."
        ) from error


@contextmanager
def open_file(path: Path, expected: str, encoding: str | None = None) -> Iterator[Any]:
    """Open a plain or gzipped file under `read_errors`: as text if `encoding` is given."""
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    mode = "rt" if encoding else "rb"
    with read_errors(path, expected), opener(path, mode, encoding=encoding) as file:
        yield file


def run_python(script: str, *arguments: str | Path, **environment: str) -> None:
    """Run a script in a child process. If it fails, raise `OSError` with its last message."""
    child = subprocess.run(
        [sys.executable, "-P", "-c", script, *arguments],
        env=os.environ | environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        errors="replace",
        timeout=_CHILD_SECONDS,
    )
    if child.returncode:
        raise OSError(child.stderr.strip().rpartition("\n")[2] or "the reader crashed")


def _in_units(size: int) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:.3g} MB"

"""The formats of files and folders. To add one, write its reader and list it in `FORMATS`."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

from filters.errors import InputError
from sweep.data.reading import Reading, Request, visible


@dataclass(frozen=True)
class Format:
    """Files whose lower-case name matches `pattern` go to `read(files, request)` in `module`."""

    title: str
    pattern: str
    module: str

    def select(self, paths: list[Path]) -> list[Path]:
        """The files of this format."""
        return [p for p in paths if re.search(self.pattern, p.name.lower()) and p.is_file()]

    def read(self, files: list[Path], request: Request) -> Reading:
        """Read the files, importing the format's library only now."""
        reader: Callable[[list[Path], Request], Reading]
        reader = import_module(f"{__name__}.{self.module}").read
        return reader(files, request)


FORMATS = (
    Format("IDX", r"(images|labels)[-.]idx\d-ubyte(\.gz)?$", "idx"),
    Format(".npz", r"\.npz$", "npz"),
    Format("Parquet", r"\.(parquet|pq)$", "parquet"),
    Format("CSV", r"\.[ct]sv(\.gz)?$", "delimited"),
)


def read_path(path: Path, request: Request) -> Reading:
    """Read a file or folder in whichever format it has."""
    try:
        return _read_folder(path, request) if path.is_dir() else _read_files([path], path, request)
    except OSError as error:
        raise InputError(f"Cannot read {error.filename or path}: {error.strerror}.") from error


def _read_folder(folder: Path, request: Request) -> Reading:
    return _read_files(visible(folder), folder, request)


def _read_files(paths: list[Path], source: Path, request: Request) -> Reading:
    for candidate in FORMATS:
        if files := candidate.select(paths):
            return candidate.read(files, request)
    raise InputError(
        f"Found no data in {source}. Expected {', '.join(known.title for known in FORMATS)} "
        "files, or a folder with one folder of images for each class."
    )

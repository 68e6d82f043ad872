"""The formats of files and folders. To add one, write its reader and list it in `FORMATS`."""

import re
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

from filters.errors import InputError
from sweep.data.formats import folders
from sweep.data.reading import Reading, Request, role_of, visible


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
        reading: Reading = import_module(f"{__name__}.{self.module}").read(files, request)
        return reading


FORMATS = (
    Format("IDX", r"(images|labels)[-.]idx\d-ubyte(\.gz)?$", "idx"),
    Format(".npz", r"\.npz$", "npz"),
    Format("Parquet", r"\.(parquet|pq)$", "parquet"),
    Format("CSV", r"\.[ct]sv(\.gz)?$", "delimited"),
)


def read_path(path: Path, request: Request) -> Reading:
    """Read a file or folder in whichever format it has."""
    try:
        reading = _read_folder(path, request) if path.is_dir() else _read_files([path], request)
    except OSError as error:
        raise InputError(f"Cannot read {error.filename or path}: {error.strerror}.") from error
    if reading is None:
        raise InputError(
            f"Found no data in {path}. Expected {', '.join(known.title for known in FORMATS)} "
            "files, or a folder with one folder of images for each class. Unpack archives first."
        )
    return reading


def _read_folder(folder: Path, request: Request) -> Reading | None:
    entries = visible(folder)
    inner = [path for path in entries if path.is_dir()]
    pictured = folders.with_pictures(inner)
    # A table beside class folders describes them; a folder of pictures beside files is a preview.
    if len(pictured) < 2 and (reading := _read_files(entries, request)):
        return reading
    if pictured:
        return folders.read(folder, request)
    if len(inner) == 1:
        return _read_folder(inner[0], request)
    by_split = [path for side in inner if role_of(side.name) for path in visible(side)]
    return _read_files(by_split, request)


def _read_files(paths: list[Path], request: Request) -> Reading | None:
    for candidate in FORMATS:
        if files := candidate.select(paths):
            return candidate.read(files, request)
    return None

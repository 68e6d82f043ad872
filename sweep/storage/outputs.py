"""The files that commands write for the user. A command replaces only its own earlier output."""

import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from filters.errors import InputError
from sweep.storage import files
from sweep.storage.folder import STORED_FOLDERS

MARK = "Written by qpf-sweep"
"""Goes into a field for comments, in outputs that could not otherwise be told from other files."""


@dataclass(frozen=True)
class Output:
    """One kind of file."""

    name: str
    recognises: Callable[[Path], bool]

    def check(self, path: Path) -> None:
        """Refuse a path at which writing would lose something."""
        try:
            folder = path.resolve().parent
            if folder.name in STORED_FOLDERS and (folder.parent / "format.json").exists():
                raise InputError(f"{path} is among a sweep's stored results. Choose another place.")
            if not path.exists():
                return
            if path.is_file() and (not path.stat().st_size or self.recognises(path)):
                return
        except OSError as error:
            raise InputError(f"Cannot write {path}: {error.strerror}.") from error
        raise InputError(
            f"{path} exists, and is not {self.name} that qpf wrote, so it is left as it is. Choose "
            "another name, or delete it first."
        )

    def write(self, path: Path, write: Callable[[BinaryIO], object]) -> None:
        self.check(path)
        files.remove_abandoned(path.parent)
        files.write_whole(path, write)


def _starts_with(text: str) -> Callable[[Path], bool]:
    def recognises(path: Path) -> bool:
        with path.open("rb") as file:
            return text.encode() in file.read(1000)

    return recognises


def _archive_that(test: Callable[[zipfile.ZipFile], bool]) -> Callable[[Path], bool]:
    def recognises(path: Path) -> bool:
        try:
            with zipfile.ZipFile(path) as archive:
                return test(archive)
        except zipfile.BadZipFile:
            return False

    return recognises


def _is_figure(path: Path) -> bool:
    # A PDF has its metadata at the end.
    return MARK.encode() in path.read_bytes()


FILTERED_IMAGES = Output(
    "a set of filtered images", _archive_that(lambda archive: archive.comment == MARK.encode())
)
MODEL = Output(
    "an exported model",
    _archive_that(lambda archive: {"config.json", "class_names.json"} <= {*archive.namelist()}),
)
REPORT = Output("a report", _starts_with("<title>Quantum pre-processing filters: "))
FIGURE = Output("a figure", _is_figure)

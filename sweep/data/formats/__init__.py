"""The formats of files and folders. To add one, write its reader and list it in `FORMATS`."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from filters.errors import InputError
from sweep.data.formats import listing
from sweep.data.reading import (
    AlphaIsBandError,
    NoImagesError,
    Reading,
    Request,
    counted,
    role_of,
    visible,
)

if TYPE_CHECKING:
    from sweep.data.formats.folders import PictureFolder


@dataclass(frozen=True)
class Format:
    """Files whose lower-case name matches `pattern` go to `read(files, request)` in `module`."""

    pattern: str
    module: str

    def select(self, paths: list[Path]) -> list[Path]:
        """Return the files of this format."""
        return [p for p in paths if re.search(self.pattern, p.name.lower()) and p.is_file()]

    def read(self, files: list[Path], request: Request) -> Reading:
        """Return what the files hold, importing the format's library only now."""
        reading: Reading = import_module(f"{__name__}.{self.module}").read(files, request)
        return reading


# In a folder with files of several formats, the first that holds a data set is read.
FORMATS = (
    Format(r"(images|labels)[-.]idx\d-ubyte(\.gz)?$", "idx"),
    Format(r"\.npz$", "array_files"),
    Format(r"\.(parquet|pq)$", "tables"),
    Format(r"\.[ct]sv(\.gz)?$", "tables"),
    Format(r"\.(npy|mat|h5|hdf5)$", "array_files"),
    Format(
        r"^(data_batch_\d|test_batch|train|cifar-10+-python\.tar\.gz)$|\.(p|pkl|pickle|pt)$",
        "pickled",
    ),
)

Attempt = Callable[[], Reading]


def read_path(path: Path, request: Request) -> Reading:
    """Return the data in a file or folder, whichever format it has."""
    refusals = []
    try:
        for attempt in _in_folder(path, request) if path.is_dir() else _in_files([path], request):
            try:
                return attempt()
            except NoImagesError as error:
                refusals.append(str(error))
    except AlphaIsBandError as error:
        reading = read_path(path, replace(request, alpha_is_band=True))
        reading.notes.append(f"{error} It is read as a band, in every file.")
        return reading
    except OSError as error:
        raise InputError(f"Cannot read {error.filename or path}: {error.strerror}.") from error
    raise InputError(
        "\n".join(dict.fromkeys(refusals))
        or f"Found no data in {path}. Expected IDX, .npz, .npy, .mat, HDF5, Parquet or CSV files, "
        "or a folder of pictures. Unpack archives first."
    )


def _in_folder(folder: Path, request: Request) -> Iterator[Attempt]:
    """Yield the ways in which a folder could be read, the likeliest first."""

    @cache
    def pictures() -> "PictureFolder":
        from sweep.data.formats.folders import PictureFolder

        return PictureFolder(folder, request)

    entries = visible(folder)
    inner = [path for path in entries if path.is_dir()]
    pictured = sum(any(map(listing.is_picture, listing.files(path))) for path in inner)
    has_pictures = pictured or any(listing.is_picture(path.name) for path in entries)
    # One folder of pictures beside data files is a preview, unless those files list its pictures.
    if request.labels is None and pictured < 2:
        lists_pictures = (lambda path: path in pictures().tables) if has_pictures else None
        yield from _in_files(entries, request, lists_pictures)
    if request.labels is None and not pictured and len(inner) == 1:
        yield from _in_folder(inner[0], request)
    elif request.labels is None and not pictured:
        sides = [path for path in inner if role_of(path.name)]
        yield from _in_files([path for side in sides for path in visible(side)], request)
    if request.labels is not None or has_pictures:
        yield lambda: pictures().read()


def _in_files(
    paths: list[Path], request: Request, lists_pictures: Callable[[Path], bool] | None = None
) -> Iterator[Attempt]:
    """Yield a way to read each format that some of the files have."""

    def read(known: Format, files: list[Path]) -> Reading:
        reading = known.read(files, request)
        others = [p.name for f in FORMATS if f.module != known.module for p in f.select(paths)]
        reading.notes.extend(counted("Files of another format, not used", others))
        return reading

    for known in FORMATS:
        files = known.select(paths)
        if known.module == "tables" and lists_pictures and any(map(lists_pictures, files)):
            files = [path for path in files if role_of(path.name) and not lists_pictures(path)]
        if files:
            yield partial(read, known, files)

"""The formats of files and folders. To add one, write its reader and list it in `FORMATS`."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial
from importlib import import_module
from pathlib import Path

from filters.errors import InputError
from sweep.data import reading
from sweep.data.formats import listing
from sweep.data.reading import AlphaIsBandError, Contents, LoadOptions, NoImagesError

# Files whose names match a pattern go to `read(files, options)` in its module, which is imported
# only then. In a folder with files of several formats, the first that holds a data set is read.
FORMATS = {
    r"(images|labels)[-.]idx\d-ubyte(\.gz)?$": "idx",
    r"\.npz$": "array_files",
    r"\.(parquet|pq)$": "table_files",
    r"\.[ct]sv(\.gz)?$": "table_files",
    r"\.(npy|mat|h5|hdf5)$": "array_files",
}
_PICKLED = r"^(data_batch_\d|test_batch|train|cifar-10+-python\.tar\.gz)$|\.(p|pkl|pickle|pt)$"

Attempt = Callable[[], Contents]


def read_path(path: Path, options: LoadOptions) -> Contents:
    """Return the data in a file or folder, whichever format it has."""
    refusals = []
    try:
        for attempt in _in_folder(path, options) if path.is_dir() else _in_files([path], options):
            try:
                return attempt()
            except NoImagesError as error:
                refusals.append(str(error))
    except AlphaIsBandError as error:
        contents = read_path(path, replace(options, alpha_is_band=True))
        contents.notes.append(f"{error} It is read as a band, in every file.")
        return contents
    except OSError as error:
        raise InputError(f"Cannot read {error.filename or path}: {error.strerror}.") from error
    raise InputError(
        "\n".join(dict.fromkeys(refusals))
        or f"Found no data in {path}. Expected IDX, .npz, .npy, .mat, HDF5, Parquet or CSV files, "
        "or a folder of pictures. Unpack archives first."
    )


def _in_folder(folder: Path, options: LoadOptions) -> Iterator[Attempt]:
    """Yield the ways in which a folder could be read, the likeliest first."""
    pictures = cache(lambda: import_module(f"{__name__}.folders").PictureFolder(folder, options))
    if options.labels is not None:
        yield pictures().read
        return
    entries = listing.visible(folder)
    inner = [path for path in entries if path.is_dir()]
    picture_folders = sum(any(map(listing.is_picture, listing.files(path))) for path in inner)
    has_pictures = picture_folders or any(listing.is_picture(path.name) for path in entries)
    # One folder of pictures beside data files is a preview, unless those files list its pictures.
    if picture_folders < 2:
        yield from _in_files(entries, options, lambda p: has_pictures and p in pictures().tables)
    if not picture_folders and len(inner) == 1:
        yield from _in_folder(inner[0], options)
    elif not picture_folders:
        opened = (listing.visible(path) if reading.role_of(path.name) else [path] for path in inner)
        yield from _in_files([path for paths in opened for path in paths], options)
    if has_pictures:
        yield pictures().read


def _in_files(
    paths: list[Path], options: LoadOptions, lists_pictures: Callable[[Path], object] | None = None
) -> Iterator[Attempt]:
    """Yield a way to read each format that some of the paths have."""

    def matching(pattern: str) -> list[Path]:
        return [path for path in paths if re.search(pattern, path.name.lower()) and path.is_file()]

    def read(module: str, files: list[Path]) -> Contents:
        contents: Contents = import_module(f"{__name__}.{module}").read(files, options)
        unused = set(matching("|".join([*FORMATS, _PICKLED]))).difference(contents.files)
        contents.notes += reading.unused_note("Files", sorted(path.name for path in unused))
        folders = [path.name for path in paths if path.is_dir()]
        contents.notes += reading.unused_note("Folders", folders)
        return contents

    for pattern, module in FORMATS.items():
        files = matching(pattern)
        if module == "table_files" and lists_pictures and any(map(lists_pictures, files)):
            files = [one for one in files if reading.role_of(one.name) and not lists_pictures(one)]
        if files:
            yield partial(read, module, files)
    if pickled := matching(_PICKLED):
        yield partial(_refuse_pickled, pickled[0])


def _refuse_pickled(path: Path) -> Contents:
    advice = "If you trust it, load it in Python and save the images and labels as .npz."
    if "cifar-100" in f"{path.absolute().parent.name}/{path.name}":
        advice = "For CIFAR-100, use --data cifar100."
    elif "batch" in path.name or "cifar-10" in path.name:
        advice = "For CIFAR-10, use --data cifar10."
    raise NoImagesError(f"{path} is pickled, and unpickling a file can run code. {advice}")

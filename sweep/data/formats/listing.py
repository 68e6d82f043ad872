"""The pictures and other files below a folder."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

_MACOS = "__MACOSX"
_SUFFIXES = (
    *(".png", ".jpg", ".jpeg", ".jfif", ".bmp", ".gif", ".tif", ".tiff", ".webp"),
    *(".pbm", ".pgm", ".ppm", ".pnm"),
)
_MASK = r"(masks?|segmentations?|seg|superpixels|ground[-_ ]?truths?|gt|annotations?|labels?)"
_MASK_FOLDER = re.compile(rf"(?!(.*[-_ ])?(with|without|no)[-_ ])(.*[-_ ])?{_MASK}", re.I)
_MASK_END = re.compile(rf"[-_. ](?<![-_ ]with.)(?<!without.)(?<![-_ ]no.){_MASK}([-_]\d+)?$", re.I)


def visible(folder: Path) -> list[Path]:
    """Return the visible entries of a folder, in name order."""
    return [folder / name for name, _ in _entries(folder)]


def files(folder: Path, above: tuple[str, ...] = ()) -> Iterator[str]:
    """Yield every visible file below a folder in name order, as a relative path with slashes."""
    real = os.path.join(os.path.realpath(folder), "")  # noqa: PTH118 - adds the closing slash
    if any(passed.startswith(real) for passed in above):  # A link that leads back up.
        return
    for name, is_folder in _entries(folder):
        if is_folder:
            yield from (f"{name}/{inner}" for inner in files(folder / name, (*above, real)))
        else:
            yield name


def is_picture(name: str) -> bool:
    """Return whether a file's name ends as a picture's does."""
    return name.lower().endswith(_SUFFIXES)


def stem(path: str) -> str:
    """Return a picture's path without its extension, and any other text as it is."""
    return path.rpartition(".")[0] if is_picture(path) else path


def is_mask_folder(name: str) -> bool:
    """Return whether a folder's name is one given to segmentation masks, as `train_masks` is."""
    return _MASK_FOLDER.fullmatch(name) is not None


def without_mask_ending(name: str) -> str:
    """Return `a` for the name `a_mask.png` or `a.png`."""
    return _MASK_END.sub("", stem(name))


def _entries(folder: Path) -> list[tuple[str, bool]]:
    """Return each name and whether it is a folder, less hidden files and archivers' leftovers."""
    with os.scandir(folder) as found:
        return sorted((e.name, e.is_dir()) for e in found if e.name[0] != "." and e.name != _MACOS)

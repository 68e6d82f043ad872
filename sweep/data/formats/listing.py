"""The pictures and other files below a folder."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from sweep.data.reading import is_visible

_SUFFIXES = (
    *(".png", ".jpg", ".jpeg", ".jfif", ".bmp", ".gif", ".tif", ".tiff", ".webp"),
    *(".pbm", ".pgm", ".ppm", ".pnm"),
)
_MASK = r"(masks?|segmentations?|seg|superpixels|ground[-_ ]?truths?|gt|annotations?|labels?)"
_MASK_FOLDER = re.compile(rf"(?!(.*[-_ ])?(with|without|no)[-_ ])(.*[-_ ])?{_MASK}", re.I)
_MASK_ENDING = re.compile(rf"(?<![-_ ]with)(?<![-_ ]no)(?<!without)[-_. ]{_MASK}([-_]\d+)?$", re.I)


def files(folder: Path | str, above: tuple[str, ...] = ()) -> Iterator[str]:
    """Yield every visible file below a folder in name order, as a relative path with slashes."""
    real = os.path.join(os.path.realpath(folder), "")  # noqa: PTH118 - adds the closing slash
    if any(passed.startswith(real) for passed in above):  # A link that leads back up.
        return
    with os.scandir(folder) as entries:
        found = sorted((entry.name, entry.path, entry.is_dir()) for entry in entries)
    for name, path, is_folder in found:
        if is_visible(name) and is_folder:
            yield from (f"{name}/{inner}" for inner in files(path, (*above, real)))
        elif is_visible(name):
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
    return _MASK_ENDING.sub("", stem(name))

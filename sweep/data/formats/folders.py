"""One folder of pictures for each class, with or without train, val and test above them."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from filters.errors import InputError
from sweep.data.reading import ROLE_WORDS, Part, Reading, Request, role_of, visible

_SUFFIXES = {
    *(".png", ".jpg", ".jpeg", ".jfif", ".bmp", ".gif", ".tif", ".tiff", ".webp"),
    *(".pbm", ".pgm", ".ppm", ".pnm"),
}


def with_pictures(entries: list[Path]) -> list[Path]:
    """The folders among `entries` that have a picture somewhere below them."""
    return [path for path in entries if path.is_dir() and any(map(_is_picture, _files(path)))]


def read(folder: Path, request: Request) -> Reading:
    """Read every picture, labelled by the name of its class folder."""
    from sweep.data.formats.pictures import Pictures

    folder = _unwrapped(folder)
    skipped: list[Path] = []
    listed: list[tuple[str, Path, list[Path], list[str]]] = []
    for role, side in _sides(folder, skipped):
        paths, labels = [], []
        for class_folder in _subfolders(side, skipped):
            for path in _files(class_folder):
                if _is_picture(path):
                    paths.append(path)
                    labels.append(class_folder.name)
                else:
                    skipped.append(path)
        if labels and all(label.lower() in ROLE_WORDS for label in set(labels)):
            raise InputError(
                f"The folders in {side} ({', '.join(sorted(set(labels)))}) are splits with no "
                "classes. Put each image in a folder named after its class, as in train/cat/1.png."
            )
        listed.append((role, side, paths, labels))

    pictures = Pictures(sum(len(paths) for _, _, paths, _ in listed), request)
    for _, _, paths, _ in listed:
        for path in paths:
            # Given a name, Pillow maps a raw TIFF into memory and gets its rotation wrong.
            with path.open("rb") as file:
                pictures.add(str(path), file)
    parts, start = [], 0
    for role, side, paths, labels in listed:
        images = pictures.images[start : start + len(paths)]
        parts += [Part(str(side), role, images, np.array(labels))] if paths else []
        start += len(paths)
    if not skipped:
        return Reading(parts)
    note = f"Skipped, as not a picture in a class folder: {skipped[0].relative_to(folder)}"
    return Reading(parts, [note + (f" and {len(skipped) - 1:,} more." if skipped[1:] else ".")])


def _sides(folder: Path, skipped: list[Path]) -> list[tuple[str, Path]]:
    """The folders that hold class folders, each with its role."""
    inner = with_pictures(visible(folder))
    # A folder "train" that holds pictures rather than folders is a class, beside "bus" and "car".
    if not any(role_of(path.name) and with_pictures(visible(path)) for path in inner):
        return [("train", folder)]
    sides: dict[str, Path] = {}
    for path in _subfolders(folder, skipped):
        role = role_of(path.name)
        if role is None:
            skipped.append(path)
        elif sides.setdefault(role, path) != path:
            raise InputError(f"Both {sides[role]} and {path} look like the {role} split. Keep one.")
    return [(role, _unwrapped(path)) for role, path in sides.items()]


def _subfolders(folder: Path, skipped: list[Path]) -> list[Path]:
    entries = visible(folder)
    inner = with_pictures(entries)
    skipped += sorted(set(entries) - set(inner))
    return inner


def _unwrapped(folder: Path) -> Path:
    """Step through the lone folders that unpacking an archive leaves above the data."""
    while len(inner := with_pictures(visible(folder))) == 1 and with_pictures(visible(inner[0])):
        folder = inner[0]
    return folder


def _files(folder: Path) -> Iterator[Path]:
    for path in visible(folder):
        if not path.is_dir():
            yield path
        elif not path.is_symlink():  # A link could lead back up.
            yield from _files(path)


def _is_picture(path: Path) -> bool:
    return path.suffix.lower() in _SUFFIXES

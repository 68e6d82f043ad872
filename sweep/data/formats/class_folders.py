"""The classes and splits that pictures get from their folders, and doubts about them."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from sweep.data.formats.listing import is_mask_folder, stem, without_mask_ending
from sweep.data.reading import listed, role_of, words

# A folder with just this name is never a class. One called image or photos can be.
_PICTURES = re.compile(r"(jpeg)?images|imgs?", re.I)
_STORAGE_WORDS = {"part", "batch", "fold", "shard", "chunk", "archive", "folder", "images", "imgs"}


class Place(NamedTuple):
    """A picture's class folder, the folder that holds that one, and that folder's split."""

    label: str
    side: str
    role: str | None


def places(pictures: Sequence[str]) -> tuple[dict[str, Place], list[str]]:
    """Return the place of each picture that is in a class folder, and the masks left out."""
    top, folders = _unwrapped("", pictures)
    sides: list[tuple[str | None, str, dict[str, list[str]]]] = [(None, top, folders)]
    # A folder "train" that holds pictures rather than folders is a class, beside "bus" and "car".
    if any(role_of(name) and _by_folder(f"{top}{name}/", own) for name, own in folders.items()):
        sides = [
            (role, *_unwrapped(f"{top}{name}/", own))
            for name, own in folders.items()
            if (role := role_of(name))
        ]
    trained = {name for role, _, classes in sides if role == "train" for name in classes}
    found: dict[str, Place] = {}
    masks = []
    for role, side, classes in sides:
        # Unlabelled test pictures often come in one folder, such as Images or unknown.
        if trained and len(classes) == 1 and not trained & classes.keys():
            continue
        for name, own in classes.items():
            left_out = _masks(len(f"{side}{name}/"), own)
            masks += sorted(left_out)
            place = Place(name, side, role)
            found |= {picture: place for picture in own if picture not in left_out}
    return found, masks


def doubt(found: dict[str, Place]) -> str | None:
    """Return why the class folders do not look like classes, or None if they do."""
    names = sorted({place.label for place in found.values()})
    if len(names) < 2:
        return f"has only one class, {names[0]!r}" if names else "has no class folders"
    roles = {role_of(name) for name in names}
    plain_splits = [name for name in names if role_of(name) and len(_letters(name)) == 1]
    if None not in roles or len({role_of(name) for name in plain_splits}) > 1:
        return f"has folders that are splits with no classes ({listed(names)})"
    alike = defaultdict(list)
    for name in names:
        alike[_letters(name)].append(name)
    for letters, run in alike.items():
        numbered = len(run) > 1 and _STORAGE_WORDS.intersection(letters)
        if numbered or _PICTURES.fullmatch("".join(letters)):
            return f"has folders that look like storage, not classes ({listed(run)})"
    for name in filter(is_mask_folder, names):
        own, others = (
            {_twin_name(p) for p, place in found.items() if (place.label == name) == is_own}
            for is_own in (True, False)
        )
        # In pictures of faces or of goods, a mask or a label can be a class.
        is_object = name.lower().endswith(("mask", "label")) and "image" not in map(
            str.lower, names
        )
        if own <= others and not is_object:
            return f"has a folder that looks like segmentation masks, not a class ({name})"
    below = defaultdict(set)
    for picture, place in found.items():
        inner, is_below, _ = picture[len(place.side) + len(place.label) + 1 :].partition("/")
        below[place.label].add(inner if is_below and not role_of(inner) else "")
    first, *rest = below.values()
    if len(first) > 1 and "" not in first and all(inner == first for inner in rest):
        return (
            f"has the same folders ({listed(sorted(first))}) in each of {listed(names)}, so "
            "either could be the classes"
        )
    return None


def _letters(name: str) -> tuple[str, ...]:
    return tuple(word for word in words(name) if not word.isdigit())


def _by_folder(top: str, pictures: Iterable[str]) -> dict[str, list[str]]:
    """Return the pictures below each folder in `top`, which is empty or ends in a slash."""
    folders = defaultdict(list)
    for picture in pictures:
        name, is_below, _ = picture[len(top) :].partition("/")
        if is_below:
            folders[name].append(picture)
    return folders


def _unwrapped(top: str, pictures: Iterable[str]) -> tuple[str, dict[str, list[str]]]:
    """Return `top` and its folders, after stepping through any that an archive left above them."""
    folders = _by_folder(top, pictures)
    while len(folders) == 1:
        ((name, own),) = folders.items()
        if not (inner := _by_folder(f"{top}{name}/", own)):
            break
        top, folders = f"{top}{name}/", inner
    return top, folders


def _twin_name(picture: str) -> str:
    return without_mask_ending(picture.rpartition("/")[2])


def _masks(start: int, pictures: Sequence[str]) -> set[str]:
    """Return the masks among one class's pictures, whose paths within it begin at `start`.

    A mask is named as one, or lies in a folder that is, and has a picture of the same name.
    """
    suspects = defaultdict(list)
    for picture in pictures:
        folder, _, name = picture[start:].rpartition("/")
        if folder and any(map(is_mask_folder, folder.split("/"))):
            suspects[folder].append(picture)
        elif without_mask_ending(name) != stem(name):
            suspects[picture].append(picture)
    if not suspects:
        return set()
    suspected = {picture for run in suspects.values() for picture in run}
    plain = {_twin_name(picture) for picture in pictures if picture not in suspected}
    # One twin gives away a whole folder, as does a folder of images beside it.
    beside_images = any(_PICTURES.fullmatch(p[start:].partition("/")[0]) for p in pictures)
    return {
        picture
        for run in suspects.values()
        if any(_twin_name(p) in plain or (beside_images and "/" in p[start:]) for p in run)
        for picture in run
    }

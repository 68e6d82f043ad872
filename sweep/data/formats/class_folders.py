"""The classes and roles that pictures get from their folders."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from filters.errors import join_names
from sweep.data.formats.listing import is_mask_folder, stem, without_mask_ending
from sweep.data.formats.matching import folder_role
from sweep.data.reading import ROLE_WORDS, role_of, words

# A folder with just this name is never a class. One called image or photos can be.
_PICTURES = re.compile(r"(jpeg)?images|imgs?", re.I)
_STORAGE_WORDS = {"part", "batch", "fold", "shard", "chunk", "archive", "folder", "images", "imgs"}


class ClassFolder(NamedTuple):
    """The name of a picture's class folder, the path of the folder above, and the role."""

    label: str
    parent: str
    role: str | None

    def inner_path(self, picture: str) -> str:
        """Return a picture's path within this folder."""
        return picture[len(self.parent) + len(self.label) + 1 :]


def classify(pictures: Sequence[str]) -> tuple[dict[str, ClassFolder], list[str]]:
    """Return the class folder of each picture that is in one, and the masks left out."""
    top, folders = _unwrapped("", pictures)
    parents: list[tuple[str | None, str, dict[str, list[str]]]] = [(None, top, folders)]
    # A folder "train" that holds pictures rather than folders is a class, beside "bus" and "car".
    if any(role_of(name) and _by_folder(f"{top}{name}/", own) for name, own in folders.items()):
        parents = [
            (role, *_unwrapped(f"{top}{name}/", own))
            for name, own in folders.items()
            if (role := role_of(name))
        ]
    trained = {name for role, _, classes in parents if role == "train" for name in classes}
    found: dict[str, ClassFolder] = {}
    masks = []
    for role, parent, classes in parents:
        # Unlabelled test pictures often come in one folder, such as Images or unknown.
        if trained and len(classes) == 1 and not trained & classes.keys():
            continue
        for name, own in classes.items():
            folder = ClassFolder(name, parent, role)
            left_out = _masks({picture: folder.inner_path(picture) for picture in own})
            masks += sorted(left_out)
            found |= {picture: folder for picture in own if picture not in left_out}
    return found if parents[0][0] else _with_inner_roles(found), masks


def _with_inner_roles(found: dict[str, ClassFolder]) -> dict[str, ClassFolder]:
    """Return the class folders with the roles of folders inside them, as in `cat/test/1.png`."""
    inner = {p: folder.inner_path(p) for p, folder in found.items()}
    roles = {p: role for p, path in inner.items() if "/" in path and (role := folder_role(path))}
    # A lone folder with a name such as blood_test is more likely a kind of its class.
    is_lone = len({(found[picture].label, role) for picture, role in roles.items()}) == 1
    if is_lone and not ROLE_WORDS.keys() & inner[min(roles)].lower().split("/"):
        return found
    return found | {picture: found[picture]._replace(role=role) for picture, role in roles.items()}


def why_not_classes(found: dict[str, ClassFolder]) -> str | None:
    """Return why the folders do not look like classes, or None if they do."""
    names = sorted({folder.label for folder in found.values()})
    if len(names) < 2:
        return f"has only one class, {names[0]!r}" if names else "has no class folders"
    roles = {role_of(name) for name in names}
    role_names = [name for name in names if role_of(name) and len(_letters(name)) == 1]
    if None not in roles or len({role_of(name) for name in role_names}) > 1:
        return f"has folders that are splits with no classes ({join_names(names)})"
    alike = defaultdict(list)
    for name in names:
        alike[_letters(name)].append(name)
    for letters, group in alike.items():
        numbered = len(group) > 1 and _STORAGE_WORDS.intersection(letters)
        if numbered or _PICTURES.fullmatch("".join(letters)):
            return f"has folders that look like storage, not classes ({join_names(group)})"
    lower_names = {name.lower() for name in names}
    for name in filter(is_mask_folder, names):
        own, others = (
            {_base_name(p) for p, folder in found.items() if (folder.label == name) == is_own}
            for is_own in (True, False)
        )
        # In pictures of faces or of goods, a mask or a label can be a class.
        is_object = name.lower().endswith(("mask", "label")) and "image" not in lower_names
        if own <= others and not is_object:
            return f"has a folder that looks like segmentation masks, not a class ({name})"
    below = defaultdict(set)
    for picture, folder in found.items():
        inner, is_below, _ = folder.inner_path(picture).partition("/")
        below[folder.label].add(inner if is_below and not role_of(inner) else "")
    first, *rest = below.values()
    if len(first) > 1 and "" not in first and all(inner == first for inner in rest):
        inside, outside = join_names(sorted(first)), join_names(names)
        return f"has the folders {inside} in each of {outside}, so either could be the classes"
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


def _base_name(picture: str) -> str:
    return without_mask_ending(picture.rpartition("/")[2])


def _masks(paths: dict[str, str]) -> set[str]:
    """Return the masks among one class's pictures, each given with its path within the class.

    A mask is named as one, or lies in a folder that is, and has a picture of the same name.
    """
    suspects = defaultdict(list)
    for picture, path in paths.items():
        folder, _, name = path.rpartition("/")
        if folder and any(map(is_mask_folder, folder.split("/"))):
            suspects[folder].append(picture)
        elif without_mask_ending(name) != stem(name):
            suspects[picture].append(picture)
    if not suspects:
        return set()
    bases = set(map(_base_name, set(paths).difference(*suspects.values())))
    # A folder is all masks if one of them has a picture, or if a folder of images is beside it.
    beside_images = any(_PICTURES.fullmatch(path.partition("/")[0]) for path in paths.values())
    sure = {p for p in paths if _base_name(p) in bases or (beside_images and "/" in paths[p])}
    return {p for group in suspects.values() if sure.intersection(group) for p in group}

"""What CSV and Parquet share: which file is which split, and which column is what."""

import difflib
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from filters.errors import InputError
from sweep.data.pixels import square_shape
from sweep.data.reading import Array, role_of

# In order of preference.
LABEL_NAMES = ("label", "labels", "class", "target", "fine_label", "category", "digit", "dx", "y")
FEWEST_PIXELS = 4
_SHARD = re.compile(r"\d+-of-\d+|^part[-._]\d|^\d+\.")


def roles_of(files: list[Path], notes: list[str]) -> dict[Path, str]:
    """The split of each file to read, from its name or else its folder's."""
    apart = len({path.parent for path in files}) > 1
    named = {path: role_of(path.parent.name if apart else path.name) for path in files}
    roles = {path: role for path, role in named.items() if role} or dict.fromkeys(files, "train")
    for role in dict.fromkeys(roles.values()):
        names = [path.name for path in roles if roles[path] == role]
        numbered = any(named.values()) and len({re.sub(r"\d+", "", name) for name in names}) == 1
        if len(names) > 1 and not numbered and not all(map(_SHARD.search, names)):
            raise InputError(
                f"{files[0].parent} holds several tables: {', '.join(names[:6])}. Name one of "
                "them, or keep one file each for train, val and test in a folder."
            )
    if unused := [path.name for path in files if path not in roles]:
        notes.append(f"Files not used: {', '.join(unused)}.")
    return roles


def label_column(names: Sequence[str], path: Path, role: str, notes: list[str]) -> int | None:
    """Where the labels are; None for a test file without any, as competitions hand out."""
    for known in LABEL_NAMES:
        if (index := _find(names, known, path)) is not None:
            return index
    if role == "test":
        notes.append(f"{path.name} has no label column and is not used.")
        return None
    raise InputError(
        f"{path} has no label column among {_listed(names)}. "
        f"Name it one of {', '.join(LABEL_NAMES)}."
    )


def group_column(names: Sequence[str], wanted: str | None, path: Path) -> int | None:
    """Where the groups are, if any are wanted."""
    if wanted is None:
        return None
    index = _find(names, wanted, path)
    if index is None:
        near = difflib.get_close_matches(wanted, names, n=1)
        raise InputError(
            f"--group-column {wanted}: {path} has no such column among {_listed(names)}."
            + (f" Did you mean {near[0]}?" if near else "")
        )
    return index


def pixel_columns(
    names: Sequence[str], taken: Sequence[int | None], path: Path, notes: list[str]
) -> tuple[list[int], tuple[int, ...]]:
    """The pixel columns in row-major order, and the shape of one image.

    They are the one family of names that differ only in their numbers: `pixel0`, `pixel1`, ...
    for a square image, or `1x1`, `1x2`, ... for row and column.
    """
    families: dict[str, list[tuple[tuple[int, ...], int]]] = defaultdict(list)
    for index, name in enumerate(names):
        numbers = tuple(map(int, re.findall(r"\d{1,9}", name)))
        if numbers and index not in taken:
            families[re.sub(r"\d+", "#", _plain(name))].append((numbers, index))
    large = [family for family in families.values() if len(family) >= FEWEST_PIXELS]
    if len(large) != 1:
        found = ", ".join(names[family[0][1]] + ", ..." for family in large) or _listed(names)
        raise InputError(
            f"{path} needs one run of numbered pixel columns, such as pixel0, pixel1, ..., but "
            f"has {found}. Rename the columns, or save the images in .npz."
        )
    numbered = sorted(large[0])
    columns = [index for _, index in numbered]
    grid = np.array([numbers for numbers, _ in numbered])
    sides = tuple((np.ptp(grid, axis=0) + 1).tolist())
    if not len(np.unique(grid, axis=0)) == len(grid) == np.prod(sides, dtype=float):
        raise InputError(
            f"The {len(columns)} pixel columns of {path}, {names[columns[0]]} to "
            f"{names[columns[-1]]}, skip or repeat a number. Expected each pixel once."
        )
    used = {*columns, *taken}
    if unused := [name for at, name in enumerate(names) if at not in used and name.strip()]:
        notes.append(f"Columns not used: {_listed(unused)}.")
    return columns, sides if len(sides) > 1 else square_shape(len(columns), str(path))


def compact(values: Array) -> Array:
    """Values as uint8 if that is exact, so that a table is never held whole as wide numbers."""
    with np.errstate(invalid="ignore"):
        small = values.astype(np.uint8)
    return small if np.array_equal(small, values) else values


def _plain(name: str) -> str:
    return name.strip().lower()


def _find(names: Sequence[str], wanted: str, path: Path) -> int | None:
    found = [index for index, name in enumerate(names) if _plain(name) == _plain(wanted)]
    if len(found) > 1:
        raise InputError(f"{path} has {len(found)} columns named {wanted}. Keep one.")
    return found[0] if found else None


def _listed(names: Sequence[str]) -> str:
    return ", ".join(names if len(names) <= 6 else [*names[:3], "...", *names[-2:]])[:200]

"""Which pictures the cells of a table name."""

import filecmp
import os
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

from filters.errors import InputError, join_names
from sweep.data.formats.listing import is_mask_folder, stem
from sweep.data.labels import clean_name
from sweep.data.reading import roles_in


class PictureIndex:
    """Finds pictures by any end of their paths, in any letter case, with or without extension."""

    def __init__(self, folder: Path, pictures: Sequence[str]) -> None:
        self.folder, self.count = folder, len(pictures)
        self._whole: dict[str, list[str]] = defaultdict(list)
        self._ends: dict[str, list[str]] = defaultdict(list)
        for picture in pictures:
            end = _key(picture)
            self._whole[end].append(picture)
            while end:
                self._ends[end].append(picture)
                end = end.partition("/")[2]
        self._roles = {folder_role(picture) for picture in pictures}

    def candidates(self, cells: Sequence[object], table: Path) -> list[Sequence[str]]:
        """Return the pictures that each cell could name, looking first beside the `table`."""
        keys = {cell: _key(str(cell)) for cell in set(cells)}
        found: dict[object, Sequence[str]] = {}
        beside = Path(os.path.relpath(table.parent, self.folder)).as_posix()
        if not beside.startswith("."):
            start = _key(beside + "/")
            found = {cell: self._whole.get(start + key, ()) for cell, key in keys.items()}
        if not any(found.values()):
            found = {cell: self._ending_in(key) for cell, key in keys.items()}
        return [found[cell] for cell in cells]

    def choose(self, cell: str, candidates: Sequence[str], role: str | None) -> str | None:
        """Return the one candidate that a row of this `role` means, or None."""
        if role and role in self._roles and "/" not in cell.replace("\\", "/"):
            # Competitions number their training and their test pictures alike, from 1.
            own = [picture for picture in candidates if folder_role(picture) == role]
            candidates = own or (candidates if len(candidates) == 1 and not cell.isdigit() else ())
        if len(candidates) < 2:
            return candidates[0] if candidates else None
        ending = cell.strip().rpartition(".")[2]
        for fits in (
            lambda picture: not any(map(is_mask_folder, picture.split("/")[:-1])),
            lambda picture: picture.endswith("/" + cell) or picture == cell,
            lambda picture: picture.lower().endswith("." + ending.lower()),
        ):
            candidates = [*filter(fits, candidates)] or candidates
        first, *others = (self.folder / picture for picture in candidates)
        if not all(filecmp.cmp(first, other, shallow=False) for other in others):
            raise InputError(
                f"The name {cell!r} fits several pictures: {join_names(candidates)}. Write their "
                "folders into the table, or pass the right folder with the table as --labels."
            )
        return candidates[0]

    def _ending_in(self, key: str) -> Sequence[str]:
        found = self._ends.get(key)
        # A table may give longer paths, from the machine on which it was written.
        while not found and (key := key.partition("/")[2]):
            found = self._whole.get(key)
        return found or ()


def folder_role(picture: str) -> str | None:
    """Return the role that the innermost such folder above a picture stands for, or None."""
    return _folder_role(picture.rpartition("/")[0])


def sole_role(name: str) -> str | None:
    """Return the role that a name stands for, or None for one such as `train_test_split`."""
    roles = set(roles_in(name))
    return roles.pop() if len(roles) == 1 else None


@lru_cache(maxsize=4096)
def _folder_role(folder: str) -> str | None:
    return next(filter(None, map(sole_role, reversed(folder.split("/")))), None)


def _key(path: str) -> str:
    return stem(clean_name(path).casefold().replace("\\", "/").removeprefix("./"))

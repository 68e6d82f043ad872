"""A data set: one array of images, its labels, and an identity that no format affects."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from filters.errors import InputError
from sweep.data import copies
from sweep.data.labels import doubts, encode
from sweep.data.pixels import blocks, normalise, shape_text
from sweep.data.reading import ROLES, Array, Indexes, Part, Reading, Request
from sweep.data.shapes import shaped


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Labelled images in the order stored, given splits joined as train, val, test.

    Attributes:
        digest: Hash of pixels, labels, class names, given splits and groups, in `order`,
            and of whether there are `copies`.
        images: (N, H, W, bands); uint8 if the values are 8-bit, else float32 in [0, 1].
        labels: (N,) indexes into `class_names`.
        scale: The stored values that stand for 0 and 1.
        extent: The lowest and highest stored value.
        given: The rows of "train", "val" and "test". Data without splits is all "train".
        groups: (N,) group numbers, or None.
        copies: (N,) numbers that identical images share. None if no copy could affect a split,
            or if duplicates are to be kept.
        order: (N,) the rows sorted by given split, class and content. Splits are drawn and
            listed in this order, so they do not depend on how the rows were stored.
        notes: What reading skipped or assumed.
    """

    name: str
    digest: str
    images: Array
    labels: Indexes
    class_names: tuple[str, ...]
    scale: tuple[float, float]
    extent: tuple[float, float]
    given: Mapping[str, slice]
    groups: Indexes | None
    copies: Indexes | None
    order: Indexes
    notes: tuple[str, ...]

    def describe(self, *, gray: bool = False) -> str:
        """Return counts, shape, range, classes and given splits, and any notes on a second line.

        `gray` says that the filters will see colour images in gray, which adds a note.
        """
        notes = list(self.notes)
        if gray and self.images.shape[3] == 3:
            notes.append("The images are turned gray. To keep their colour, pass --color channels.")
        sizes = {role: rows.stop - rows.start for role, rows in self.given.items()}
        given = ", ".join(f"{size:,} {role}" for role, size in sizes.items() if size)
        facts = [
            f"{self.name}: {len(self.images):,} images of {shape_text(self.images.shape[1:])}",
            "values {:g} to {:g} on a scale of {:g} to {:g}".format(*self.extent, *self.scale),
            f"{len(self.class_names)} classes ({self.listed_classes()})",
            "no given splits" if sizes["train"] == len(self.images) else f"given splits: {given}",
        ]
        if self.groups is not None:
            facts.append(f"{self.groups.max() + 1:,} groups")
        return "\n".join(filter(None, ["; ".join(facts), " ".join(notes)]))

    def listed_classes(self) -> str:
        """The class names, shortened when there are many."""
        names = self.class_names
        return ", ".join(names if len(names) <= 12 else (*names[:8], "...", names[-1]))

    def __repr__(self) -> str:
        return f"<Dataset {self.describe()}>"


def assemble(
    name: str,
    reading: Reading,
    scale: tuple[float, float] | None,
    request: Request,
    keep_duplicates: bool,
) -> Dataset:
    """Check what a format read and join it into a data set."""
    notes = list(reading.notes)
    parts = shaped(reading.parts, notes)
    if not parts:
        raise InputError(" ".join([f"{name} holds no labelled images.", *notes]))
    if len({part.role for part in parts}) == 1:
        parts = [replace(part, role="train") for part in parts]
    parts.sort(key=lambda part: ROLES.index(part.role))
    if parts[0].role != "train":
        raise InputError(f"{name} has validation and test images but no training images. Add them.")

    labels, class_names = encode([(part.origin, part.labels) for part in parts], "label")
    if len(class_names) < 2:
        raise InputError(
            f"{name} has only one class, {class_names[0]!r}. A classifier needs at least two."
        )
    groups = _groups(parts, request.group_column)
    pixels = normalise(parts, scale, request)
    roles = np.repeat([ROLES.index(p.role) for p in parts], [len(p.images) for p in parts])
    bounds = np.searchsorted(roles, range(len(ROLES) + 1)).tolist()
    given = {role: slice(*bounds[at : at + 2]) for at, role in enumerate(ROLES)}
    ranks = copies.content_ranks(pixels.images)
    order = _canonical_order(roles, labels, groups, ranks)
    has_copies = not keep_duplicates and copies.affect_splits(ranks, given)

    digest = hashlib.sha256(
        json.dumps([pixels.images.shape, pixels.images.dtype.name, class_names, bounds]).encode()
    )
    for array in (pixels.images, labels, groups):
        if array is not None:
            array.flags.writeable = False
            for rows in blocks(array):
                digest.update(array[order[rows]].data)
    notes += [*doubts(labels, class_names), *_shared_groups(groups, given)]
    if has_copies:
        # Every split's id derives from the digest, so no result on a leaking split is reused.
        digest.update(b"copies stay together")
        notes += copies.notes(ranks, labels, given)
    return Dataset(
        name=name,
        digest=digest.hexdigest()[:16],
        images=pixels.images,
        labels=labels,
        class_names=class_names,
        scale=pixels.scale,
        extent=pixels.extent,
        given=given,
        groups=groups,
        copies=ranks if has_copies else None,
        order=order,
        notes=tuple(dict.fromkeys(notes)),
    )


def _groups(parts: list[Part], column: str | None) -> Indexes | None:
    if column is None:
        return None
    columns = []
    for part in parts:
        if part.groups is None:
            raise InputError(
                f"--group-column {column}: {part.origin} has no such column. "
                "Groups come from a table's column or from a named array."
            )
        columns.append((part.origin, part.groups))
    return encode(columns, "group")[0]


def _shared_groups(groups: Indexes | None, given: Mapping[str, slice]) -> list[str]:
    if groups is None:
        return []
    sides = np.bincount(np.concatenate([np.unique(groups[rows]) for rows in given.values()]))
    shared = int((sides > 1).sum())
    return [f"The given splits share {shared:,} groups and are kept as they are."] if shared else []


def _canonical_order(*keys: Array | None) -> Indexes:
    """Return the rows sorted by the first key, then by the second, and so on."""
    return np.lexsort([key for key in reversed(keys) if key is not None]).astype(np.int32)

"""A data set: one array of images, its labels, and an identity that no format affects."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from filters.errors import InputError
from sweep.data.labels import doubts, encode, labels_of
from sweep.data.pixels import blocks, images_of, normalise, shape_text
from sweep.data.reading import ROLES, Array, Part, Reading, Request

Indexes = NDArray[np.int32]


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Labelled images in the order stored, given splits joined as train, val, test.

    Attributes:
        digest: Hash of pixels, labels, class names, given splits and groups, in `order`.
        images: (N, H, W, bands); uint8 if the values are 8-bit, else float32 in [0, 1].
        labels: (N,) indexes into `class_names`.
        scale: The stored values that stand for 0 and 1.
        extent: The lowest and highest stored value.
        given: The rows of "train", "val" and "test". Data without splits is all "train".
        groups: (N,) group numbers, or None.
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
    order: Indexes
    notes: tuple[str, ...]

    def describe(self) -> str:
        """Counts, shape, range, classes and given splits; any notes follow on a second line."""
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
        return "\n".join(filter(None, ["; ".join(facts), " ".join(self.notes)]))

    def listed_classes(self) -> str:
        """The class names, shortened when there are many."""
        names = self.class_names
        return ", ".join(names if len(names) <= 12 else (*names[:8], "...", names[-1]))

    def __repr__(self) -> str:
        return f"<Dataset {self.describe()}>"


def assemble(
    name: str, reading: Reading, scale: tuple[float, float] | None, request: Request
) -> Dataset:
    """Check what a format read and join it into a data set."""
    parts = [part for part in map(_shaped, reading.parts) if len(part.images)]
    if not parts:
        raise InputError(" ".join([f"{name} holds no labelled images.", *reading.notes]))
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
    order = _canonical_order(pixels.images, labels, roles, groups)

    digest = hashlib.sha256(
        json.dumps([pixels.images.shape, pixels.images.dtype.name, class_names, bounds]).encode()
    )
    for array in (pixels.images, labels, groups):
        if array is not None:
            array.flags.writeable = False
            for rows in blocks(array):
                digest.update(array[order[rows]].data)
    notes = [*reading.notes, *doubts(labels, class_names), *_shared_groups(groups, given)]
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
        order=order,
        notes=tuple(dict.fromkeys(notes)),
    )


def _shaped(part: Part) -> Part:
    images, labels = images_of(part), labels_of(part)
    if len(images) != len(labels):
        raise InputError(
            f"{part.origin} has {len(images):,} images but {len(labels):,} labels. "
            "Expected one label an image."
        )
    if part.groups is not None and part.groups.shape != labels.shape:
        raise InputError(
            f"{part.origin} has {len(images):,} images but groups of shape {part.groups.shape}. "
            "Expected one group an image."
        )
    return replace(part, images=images, labels=labels)


def _groups(parts: list[Part], column: str | None) -> Indexes | None:
    if column is None:
        return None
    columns = []
    for part in parts:
        if part.groups is None:
            raise InputError(
                f"--group-column {column}: {part.origin} has no such column. "
                "Groups come from a CSV or Parquet column or from an array in .npz."
            )
        columns.append((part.origin, part.groups))
    return encode(columns, "group")[0]


def _shared_groups(groups: Indexes | None, given: Mapping[str, slice]) -> list[str]:
    if groups is None:
        return []
    sides = np.bincount(np.concatenate([np.unique(groups[rows]) for rows in given.values()]))
    shared = int((sides > 1).sum())
    return [f"The given splits share {shared:,} groups and are kept as they are."] if shared else []


def _canonical_order(images: Array, labels: Array, roles: Array, groups: Array | None) -> Indexes:
    # Viewing each image as one opaque value sorts by its bytes without copying any.
    content = images.reshape(len(images), -1).view(f"V{images[0].nbytes}")[:, 0]
    order = np.argsort(content, kind="stable")
    keys = [labels, roles] if groups is None else [groups, labels, roles]
    return order[np.lexsort([key[order] for key in keys])].astype(np.int32)

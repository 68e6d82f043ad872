"""Join what a format has read into a data set, with an identity that no format affects."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from filters.errors import InputError
from sweep.data import copies
from sweep.data.labels import doubts, encode
from sweep.data.pixels import blocks, normalise
from sweep.data.reading import ROLES, Array, Indexes, Part, Reading, Request
from sweep.data.shapes import shaped
from sweep.spec.images import Dataset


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

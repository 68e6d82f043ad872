"""Named arrays from any container: which hold images, labels and groups, and for which role."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from filters.errors import InputError, join_names
from sweep.data import reading
from sweep.data.reading import ROLE_WORDS, Array, Contents, LoadOptions, NoImagesError, Piece, words

_USUAL_NAMES = {
    **dict.fromkeys(["x", "images", "image", "data"], "images"),
    **dict.fromkeys(["y", "labels", "label", "target", "targets"], "labels"),
}
# These count only where no array has a usual name.
_OTHER_NAMES = {
    **dict.fromkeys(["imgs", "img", "patterns", "pixels", "features", "fea", "inputs"], "images"),
    **dict.fromkeys(["lbls", "gnd", "ans"], "labels"),
}
KINDS = _USUAL_NAMES | _OTHER_NAMES


@dataclass(frozen=True)
class LazyArray:
    """An array that has not been read yet.

    `key` says what it holds, as `x_train` does, and `name` is what messages call it. `header`
    returns its declared shape and the bytes of one value. `role` is that of its file.
    """

    key: str
    name: str
    header: Callable[[], tuple[tuple[int, ...], int]]
    fetch: Callable[[], Array]
    role: str | None = None


def read(arrays: Sequence[LazyArray], origin: str, options: LoadOptions) -> Contents:
    """Return the arrays that pair up, as `x_train` and `y_train` do. No other is read."""
    found = pair_up(arrays, origin, options)
    used = [array for named in found.values() for array in named.values()]
    total = 0
    for array in used:
        shape, item_bytes = array.header()
        total += math.prod(shape) * item_bytes
        options.check_memory(total, f"{origin} claims the shape {shape} for {array.name}")
    pieces = [
        Piece(
            f"{origin} ({named['images'].name}, {named['labels'].name})",
            role or "train",
            named["images"].fetch(),
            named["labels"].fetch(),
            named["groups"].fetch() if "groups" in named else None,
        )
        for role, named in found.items()
    ]
    notes = reading.unused_note("Arrays", [array.name for array in arrays if array not in used])
    if any(piece.images.ndim == 2 for piece in pieces):
        notes.append(
            "Flat images are read row by row. If they are stored column by column, as is usual "
            "in MATLAB, they come out transposed."
        )
    return Contents(pieces, notes, has_columns=True)


def pair_up(
    arrays: Sequence[LazyArray], origin: str, options: LoadOptions
) -> dict[str | None, dict[str, LazyArray]]:
    """Return for each role its arrays of "images", "labels" and perhaps "groups"."""
    kinds = dict(KINDS)
    if options.label_column:
        kinds = {name: kind for name, kind in kinds.items() if kind != "labels"}
        kinds[without_role(options.label_column)] = "labels"
    if options.group_column:
        kinds[without_role(options.group_column)] = "groups"
    names = [without_role(array.key) for array in arrays]
    usual = {kinds.get(name) for name in names if name in _USUAL_NAMES}
    found: dict[str | None, dict[str, list[LazyArray]]] = {}
    for array, name in zip(arrays, names, strict=True):
        if (kind := kinds.get(name)) and not (name in _OTHER_NAMES and kind in usual):
            role = next(iter(reading.roles_in(array.key)), array.role)
            found.setdefault(role, {}).setdefault(kind, []).append(array)
    if len(found) > 1 and "train" in found:
        found.pop(None, None)
    if not found or any({"images", "labels"} - set(named) for named in found.values()):
        listing = join_names([array.name for array in arrays], 12) or "none"
        raise NoImagesError(
            f"The arrays in {origin} are {listing}. "
            "Expected images and labels in pairs, such as x and y, x_train and y_train, or "
            "test_images and test_labels. Labels of another name need --label-column."
        )
    return {
        role: {kind: _only(candidates, kind, origin) for kind, candidates in named.items()}
        for role, named in found.items()
    }


def without_role(key: str) -> str:
    """Return what is left of a key without its role: `x` for `train_set_x`."""
    return "_".join(word for word in words(key) if word not in (*ROLE_WORDS, "set"))


def _only(candidates: list[LazyArray], kind: str, origin: str) -> LazyArray:
    if len(candidates) == 1:
        return candidates[0]
    # scikit-learn gives the same pixels twice: as flat rows, and in the images' shape.
    flat, shaped = sorted(candidates[:2], key=lambda array: len(array.header()[0]))
    shape = shaped.header()[0]
    if len(candidates) == 2 < len(shape) and flat.header()[0] == (shape[0], math.prod(shape[1:])):
        return shaped
    advice = "Choose with --label-column." if kind == "labels" else "Keep one."
    raise InputError(
        f"Both {candidates[0].name} and {candidates[1].name} in {origin} look like {kind}. {advice}"
    )

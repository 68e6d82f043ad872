"""Named arrays from any container: which hold images, labels and groups, and of which split."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from filters.errors import InputError
from sweep.data.reading import (
    ROLE_WORDS,
    Array,
    NoImagesError,
    Part,
    Reading,
    Request,
    listed,
    words,
)

_USUAL_NAMES = {
    **dict.fromkeys(["x", "images", "image", "data"], "images"),
    **dict.fromkeys(["y", "labels", "label", "target", "targets"], "labels"),
}
# These count only where no array has a usual name.
_OTHER_NAMES = {
    **dict.fromkeys(["imgs", "img", "patterns", "pixels", "features", "fea", "inputs"], "images"),
    **dict.fromkeys(["lbls", "gnd", "ans"], "labels"),
}
CONTENTS = _USUAL_NAMES | _OTHER_NAMES


@dataclass(frozen=True)
class Stored:
    """An array that has not been read yet.

    `key` says what it holds, as `x_train` does, and `name` is what messages call it. `header`
    returns its declared shape and the bytes of one value. `role` is the split of its file.
    """

    key: str
    name: str
    header: Callable[[], tuple[tuple[int, ...], int]]
    fetch: Callable[[], Array]
    role: str | None = None


def read(arrays: Sequence[Stored], origin: str, request: Request) -> Reading:
    """Pair up arrays such as `x_train` and `val_labels`, and return those alone."""
    found = paired(arrays, origin, request)
    used = [array for named in found.values() for array in named.values()]
    total = 0
    for array in used:
        shape, item_bytes = array.header()
        total += math.prod(shape) * item_bytes
        request.require(total, f"{origin} claims the shape {shape} for {array.name}")
    parts = [
        Part(
            f"{origin} ({named['images'].name}, {named['labels'].name})",
            role or "train",
            named["images"].fetch(),
            named["labels"].fetch(),
            named["groups"].fetch() if "groups" in named else None,
        )
        for role, named in found.items()
    ]
    unused = [array.name for array in arrays if array not in used]
    notes = [f"Arrays not used: {listed(unused, 12)}."] if unused else []
    if any(part.images.ndim == 2 for part in parts):
        notes.append(
            "Flat images are read row by row. If they are stored column by column, as is usual "
            "in MATLAB, they come out transposed."
        )
    return Reading(parts, notes, has_columns=True)


def paired(
    arrays: Sequence[Stored], origin: str, request: Request
) -> dict[str | None, dict[str, Stored]]:
    """Return for each split its arrays of "images", "labels" and perhaps "groups"."""
    contents = dict(CONTENTS)
    if request.label_column:
        contents = {name: content for name, content in contents.items() if content != "labels"}
        contents[subject(request.label_column)] = "labels"
    if request.group_column:
        contents[subject(request.group_column)] = "groups"
    found: dict[str | None, dict[str, list[Stored]]] = {}
    for array in sorted(arrays, key=lambda array: subject(array.key) in _OTHER_NAMES):
        role = next((ROLE_WORDS[w] for w in words(array.key) if w in ROLE_WORDS), array.role)
        content = contents.get(subject(array.key))
        is_spare = subject(array.key) in _OTHER_NAMES and any(
            subject(other.key) in _USUAL_NAMES
            for named in found.values()
            for other in named.get(content or "", ())
        )
        if content and not is_spare:
            found.setdefault(role, {}).setdefault(content, []).append(array)
    if len(found) > 1 and "train" in found:
        found.pop(None, None)
    if not found or any({"images", "labels"} - set(named) for named in found.values()):
        raise NoImagesError(
            f"The arrays in {origin} are {listed([a.name for a in arrays], 12) or 'none'}. "
            "Expected images and labels in pairs, such as x and y, x_train and y_train, or "
            "test_images and test_labels. Labels of another name need --label-column."
        )
    return {
        role: {content: _only(rivals, content, origin) for content, rivals in named.items()}
        for role, named in found.items()
    }


def subject(key: str) -> str:
    """Return what is left of a key without its split: `x` for `train_set_x`."""
    return "_".join(word for word in words(key) if word not in (*ROLE_WORDS, "set"))


def _only(rivals: list[Stored], content: str, origin: str) -> Stored:
    if len(rivals) == 1:
        return rivals[0]
    # scikit-learn gives the same pixels twice: as flat rows, and in the images' shape.
    flat, shaped = sorted(rivals[:2], key=lambda array: len(array.header()[0]))
    shape = shaped.header()[0]
    if len(rivals) == 2 < len(shape) and flat.header()[0] == (shape[0], math.prod(shape[1:])):
        return shaped
    advice = "Choose with --label-column." if content == "labels" else "Keep one."
    raise InputError(
        f"Both {rivals[0].name} and {rivals[1].name} in {origin} look like {content}. {advice}"
    )

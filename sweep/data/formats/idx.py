"""IDX files, plain or gzipped, under the names of MNIST and EMNIST."""

import math
import re
from pathlib import Path

import numpy as np

from filters.errors import InputError
from sweep.data.formats.listing import visible
from sweep.data.reading import Array, Contents, LoadOptions, Piece, open_file, role_of

_NAME = re.compile(
    r"(?P<set>.*?)[-_]?(?P<split>train|t10k|test|val|valid|validation|)[-_]?"
    r"(?P<content>images|labels)[-.]idx\d-ubyte(\.gz)?"
)
_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
_CHUNK_BYTES = 1 << 20


def read(files: list[Path], options: LoadOptions) -> Contents:
    """Return the one data set that the files belong to, with its other files beside them."""
    sets = {match["set"]: path for path in files if (match := _NAME.fullmatch(path.name.lower()))}
    if len(sets) > 1:
        raise InputError(
            f"{files[0].parent} holds several IDX data sets: {', '.join(sets)}. "
            f"Choose one by naming any of its files, such as {files[0]}."
        )
    found: dict[str, dict[str, Path]] = {}
    siblings = [path for folder in sorted({f.parent for f in files}) for path in visible(folder)]
    for path in siblings:
        match = _NAME.fullmatch(path.name.lower())
        if match and match["set"] in sets and path.is_file():
            # A plain file sorts before its gzipped twin, and is quicker to read.
            pair = found.setdefault(role_of(match["split"]) or "train", {})
            pair.setdefault(match["content"], path)
    pieces = []
    for role, pair in found.items():
        if len(pair) < 2:
            ((content, path),) = pair.items()
            missing = "labels" if content == "images" else "images"
            raise InputError(f"{path} has no {missing} file beside it. Add the missing file.")
        images, labels = _array(pair["images"], options), _array(pair["labels"], options)
        origin = f"{pair['images']} (with {pair['labels'].name})"
        upright = undo_emnist_transpose(images, pair["images"].name)
        pieces.append(Piece(origin, role, upright, labels))
    return Contents(pieces, files=[path for pair in found.values() for path in pair.values()])


def undo_emnist_transpose(images: Array, file_name: str) -> Array:
    """Return (N, H, W, ...) images upright. EMNIST's files store them transposed."""
    transposed = file_name.lower().startswith("emnist") and images.ndim > 2
    return images.swapaxes(1, 2) if transposed else images


def _array(path: Path, options: LoadOptions) -> Array:
    with open_file(path, "an IDX file") as file:
        magic = file.read(4)
        if len(magic) < 4 or magic[:2] != b"\0\0" or magic[2] not in _TYPES:
            raise ValueError(f"it starts with {magic!r}, which is not an IDX header")
        dtype = np.dtype(_TYPES[magic[2]])
        sides = file.read(4 * magic[3])
        if len(sides) < 4 * magic[3]:
            raise ValueError("it ends inside its header")
        shape = tuple(np.frombuffer(sides, ">u4").tolist())
        size = math.prod(shape) * dtype.itemsize
        options.check_memory(size, f"The header of {path} claims the shape {shape}")
        data = np.empty(size, np.uint8)
        filled = 0
        # In chunks, because gzip makes a copy of all that one call asks for.
        while filled < size and (count := file.readinto(data.data[filled:][:_CHUNK_BYTES])):
            filled += count
        # Contents past the end also makes gzip verify its checksum.
        if filled < size or file.read(1):
            held = f"only {filled:,}" if filled < size else "more"
            raise ValueError(f"its header claims {shape}, {size:,} bytes, but it holds {held}")
        return data.view(dtype).reshape(shape)

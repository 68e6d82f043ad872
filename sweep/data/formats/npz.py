"""NumPy archives. Headers are checked before any array is read, and nothing is unpickled."""

import math
import zipfile
import zlib
from pathlib import Path
from tokenize import TokenError

from numpy.lib import format as npy

from filters.errors import InputError
from sweep.data.formats.arrays import read_keys
from sweep.data.reading import Array, Reading, Request, blaming

# zipfile raises RuntimeError for encrypted members and unknown compression.
_DAMAGE = (zipfile.BadZipFile, zlib.error, RuntimeError, TokenError)


def read(files: list[Path], request: Request) -> Reading:
    """Read one archive with the keys of Keras or MedMNIST."""
    if len(files) > 1:
        raise InputError(
            f"{files[0].parent} holds {len(files)} .npz files. Name one, such as {files[0]}."
        )
    (path,) = files
    with blaming(path, "an .npz archive", *_DAMAGE), zipfile.ZipFile(path) as archive:
        members = {
            member.filename.removesuffix(".npy"): member
            for member in archive.infolist()
            if member.filename.endswith(".npy")
        }
        total = 0

        def fetch(key: str) -> Array:
            nonlocal total
            with archive.open(members[key]) as file:
                old = npy.read_magic(file) == (1, 0)
                header = npy.read_array_header_1_0 if old else npy.read_array_header_2_0
                shape, _, dtype = header(file)
                if dtype.hasobject:
                    raise InputError(
                        f"{key} in {path} is an object array, and unpickling one can run code. "
                        "Save images as one numeric array and labels as numbers or with "
                        "astype(str)."
                    )
                size = math.prod(shape) * dtype.itemsize
                total += size
                request.require(total, f"{path} claims the shape {shape} for {key}")
                if size > members[key].file_size:
                    raise ValueError(f"{key} claims the shape {shape} but holds less")
                file.seek(0)
                return npy.read_array(file, allow_pickle=False)

        return read_keys(members, fetch, str(path), request)

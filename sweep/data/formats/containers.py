"""The arrays in NumPy, MATLAB and HDF5 files. Nothing is unpickled."""

import math
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack
from functools import partial
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from filters.errors import InputError
from sweep.data.formats.arrays import Stored, subject
from sweep.data.reading import Array, blaming, role_of

# zipfile raises RuntimeError for encrypted members and unknown compression.
_DAMAGE = (zipfile.BadZipFile, zlib.error, RuntimeError, TokenError)
# SciPy's parser meets a damaged file with any of these.
_MATLAB_DAMAGE = (zlib.error, TypeError, IndexError, KeyError, UnboundLocalError)


def arrays_in(path: Path, open_files: ExitStack) -> list[Stored]:
    """Return a file's arrays, which can be fetched until `open_files` is closed.

    The one array of an .npy file has the empty key.
    """
    suffix = path.suffix.lower()
    if suffix == ".npy":
        return [_npy("", path, lambda: path.open("rb"), path.stat().st_size)]
    if suffix == ".npz":
        with blaming(path, "an .npz archive", *_DAMAGE):
            archive = open_files.enter_context(zipfile.ZipFile(path))
        return [
            _npy(member.filename[:-4], path, partial(archive.open, member), member.file_size)
            for member in archive.infolist()
            if member.filename.endswith(".npy")
        ]
    import h5py

    # Since version 7.3, MATLAB's files are HDF5.
    if suffix == ".mat" and not h5py.is_hdf5(path):
        return list(_matlab(path))
    with blaming(path, "HDF5", RuntimeError, KeyError, TypeError):
        file = open_files.enter_context(h5py.File(path, "r", locking=False))
        keys: list[str] = []
        file.visit(keys.append)
        return [_hdf5(key, path, file[key]) for key in keys if isinstance(file[key], h5py.Dataset)]


def _npy(
    key: str, path: Path, opened: Callable[[], AbstractContextManager[IO[bytes]]], size: int
) -> Stored:
    name = f"{key} in {path}" if key else str(path)

    def header() -> tuple[tuple[int, ...], int]:
        with blaming(name, "a NumPy array", *_DAMAGE), opened() as file:
            old = npy.read_magic(file) == (1, 0)
            shape, _, dtype = (npy.read_array_header_1_0 if old else npy.read_array_header_2_0)(
                file
            )
        if dtype.hasobject:
            raise InputError(
                f"{name} is an object array, and unpickling one can run code. Save images as one "
                "numeric array and labels as numbers or with astype(str)."
            )
        return shape, dtype.itemsize

    def fetch() -> Array:
        shape, item_bytes = header()
        with blaming(name, "a NumPy array", *_DAMAGE), opened() as file:
            if math.prod(shape) * item_bytes > size:
                raise ValueError(f"it claims the shape {shape} but holds less")
            return npy.read_array(file, allow_pickle=False)

    return Stored(key, key, header, fetch)


def _matlab(path: Path) -> Iterator[Stored]:
    from scipy.io import matlab

    damage = (matlab.MatReadError, *_MATLAB_DAMAGE)

    def header(key: str, shape: tuple[int, ...], kind: str) -> tuple[tuple[int, ...], int]:
        if not re.fullmatch(r"u?int\d+|single|double|logical|char", kind):
            raise InputError(f"{key} in {path} is a MATLAB {kind}. Save it as a plain matrix.")
        return shape, 1 if kind in ("logical", "char") else np.dtype(kind).itemsize

    def fetch(key: str) -> Array:
        with blaming(path, "a MATLAB file", *damage):
            return np.asarray(matlab.loadmat(path, variable_names=[key])[key])

    with blaming(path, "a MATLAB file", *damage), path.open("rb") as file:
        for key, shape, kind in matlab.whosmat(file):
            yield Stored(key, key, partial(header, key, shape, kind), partial(fetch, key))


def _hdf5(key: str, path: Path, dataset: Any) -> Stored:
    def fetch() -> Array:
        with blaming(f"{key} in {path}", "HDF5", RuntimeError, TypeError):
            values = np.asarray(dataset[()])
        # MATLAB writes its axes in reverse order.
        return values.T if "MATLAB_class" in dataset.attrs else values

    # The groups above an array can name its split, as in mnist/train/data, or else its content,
    # as in images/train.
    groups, _, last = key.rpartition("/")
    return Stored(
        key=last if subject(last) else key,
        name=key,
        header=lambda: (dataset.shape or (), dataset.dtype.itemsize),
        fetch=fetch,
        role=role_of(groups),
    )

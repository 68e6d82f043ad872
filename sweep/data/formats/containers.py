"""The arrays in NumPy, MATLAB and HDF5 files. Nothing is unpickled."""

import math
import re
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from filters.errors import InputError
from sweep.data.formats.arrays import LazyArray, without_role
from sweep.data.reading import Array, read_errors, role_of, run_python
from sweep.spec.arrays import Shape

# SciPy's parser crashes the interpreter on some damaged files, so it runs in a child process.
_CONVERT_MATLAB = """
import sys, numpy, scipy.io
path, key, target = sys.argv[1:]
numpy.save(target, scipy.io.loadmat(path, variable_names=[key])[key], allow_pickle=False)
"""


def arrays_in(path: Path, open_files: ExitStack) -> list[LazyArray]:
    """Return a file's arrays, which can be fetched until `open_files` is closed.

    The one array of an .npy file has the empty key.
    """
    suffix = path.suffix.lower()
    if suffix == ".npy":
        return [_npy("", path, lambda: path.open("rb"), path.stat().st_size)]
    if suffix == ".npz":
        with read_errors(path, "an .npz archive"):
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
    with read_errors(path, "HDF5"):
        file = open_files.enter_context(h5py.File(path, "r", locking=False))
        keys: list[str] = []
        file.visit(keys.append)
        return [_hdf5(key, path, file[key]) for key in keys if isinstance(file[key], h5py.Dataset)]


def _npy(
    key: str, path: Path, opened: Callable[[], AbstractContextManager[IO[bytes]]], size: int
) -> LazyArray:
    name = f"{key} in {path}" if key else str(path)

    def header() -> tuple[Shape, int]:
        with read_errors(name, "a NumPy array"), opened() as file:
            is_old = npy.read_magic(file) == (1, 0)
            read_header = npy.read_array_header_1_0 if is_old else npy.read_array_header_2_0
            shape, _, dtype = read_header(file)
        if dtype.hasobject:
            raise InputError(
                f"{name} is an object array, and unpickling one can run code. Save images as one "
                "numeric array and labels as numbers or with astype(str)."
            )
        return shape, dtype.itemsize

    def fetch() -> Array:
        shape, item_bytes = header()
        with read_errors(name, "a NumPy array"), opened() as file:
            if math.prod(shape) * item_bytes > size:
                raise ValueError(f"it claims the shape {shape} but holds less")
            return npy.read_array(file, allow_pickle=False)

    return LazyArray(key, key, header, fetch)


def _matlab(path: Path) -> Iterator[LazyArray]:
    from scipy.io import matlab

    def header(key: str, shape: Shape, kind: str) -> tuple[Shape, int]:
        if not re.fullmatch(r"u?int\d+|single|double|logical|char", kind):
            raise InputError(f"{key} in {path} is a MATLAB {kind}. Save it as a plain matrix.")
        return shape, 1 if kind in ("logical", "char") else np.dtype(kind).itemsize

    def fetch(key: str) -> Array:
        with read_errors(path, "a MATLAB file"), tempfile.TemporaryDirectory() as scratch:
            run_python(_CONVERT_MATLAB, path, key, converted := Path(scratch, "array.npy"))
            return np.asarray(np.load(converted))

    with read_errors(path, "a MATLAB file"), path.open("rb") as file:
        for key, shape, kind in matlab.whosmat(file):
            yield LazyArray(key, key, partial(header, key, shape, kind), partial(fetch, key))


def _hdf5(key: str, path: Path, dataset: Any) -> LazyArray:
    def fetch() -> Array:
        with read_errors(f"{key} in {path}", "HDF5"):
            values = np.asarray(dataset[()])
        # MATLAB writes its axes in reverse order.
        return values.T if "MATLAB_class" in dataset.attrs else values

    # The groups above an array can name its role, as in mnist/train/data, or else its kind,
    # as in images/train.
    groups, _, last = key.rpartition("/")
    return LazyArray(
        key=last if without_role(last) else key,
        name=key,
        header=lambda: (dataset.shape or (), dataset.dtype.itemsize),
        fetch=fetch,
        role=role_of(groups),
    )

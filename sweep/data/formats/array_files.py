"""Files of named arrays: one that holds a whole data set, or several that lie side by side."""

from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

from filters.errors import InputError
from sweep.data.formats import arrays, containers
from sweep.data.formats.arrays import LazyArray
from sweep.data.formats.listing import visible
from sweep.data.reading import ROLE_WORDS, Contents, LoadOptions, NoImagesError, role_of, words

SUFFIXES = (".npz", ".npy", ".mat", ".h5", ".hdf5")


def read(files: list[Path], options: LoadOptions) -> Contents:
    """Return the one data set in the files. An incomplete file brings in its siblings."""
    if len(files) == 1:
        with suppress(NoImagesError):
            return _read_set(files, options)
    sets: dict[str, list[Path]] = {_set_name(path, options): [] for path in files}
    for folder in sorted({path.parent for path in files}):
        for path in visible(folder):
            if path.suffix.lower() in SUFFIXES and path.is_file():
                sets.get(_set_name(path, options), []).append(path)
    whole = [paths for paths in sets.values() if len(sets) == 1 or _is_whole(paths, options)]
    # SVHN's extra_32x32.mat lies beside its train and test files.
    whole = [paths for paths in whole if len({role_of(p.stem) for p in paths}) > 1] or whole
    if len(whole) > 1:
        raise InputError(
            f"{files[0].parent} holds several data sets: {', '.join(p[0].name for p in whole)}. "
            f"Choose one by naming its file, such as {whole[0][0]}."
        )
    return _read_set(whole[0] if whole else files, options)


def _read_set(paths: Sequence[Path], options: LoadOptions) -> Contents:
    with ExitStack() as open_files:
        origin = paths[0] if len(paths) == 1 else paths[0].parent
        contents = arrays.read(_arrays(paths, options, open_files), str(origin), options)
        return replace(contents, files=paths)


def _is_whole(paths: Sequence[Path], options: LoadOptions) -> bool:
    with ExitStack() as open_files, suppress(NoImagesError):
        return bool(arrays.pair_up(_arrays(paths, options, open_files), paths[0].name, options))
    return False


def _arrays(paths: Sequence[Path], options: LoadOptions, open_files: ExitStack) -> list[LazyArray]:
    """Return the files' arrays. A file's name says whatever its keys leave unsaid."""
    found = []
    apart = len({path.parent for path in paths}) > 1
    for path in paths:
        role = role_of(path.parent.name if apart else path.stem) if len(paths) > 1 else None
        inside = containers.arrays_in(path, open_files)
        for array in inside:
            key, name = array.key, array.name or path.name
            if len(paths) > 1 and len(inside) == 1:
                name = path.name
                if arrays.without_role(key) not in arrays.KINDS:
                    key = _kind_in_name(path, options) or key
            elif len(paths) > 1:
                name = f"{name} of {path.name}"
            found.append(replace(array, key=key, name=name, role=array.role or role))
    return found


def _kind_in_name(path: Path, options: LoadOptions) -> str:
    """Return the words of a file's name that say what it holds: `imgs` in kmnist-train-imgs."""
    spaced = f"_{'_'.join(words(path.stem))}_"
    chosen = [arrays.without_role(name) for name in options.columns]
    known = [word for word in reversed(words(path.stem)) if word in arrays.KINDS]
    return next((name for name in [*chosen, *known] if f"_{name}_" in spaced), "")


def _set_name(path: Path, options: LoadOptions) -> str:
    """Return what the names of one data set's files share: `kmnist` in kmnist-train-imgs."""
    varying = {*ROLE_WORDS, *arrays.KINDS, *_kind_in_name(path, options).split("_")}
    return " ".join(word for word in words(path.stem) if word not in varying)

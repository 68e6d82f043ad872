"""A user's own functions: loading them from files, and noticing when they change."""

import dis
import functools
import hashlib
import os
import sys
import sysconfig
import types
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from filters.channel import digest
from filters.errors import InputError
from filters.files import read_text

_INSTALLED = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))


@dataclass(frozen=True)
class FileFunction:
    """A function together with its file's text, so it can be sent where the file is not."""

    path: str
    name: str
    source: str

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self.__wrapped__(*arguments, **keywords)

    def __repr__(self) -> str:
        return f"{Path(self.path).name}:{self.name}"

    @property
    def __wrapped__(self) -> Callable[..., Any]:
        """The function itself, under the name that `inspect.signature` follows."""
        members = vars(_run_file(self.path, self.source))
        function: Callable[..., Any] | None = members.get(self.name)
        if not callable(function):
            names = [
                name for name, value in members.items() if isinstance(value, types.FunctionType)
            ]
            raise InputError(
                f"{self.path} has no function {self.name!r}. "
                f"Name one that it defines: {', '.join(names) or 'there are none'}."
            )
        return function


def load_function(reference: str) -> FileFunction:
    """The function named by `file.py:function`. The file is run, as an import would run it."""
    path, _, name = (text.strip() for text in reference.rpartition(":"))
    if not path or not name.isidentifier():
        raise InputError(f"{reference!r} names no function. Write it as file.py:function.")
    loaded = FileFunction(str(Path(path).expanduser().absolute()), name, read_text(path))
    _ = loaded.__wrapped__
    return loaded


def function_fingerprint(function: Callable[..., Any]) -> str:
    """A hash of a function's code and all it uses, the same in every process.

    Installed libraries count by name only.
    """
    return digest(_describe(function, {}))


@functools.lru_cache(maxsize=64)
def _run_file(path: str, source: str) -> types.ModuleType:
    module = types.ModuleType(f"_qpf_user_{digest(source)}")
    module.__file__ = path
    # Dataclasses look their module up by name, and a script expects to import its neighbours.
    sys.modules[module.__name__] = module
    sys.path.append(folder := str(Path(path).parent))
    try:
        exec(compile(source, path, "exec", dont_inherit=True), vars(module))
    except (Exception, SystemExit) as error:
        raise InputError(
            f"Running {path} raised {type(error).__name__}: {error}. Fix the file, and keep script "
            "code under `if __name__ == '__main__':`."
        ) from error
    finally:
        sys.path.remove(folder)
    return module


def _describe(value: Any, seen: dict[int, Any]) -> object:
    """Nested plain values whose `repr` holds no address and no hash order."""
    if value is None or isinstance(
        value, str | bytes | int | float | complex | range | os.PathLike
    ):
        return repr(value)
    if isinstance(value, np.ndarray | np.generic) and value.dtype != object:
        return value.dtype.str, value.shape, hashlib.sha256(value.tobytes()).hexdigest()
    if isinstance(value, set | frozenset):
        return sorted(repr(_describe(item, dict(seen))) for item in value)
    if id(value) in seen:
        return "recursion"
    # Holding the value keeps its id from being reused by a temporary.
    seen[id(value)] = value
    description = [_describe(part, seen) for part in _parts(value)]
    del seen[id(value)]
    return type(value).__name__, digest(description)


def _parts(value: Any) -> Iterator[Any]:
    """The values that decide what `value` does."""
    if isinstance(value, list | tuple | np.ndarray):
        yield from value
    elif isinstance(value, Mapping):
        yield from value.items()
    elif isinstance(value, FileFunction):
        yield from (value.name, value.source, value.__wrapped__)
    elif isinstance(value, functools.partial):
        yield from (value.func, value.args, value.keywords)
    elif isinstance(value, types.MethodType):
        yield from (value.__func__, value.__self__)
    elif isinstance(value, staticmethod | classmethod | property):
        yield value.fget if isinstance(value, property) else value.__func__
    elif isinstance(value, types.CodeType):
        yield from (value.co_code, value.co_consts, value.co_names, value.co_varnames)
    elif isinstance(value, types.ModuleType):
        yield value.__name__
        if not _is_installed(value.__name__) and (file := vars(value).get("__file__")):
            yield Path(file).read_bytes()
    elif isinstance(value, types.FunctionType | type) and _is_installed(value.__module__):
        yield from (value.__module__, value.__qualname__, vars(value).get("__wrapped__"))
    elif isinstance(value, types.FunctionType):
        yield from (value.__code__, value.__defaults__, value.__kwdefaults__)
        yield [cell.cell_contents for cell in value.__closure__ or () if cell != types.CellType()]
        yield {n: value.__globals__[n] for n in _names(value.__code__) if n in value.__globals__}
    elif isinstance(value, type):
        yield value.__bases__
        yield {n: v for n, v in vars(value).items() if callable(v) or not n.startswith("_")}
    else:
        yield from _object_parts(value)


def _object_parts(value: Any) -> Iterator[Any]:
    yield type(value)
    if not _is_installed(type(value).__module__):
        yield getattr(value, "__dict__", None)
    elif hasattr(value, "__wrapped__"):
        yield value.__wrapped__
    elif hasattr(value, "get_config"):
        # Keras numbers the names of its objects in order of creation.
        yield _unnamed(value.get_config())
        yield value.get_weights() if hasattr(value, "get_weights") else None
    elif hasattr(value, "__array__"):
        yield np.asarray(value)
    elif " at 0x" not in (text := repr(value)):
        yield text


def _unnamed(config: Any) -> Any:
    if isinstance(config, dict):
        return {key: _unnamed(item) for key, item in config.items() if key != "name"}
    return list(map(_unnamed, config)) if isinstance(config, list) else config


def _names(code: types.CodeType) -> list[str]:
    inner = (constant for constant in code.co_consts if isinstance(constant, types.CodeType))
    loads = (i for i in dis.get_instructions(code) if i.opname in ("LOAD_GLOBAL", "LOAD_NAME"))
    return [
        *(load.argval for load in loads),
        *(name for nested in inner for name in _names(nested)),
    ]


def _is_installed(module: str | None) -> bool:
    top = (module or "").partition(".")[0]
    file = getattr(sys.modules.get(top), "__file__", None) or ""
    library = top in sys.stdlib_module_names or top in ("filters", "sweep")
    return top != "__main__" and (library or file.startswith(_INSTALLED) or "-packages" in file)

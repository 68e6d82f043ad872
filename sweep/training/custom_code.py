"""The code of the layers and functions in a Keras model that are not Keras's own."""

import functools
import sys
import types
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from sweep.spec.ids import digest

_LIBRARIES = {"filters", "jax", "keras", "numpy", "tensorflow", *sys.stdlib_module_names}
_PLAIN = (bool, int, float, complex, str, bytes, type(None))


def describe_code(layers: Sequence[Any]) -> str:
    """Return a hash of custom code and the values that it names, or "" if there is none.

    It leaves out comments, line numbers and paths.
    """
    custom = [type(layer) for layer in layers if _is_custom(type(layer))]
    # Such as activations, regularisers, constraints and the function of a Lambda layer.
    custom += [value for layer in layers for value in _settings(layer) if _is_custom(value)]
    if not custom:
        return ""
    settings = [_settings(layer) for layer in layers if _is_custom(type(layer))]
    return digest(_describe([custom, settings], {}))


def _settings(layer: Any) -> list[Any]:
    """Return what a layer keeps in its public attributes."""
    return [value for name, value in vars(layer).items() if name[0] != "_" and name != "name"]


def _is_custom(value: Any) -> bool:
    if isinstance(value, functools.partial):
        return True
    if isinstance(value, types.ModuleType):
        module = value.__name__
    else:
        named = isinstance(value, type | types.FunctionType | types.MethodType)
        module = (value if named else type(value)).__module__ or ""
    return module.partition(".")[0] not in _LIBRARIES


def _describe(value: Any, seen: dict[int, Any]) -> object:
    """Return nested plain values whose `repr` holds no address and no hash order."""
    if isinstance(value, _PLAIN):
        return repr(value)
    if isinstance(value, np.ndarray | np.generic) and value.dtype != object:
        return digest(value.shape, value.tobytes())
    if isinstance(value, set | frozenset):
        return sorted(repr(item) for item in value if isinstance(item, _PLAIN))
    # Whether two equal tuples are one object varies between processes, and they hold no cycle.
    if id(value) in seen and not isinstance(value, tuple):
        return "again"
    # Holding the value keeps its id from being reused.
    seen[id(value)] = value
    name = getattr(value, "__name__", None) if callable(value) else None
    return name or type(value).__name__, [_describe(item, seen) for item in _contents(value)]


def _contents(value: Any) -> Iterator[Any]:
    if isinstance(value, list | tuple | dict):
        yield from value.items() if isinstance(value, dict) else value
    elif isinstance(value, types.CodeType):
        yield from (value.co_code, value.co_consts, value.co_names)
    elif isinstance(value, functools.partial):
        yield from (value.func, value.args, value.keywords)
    elif isinstance(value, staticmethod | classmethod | types.MethodType):
        yield value.__func__
    elif isinstance(value, property):
        yield value.fget
    elif not _is_custom(value) or isinstance(value, types.ModuleType):
        return
    elif isinstance(value, types.FunctionType):
        yield from (value.__code__, value.__defaults__, value.__kwdefaults__)
        yield [cell.cell_contents for cell in value.__closure__ or () if cell != types.CellType()]
        names = list(_names(value.__code__))
        used = [value.__globals__[name] for name in names if name in value.__globals__]
        modules = [one for one in used if isinstance(one, types.ModuleType) and _is_custom(one)]
        yield used + [vars(one)[name] for one in modules for name in names if name in vars(one)]
    elif isinstance(value, type):
        yield value.__bases__
        yield [item for name, item in vars(value).items() if callable(item) or name[:2] != "__"]
    else:
        yield type(value)
        yield _settings(value) if hasattr(value, "__dict__") else None


def _names(code: types.CodeType) -> Iterator[str]:
    """Yield the global names and attributes that the code, or code inside it, refers to."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _names(constant)

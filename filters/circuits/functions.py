"""A user's own functions, loaded from files."""

import contextlib
import importlib
import random
import sys
import types
from collections.abc import Callable, Iterator
from dataclasses import astuple, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from filters.errors import InputError
from filters.files import read_text
from filters.hashing import short_hash


@dataclass(frozen=True)
class FileFunction:
    """A function together with its file's text, so it can be sent where the file is not.

    The file runs when the function is first needed, with Python's and NumPy's global random
    generators at `seed`. So a file that draws its angles gives the same ones in every process.
    """

    path: str
    name: str
    source: str
    seed: int = 0

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        function = self.__wrapped__
        with self.importing():
            return function(*arguments, **keywords)

    def __repr__(self) -> str:
        return f"{Path(self.path).name}:{self.name}"

    def __reduce__(self) -> tuple[Any, ...]:
        return FileFunction, astuple(self)

    def afresh(self, seed: int = 0) -> Self:
        """Return the same function from a new run of its file, sharing no object with this one."""
        return replace(self, seed=seed)

    @cached_property
    def __wrapped__(self) -> Callable[..., Any]:
        """The function itself, under the name that `inspect.signature` follows."""
        imported = len(sys.modules)
        members, drew = self._run()
        if drew and len(sys.modules) > imported:
            # Libraries draw numbers too, but only in a process that has not imported them yet.
            self._modules.clear()
            members, _ = self._run()
        function: Callable[..., Any] | None = members.get(self.name)
        if not callable(function):
            names = [name for name in members if isinstance(members[name], types.FunctionType)]
            raise InputError(
                f"{self.path} has no function {self.name!r}. "
                f"Name one that it defines: {', '.join(names) or 'there are none'}."
            )
        return function

    @contextlib.contextmanager
    def importing(self) -> Iterator[None]:
        """Let the block import the modules beside the file.

        They are kept here and not in `sys.modules`, so that the next load reads them anew, and two
        folders can each have their own `helper.py`.
        """
        folder, own = Path(self.path).parent, self._modules
        hidden = {name: sys.modules[name] for name in own if name in sys.modules}
        sys.modules.update(own)
        before = list(sys.modules)
        sys.path.append(str(folder))
        # Cached bytecode would hide an edit that is made within a second and keeps the length.
        caching, sys.dont_write_bytecode = sys.dont_write_bytecode, True
        try:
            yield
        finally:
            sys.dont_write_bytecode = caching
            sys.path.remove(str(folder))
            new = sys.modules.keys() - before if len(sys.modules) != len(before) else set()
            for name in new:
                top = name.partition(".")[0]
                if top in own or (top in new and _lies_in(sys.modules[top], folder)):
                    own[name] = sys.modules[name]
            for name in own:
                sys.modules.pop(name, None)
            sys.modules.update(hidden)

    @cached_property
    def _modules(self) -> dict[str, types.ModuleType]:
        return {}

    def _run(self) -> tuple[dict[str, Any], bool]:
        """Return what the file defines, and whether the global generators were drawn from."""
        # Dataclasses look their module up by name.
        module = types.ModuleType(f"_qpf_user_{short_hash(self.source)}")
        module.__file__ = self.path
        self._modules[module.__name__] = module
        importlib.invalidate_caches()
        remedy = "Fix the file, and keep script code under `if __name__ == '__main__':`."
        with as_input_error(f"Running {self.path}", remedy), self.importing(), seeded(self.seed):
            before = _random_state()
            exec(compile(self.source, self.path, "exec", dont_inherit=True), vars(module))
            return vars(module), _random_state() != before


@contextlib.contextmanager
def as_input_error(subject: str, remedy: str) -> Iterator[None]:
    """Turn whatever a user's code raises in the block into an `InputError` about `subject`."""
    try:
        yield
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        raise InputError(f"{subject} raised {type(error).__name__}: {error}. {remedy}") from error


def load_function(reference: str) -> FileFunction:
    """Return the function named by `file.py:function`. The file runs, as in an import."""
    path, _, name = (text.strip() for text in reference.rpartition(":"))
    if not path or not name.isidentifier():
        raise InputError(f"{reference!r} names no function. Write it as file.py:function.")
    source = read_text(path)
    loaded = FileFunction(str(Path(path).expanduser().absolute()), name, source)
    _ = loaded.__wrapped__
    return loaded


def unwrapped(function: Callable[..., Any]) -> Any:
    """Return the user's own object, whether it came from a file or from Python."""
    return function.__wrapped__ if isinstance(function, FileFunction) else function


def importing(function: Callable[..., Any]) -> contextlib.AbstractContextManager[None]:
    """Return the context in which to call `unwrapped(function)`."""
    return function.importing() if isinstance(function, FileFunction) else contextlib.nullcontext()


@contextlib.contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed Python's and NumPy's global random generators for the block, and then restore them."""
    states = random.getstate(), np.random.get_state()  # noqa: NPY002 - users' files draw from it
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002
    try:
        yield
    finally:
        random.setstate(states[0])
        np.random.set_state(states[1])  # noqa: NPY002


def _random_state() -> object:
    """Return the state of both global generators, in a form that can be compared."""
    return random.getstate(), [np.asarray(item).tolist() for item in np.random.get_state()]  # noqa: NPY002


def _lies_in(module: types.ModuleType, folder: Path) -> bool:
    """Return whether a top-level module or package is directly in `folder`."""
    spec = getattr(module, "__spec__", None)
    places = (spec.submodule_search_locations or [spec.origin]) if spec else []
    return any(place and Path(place).parent.resolve() == folder.resolve() for place in places)

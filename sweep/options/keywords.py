"""Gives a Python function the declared options as keywords that `help()` and notebooks show."""

import inspect
from collections.abc import Callable
from typing import Any, TypeVar, get_args

from sweep.spec.declarations import GROUPS

_Function = TypeVar("_Function", bound=Callable[..., Any])


def with_keywords(function: _Function) -> _Function:
    """Spell out `**options: Unpack[SweepOptions]`, which only type checkers read."""
    parameters, lines = [], [inspect.getdoc(function) or ""]
    for group in GROUPS:
        lines += ["", f"{group.__doc__}:"]
        for name, hint in group.__annotations__.items():
            kind, option = get_args(hint)
            parameters.append(keyword(name, kind, option.default))
            lines.append(f"    {name}: {option.help}")
    function.__doc__ = "\n".join(lines)
    return with_parameters(function, parameters)


def keyword(name: str, annotation: Any, default: Any) -> inspect.Parameter:
    kind = inspect.Parameter.KEYWORD_ONLY
    return inspect.Parameter(name, kind, default=default, annotation=annotation)


def with_parameters(function: _Function, parameters: list[inspect.Parameter]) -> _Function:
    """Return `function`, whose signature now has `parameters` in place of its `**keywords`."""
    signature = inspect.signature(function)
    own = [p for p in signature.parameters.values() if p.kind is not p.VAR_KEYWORD]
    function.__signature__ = signature.replace(parameters=own + parameters)  # type: ignore[attr-defined]
    return function

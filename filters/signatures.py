"""Spell out a function's `**keywords`, for `help()`, notebooks and the command line."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])


def with_keywords(
    function: Function, keywords: Mapping[str, tuple[Any, Any]], text: str
) -> Function:
    """Return `function`, with these (annotation, default) pairs and `text` in its docstring."""
    signature = inspect.signature(function)
    *own, _ = signature.parameters.values()
    added = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, annotation=kind, default=default)
        for name, (kind, default) in keywords.items()
    ]
    vars(function)["__signature__"] = signature.replace(parameters=own + added)
    function.__doc__ = f"{inspect.getdoc(function)}\n\n{text}".strip()
    return function

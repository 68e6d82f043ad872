"""Gives a Python function the declared options as keywords that `help()` and notebooks show."""

from typing import get_args

from filters.signatures import Function, with_keywords
from sweep.spec.declarations import GROUPS, SweepOptions, declared


def takes_options(function: Function) -> Function:
    """Spell out `**options: Unpack[SweepOptions]`, which only type checkers read."""
    hints = {name: get_args(hint) for name, hint in SweepOptions.__annotations__.items()}
    keywords = {name: (kind, option.default) for name, (kind, option) in hints.items()}
    lines = []
    for group in GROUPS:
        described = (f"    {name}: {option.help}" for name, option in declared(group).items())
        lines += [f"{group.__doc__}:", *described, ""]
    return with_keywords(function, keywords, "\n".join(lines))

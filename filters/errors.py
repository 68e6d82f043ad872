"""The exception for a user's mistake, and the wording that all such errors share."""

import difflib
import re
from collections.abc import Collection, Iterable, Sequence

# Text in backquotes is a shell command, whose flags stay as they are.
_FLAG = re.compile(
    r"`[^`]*`|(?<![^\s(])--(?P<name>[a-z]+(?:-[a-z]+)*)(?![\w/-]|\.\w)"
    r"(?:[ =](?P<value>-?\d[\w.,/+-]*\w|\d|"
    r"(?:pairs|folders|channels|gpu|mnist|cifar\d+)(?![\w-])))?"
)


class InputError(ValueError):
    """Bad input. The message names the value, what was expected and what to do.

    Messages are written with the command's flags, as in `--train-size 50`. In Python they read as
    keywords, as in `train_size=50`.
    """

    shows_flags = False
    """Set while the `qpf` command runs."""

    def __str__(self) -> str:
        message = super().__str__()
        return message if self.shows_flags else _FLAG.sub(_as_keyword, message)


def did_you_mean(given: str, choices: Iterable[str]) -> str:
    """Return " Did you mean 'x'?" for the choice that is spelt most like `given`, or else ""."""
    by_lower_case = {choice.lower(): choice for choice in choices}
    near = difflib.get_close_matches(given.lower(), by_lower_case, n=1)
    return f" Did you mean {by_lower_case[near[0]]!r}?" if near else ""


def join_names(names: Sequence[str], most: int = 6) -> str:
    """Return names joined by commas, less the middle ones if there are more than `most`."""
    shown = names if len(names) <= most else [*names[: most - 3], "...", *names[-2:]]
    return ", ".join(name[:80] for name in shown)


def one_of(what: str, value: str, choices: Collection[str]) -> str:
    """Return `value`, or refuse it if it is not among the `choices`."""
    if value in choices:
        return value
    hint = did_you_mean(value, choices)
    raise InputError(f"Unknown {what} {value!r}. Use one of {', '.join(choices)}.{hint}")


def _as_keyword(match: re.Match[str]) -> str:
    if not match["name"]:
        return match[0]
    keyword, value = match["name"].replace("-", "_"), match["value"]
    if value is None:
        return f"`{keyword}`"
    numbers = re.split("[,x/]", value)
    if not all(re.fullmatch(r"-?[\d.]+(e[+-]?\d+)?", number) for number in numbers):
        return f"{keyword}={value!r}"
    return f"{keyword}={value if len(numbers) == 1 else '(' + ', '.join(numbers) + ')'}"

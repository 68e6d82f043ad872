"""The exception for a user's mistake, and the wording that all such errors share."""

import difflib
import re
from collections.abc import Iterable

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

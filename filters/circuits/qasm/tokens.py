"""The tokens of an OpenQASM file, and the limits on the work of reading them."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from filters.circuits.text import MAX_GATES
from filters.errors import InputError

MAX_TOKENS = 100 * MAX_GATES
MAX_DEPTH = 100
MAX_TOKEN_LENGTH = 1000
END = ""

_TOKEN = re.compile(
    r"""
    (?P<comment> //.* | /\*(?s:.*?)\*/ | ^[ \t]*+@\w.* )  # An annotation changes no gate either.
    | 0[xXbo]\w+ | (?: \d[\d_]*\.?[\d_]* | \.\d[\d_]* ) (?: [eE][+-]?\d+ )?
    | \$?\w+ | "[^"\n]*" | '[^'\n]*' | /\*(?s:.*) | \*\* | -> | \S
    """,
    re.VERBOSE | re.MULTILINE,
)

Token = tuple[str, int]  # Its text and its position in the file.
Item = TypeVar("Item")


class QasmSyntaxError(InputError):
    """Text that breaks the grammar. The message gives its own line."""


class Tokens:
    """A stream of tokens, of which `current` is the next to be taken."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._source = self._scan()
        self._work = self._depth = 0
        self.current, self.position = END, 0

    def _scan(self) -> Iterator[Token]:
        for match in _TOKEN.finditer(self._text):
            if match.lastgroup == "comment":
                self.spend(1)
            elif len(match[0]) > MAX_TOKEN_LENGTH:
                self.current, self.position = match[0], match.start()
                raise self.unexpected(f"a name or number of up to {MAX_TOKEN_LENGTH:,} characters")
            else:
                yield match[0], match.start()

    def spend(self, work: int) -> None:
        """Add `work` to the total before it is done, and stop at the limit. Every loop calls it."""
        self._work += work
        if self._work > MAX_TOKENS:
            raise InputError(
                f"The file has over {MAX_TOKENS:,} names, numbers and symbols once its gate "
                "definitions, registers and modifiers are written out. Shorten it."
            )

    def take(self) -> str:
        """Move on by one token, and return the one that was current."""
        self.spend(1)
        taken = self.current
        self.current, self.position = next(self._source, (END, self.position))
        return taken

    def accept(self, text: str) -> bool:
        """Take the current token if it is `text`, and return whether it was."""
        return self.current == text and bool(self.take())

    def expect(self, text: str) -> None:
        """Take the current token, which must be `text`."""
        if not self.accept(text):
            raise self.unexpected(repr(text))

    def name(self) -> str:
        """Take a name, which may be that of a physical qubit such as `$2`."""
        if not (self.current.isidentifier() or re.fullmatch(r"\$[0-9]+", self.current)):
            raise self.unexpected("a name")
        return self.take()

    def listed(self, read: Callable[[], Item], end: str) -> list[Item]:
        """Take items between commas and then `end`, and return the items."""
        items = []
        while self.current != end:
            items.append(read())
            if not self.accept(","):
                break
        self.expect(end)
        return items

    def through(self, opening: str, closing: str) -> list[Token]:
        """Take and return all tokens up to the bracket that closes the next `opening`."""
        taken, depth = [], 0
        while self.current != END:
            taken.append((self.current, self.position))
            text = self.take()
            depth += (text == opening) - (text == closing)
            if text == closing and depth <= 0:
                return taken
        raise self.unexpected(repr(closing))

    @contextmanager
    def nested(self) -> Iterator[None]:
        """Count one level of nesting."""
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise InputError(
                f"Arithmetic or gate definitions are nested over {MAX_DEPTH} deep. Flatten them, "
                "and check that no gate calls itself."
            )
        yield
        self._depth -= 1

    @contextmanager
    def replay(self, tokens: list[Token]) -> Iterator[None]:
        """Read `tokens` again, then return to the present place."""
        place = self._source, self.current, self.position
        self._source = iter(tokens)
        self.take()
        with self.nested():
            yield
        self._source, self.current, self.position = place

    def line(self, position: int) -> int:
        """Return the number of the line that holds a position."""
        return self._text.count("\n", 0, position) + 1

    def unexpected(self, expected: str) -> QasmSyntaxError:
        """Return the error for a current token that is not the expected one."""
        found = repr(self.current[:20]) if self.current else "the end of the file"
        line = self.line(self.position)
        return QasmSyntaxError(f"line {line}: expected {expected}, found {found}")

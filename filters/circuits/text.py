"""Filter text: gates in the order applied, circuits side by side between bars."""

import re
from collections.abc import Iterable
from functools import lru_cache

from filters.angles import parse_angle
from filters.circuits.gates import Gate, Gates, gate_name, make_gate
from filters.errors import InputError

NO_GATES = "empty"
MAX_GATES = 10_000

_GAP = re.compile(r"[\s;]*")
_BLANK = re.compile(rf"(?:{NO_GATES}|identity)(?=[\s;]*(?:\||$))", re.IGNORECASE)
_GATE = re.compile(r"([A-Za-z]\w*)\s*(?:\[([^\[\]]*)\]\s*)?(?:\(([^()]*)\))?")
_EXPECTED = "Expected a gate such as CNOT(0,3) or CRY[pi/2](0,1)."

_gate_text = lru_cache(maxsize=4096)(Gate.__str__)


def format_circuits(circuits: Iterable[Gates]) -> str:
    """Return the canonical text of circuits side by side."""
    return " | ".join(" ".join(map(_gate_text, gates)) or NO_GATES for gates in circuits)


def parse_circuits(text: str) -> tuple[Gates, ...]:
    """Return the gates of each circuit in filter text. An error points at its place in the text."""
    circuits: list[list[Gate]] = [[]]
    position, written, count = 0, False, 0
    while True:
        position += len(_GAP.match(text, position)[0])  # type: ignore[index]
        if written and position == len(text):
            return tuple(map(tuple, circuits))
        if written and text[position] == "|":
            circuits.append([])
            position, written = position + 1, False
        elif not written and (blank := _BLANK.match(text, position)):
            position, written = blank.end(), True
        elif match := _GATE.match(text, position):
            try:
                circuits[-1].append(_read_gate(*match.groups()))
            except InputError as error:
                raise _error_at(str(error), text, position) from None
            position, written, count = match.end(), True, count + 1
            if count > MAX_GATES:
                raise InputError(f"The filter has over {MAX_GATES:,} gates. Use a shorter one.")
        else:
            raise _error_at(_EXPECTED, text, position)


def _read_gate(spelling: str, angles: str | None, wires: str | None) -> Gate:
    name = gate_name(spelling)
    if wires is None:
        raise InputError(f"{name} needs its wires in parentheses. {_EXPECTED}")
    if not re.fullmatch(r"\s*\d{1,6}\s*(,\s*\d{1,6}\s*)*", wires):
        raise InputError(f"({wires}) is not a list of wires. Use whole numbers from 0, like (0,3).")
    values = map(parse_angle, angles.split(",")) if angles else ()
    return make_gate(name, map(int, wires.split(",")), values)


def _error_at(message: str, text: str, position: int) -> InputError:
    start = max(0, position - 40)
    shown = re.sub(r"\s", " ", text[start : position + 30])
    caret = " " * (position - start) + "^"
    return InputError(f"{message} At character {position + 1}:\n  {shown}\n  {caret}")

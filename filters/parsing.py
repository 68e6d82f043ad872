"""Any way of naming one filter, to that filter."""

import os
import re
from typing import Any

from filters.circuits.functions import load_function
from filters.circuits.qasm import read_qasm
from filters.circuits.recording import from_function
from filters.circuits.text import parse_circuits
from filters.controls import CONTROLS
from filters.errors import InputError
from filters.filter import Filter, control, from_circuits
from filters.view import View


def parse(text: str | os.PathLike[str], **view_keywords: Any) -> Filter:
    """A filter from filter text, a control's name, `file.py:function` or `file.qasm`.

    The keywords are those of `View`: encoding, readout, kernel, stride, padding, color, noise,
    shots and seed.
    """
    if not isinstance(text, str | os.PathLike):
        raise InputError(
            f"{text!r} is not filter text. Pass a string such as 'CNOT(0,3)', or use "
            "filters.from_pennylane for a function."
        )
    return parse_under(os.fspath(text), View.of(**view_keywords))


def parse_under(text: str, view: View) -> Filter:
    """`parse` under a checked view."""
    name = text.strip()
    if not names_file(name):
        return parse_stored(text, view)
    if name.lower().endswith(".qasm"):
        return from_circuits((read_qasm(name),), view)
    return from_function(load_function(name), view)


def parse_stored(text: str, view: View) -> Filter:
    """Filter text or a control's name. It opens no file, so it is safe on text from a data file."""
    if (name := text.strip().lower()) in CONTROLS:
        return control(name, view)
    return from_circuits(parse_circuits(text), view)


def names_file(text: str) -> bool:
    """Whether a filter is given as a path, which a spec file would make relative to itself."""
    return bool(re.search(r"\.(qasm|py(\s*:[^/\\]*)?)$", text.strip(), re.IGNORECASE))

"""Escaping for each output format, so that names from users' files stay plain text."""

import re

_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
# A colon and an at sign would let GitHub turn a bare address into a link.
_MARKDOWN = re.compile(r"([\\`*_\[\]|~$#!@]|:(?=//)|(?<=www)\.|^[-+=]|(?<=^\d)[.)](?= ))")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})
_LATEX = str.maketrans(
    {
        **{character: f"\\{character}" for character in "&%$#_{}"},
        # Braces stop a bracket or a star from being read as an argument of the row break before it.
        **{character: f"{{{character}}}" for character in "[]*"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        "±": r"$\pm$",
    }
)


def plain(text: str) -> str:
    """Spell out line breaks, terminal escapes and changes of writing direction."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def spreadsheet(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would otherwise run as a formula."""
    text = plain(text)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def markdown(text: str) -> str:
    return _MARKDOWN.sub(r"\\\1", plain(text)).translate(_ENTITIES)


def latex(text: str) -> str:
    return plain(text).translate(_LATEX)

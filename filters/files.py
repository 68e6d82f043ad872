"""Read the text files that users write."""

import codecs
from pathlib import Path

from filters.errors import InputError

MAX_BYTES = 32 * 2**20


def read_text(path: str) -> str:
    """A file's text as editors save it: UTF-8 or UTF-16, with any byte-order mark or line end."""
    try:
        with Path(path).expanduser().open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    if len(data) > MAX_BYTES:
        raise InputError(f"{path} is over {MAX_BYTES >> 20} MB. Use a smaller file.")
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = data.decode("utf-16" if wide else "utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not text ({error.reason}). Save it as UTF-8.") from error
    return text.replace("\r\n", "\n").replace("\r", "\n")

"""Read the text files that users write."""

from pathlib import Path

from filters.errors import InputError

MAX_CHARACTERS = 32 * 2**20


def read_text(path: str | Path) -> str:
    """Return a UTF-8 file's text, without a byte-order mark and with plain line ends."""
    try:
        with Path(path).expanduser().open(encoding="utf-8-sig") as file:
            text = file.read(MAX_CHARACTERS + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text ({error.reason}). Save it as UTF-8.") from error
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"{path} is over {MAX_CHARACTERS >> 20} MB. Use a smaller file.")
    return text

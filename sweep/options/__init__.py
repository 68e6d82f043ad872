"""What a user asks for, from the command line, a TOML file or Python."""

from sweep.options.files import anchored
from sweep.options.model import DATA, VIEW, Flag, Options, flags
from sweep.options.values import FROM_PYTHON, arguments, flag_name

__all__ = [
    "DATA",
    "FROM_PYTHON",
    "VIEW",
    "Flag",
    "Options",
    "anchored",
    "arguments",
    "flag_name",
    "flags",
]

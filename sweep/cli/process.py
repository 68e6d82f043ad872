"""What the command changes in its own process. A call from Python changes none of this."""

import io
import logging
import sys

from filters.errors import InputError
from sweep import overrides
from sweep.cli.app import app
from sweep.execution.stopping import RayFailed
from sweep.training import backend


def run_command() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    with (
        # Warnings then go to standard error as plain lines, whatever a library does to the root.
        overrides.attribute(logging.getLogger("sweep"), "propagate", False),
        overrides.attribute(InputError, "shows_flags", True),
        overrides.attribute(backend, "owns_process", True),
    ):
        try:
            app(prog_name="qpf")
        except (InputError, RayFailed) as error:
            print(f"Error: {error}", file=sys.stderr)
            sys.exit(3 if isinstance(error, RayFailed) else 2)

"""What the command changes in its own process. A call from Python changes none of this."""

import atexit
import contextlib
import gc
import io
import logging
import sys

from filters.errors import InputError
from sweep import overrides
from sweep.cli.app import app
from sweep.execution.errors import RayFailed
from sweep.training import backend


class _StandardError(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Looked up each time, because the progress bar redirects it while it is showing.
        with contextlib.suppress(OSError):
            print(record.getMessage(), file=sys.stderr, flush=True)


def run_command() -> None:
    # Imports make millions of lasting objects. Searching them for garbage, as they are made and
    # again at exit, would take a fifth of a short command's time.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    log = logging.getLogger("sweep")
    with (
        overrides.attribute(log, "handlers", [_StandardError()]),
        overrides.attribute(log, "propagate", False),
        overrides.attribute(InputError, "shows_flags", True),
        overrides.attribute(backend, "owns_process", True),
    ):
        try:
            app(prog_name="qpf")
        except (InputError, RayFailed) as error:
            print(f"Error: {error}", file=sys.stderr)
            sys.exit(3 if isinstance(error, RayFailed) else 2)

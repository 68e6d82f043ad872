"""The `qpf` command. This module imports little, so that stop signals are handled at once."""

import atexit
import gc

from sweep.cli import signals


def main() -> None:
    # Imports make millions of lasting objects. Searching them for garbage, as they are made and
    # again at exit, would take a fifth of a short command's time.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    with signals.exiting_at_once():
        from sweep.cli.process import run_command

        run_command()

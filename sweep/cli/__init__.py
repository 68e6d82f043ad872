"""The `qpf` command. This module imports little, so that stop signals are handled at once."""

import contextlib
import os
import signal
import sys
from collections.abc import Iterator

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGUSR1, signal.SIGHUP)

__all__ = ["main"]


def main() -> None:
    with _ending_on_signals():
        from sweep.cli.commands import run_command

        run_command()


@contextlib.contextmanager
def _ending_on_signals() -> Iterator[None]:
    """On a stop signal, delete any half-written file and exit at once.

    An exception would print a traceback or, inside a native import, crash. `qpf run` installs its
    own handlers on top of these once it has work to store.
    """

    def end(number: int, frame: object) -> None:
        with contextlib.suppress(KeyError, AttributeError):
            sys.modules["sweep.storage.files"].remove_unfinished()
        os._exit(128 + number)

    # A signal that is ignored, as under nohup, stays ignored.
    wanted = [n for n in STOP_SIGNALS if signal.getsignal(n) not in (signal.SIG_IGN, None)]
    before = {number: signal.signal(number, end) for number in wanted}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)

"""What a run says on standard error, and how it hears that it should stop."""

import contextlib
import logging
import signal
import sys
import threading
import traceback
from collections.abc import Iterator
from types import FrameType

from sweep.cli import STOP_SIGNALS

_received: list[int] = []


class _StandardError(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Looked up each time, because the progress bar redirects it while it is showing.
        with contextlib.suppress(OSError):
            print(record.getMessage(), file=sys.stderr, flush=True)


@contextlib.contextmanager
def speaking(quiet: bool = False) -> Iterator[None]:
    """Send the package's log to standard error: warnings always, progress unless `quiet`."""
    log = logging.getLogger("sweep")
    before = log.level, log.propagate, log.handlers
    log.setLevel(logging.WARNING if quiet else logging.INFO)
    log.propagate, log.handlers = False, [_StandardError()]
    try:
        yield
    finally:
        log.setLevel(before[0])
        log.propagate, log.handlers = before[1:]


class Stopped(KeyboardInterrupt):
    def __init__(self, number: int) -> None:
        super().__init__(signal.Signals(number).name)
        self.number = number


def stopping() -> bool:
    """Whether a stop signal has come, whatever became of the exception that it raised."""
    return bool(_received)


def raise_if_stopped() -> None:
    """For loops to call: a library may have swallowed the exception that the signal raised."""
    if stopping():
        raise Stopped(_received[0])


@contextlib.contextmanager
def stoppable() -> Iterator[None]:
    """Raise `Stopped` on the first stop signal, and ignore more while the block tidies up."""

    def stop(number: int, frame: FrameType | None) -> None:
        _received.append(number)
        # Native modules crash if their import is interrupted, so `raise_if_stopped` follows it.
        files = (caller.f_code.co_filename for caller, _ in traceback.walk_stack(frame))
        if len(_received) == 1 and "<frozen importlib._bootstrap>" not in files:
            raise Stopped(number)

    before = {}
    if threading.current_thread() is threading.main_thread():
        # A signal that is ignored, as under nohup, stays ignored.
        wanted = [n for n in STOP_SIGNALS if signal.getsignal(n) not in (signal.SIG_IGN, None)]
        before = {number: signal.signal(number, stop) for number in wanted}
    try:
        yield
    except BaseException as error:
        # Native code that was interrupted may have raised something else in its place.
        if not isinstance(error, Stopped):
            raise_if_stopped()
        raise
    finally:
        _received.clear()
        for number, handler in before.items():
            signal.signal(number, handler)

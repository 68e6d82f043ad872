"""A request to stop a run. Only the command makes one, from its signal handler."""

import signal

requested: list[int] = []
"""The signals that have come."""


class Stopped(KeyboardInterrupt):
    def __init__(self, number: int) -> None:
        super().__init__(signal.Signals(number).name)
        self.number = number


def raise_if_stopped() -> None:
    """Loops call this, because a library may have swallowed the exception from the handler."""
    if requested:
        raise Stopped(requested[0])

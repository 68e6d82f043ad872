"""Private temporary folders that do not outlive a killed run for long."""

import contextlib
import fcntl
import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

_PREFIX = "qpf-ray-"
_LONGEST_PARENT = 16
"""Ray puts sockets three levels down, and a socket's path may have about 100 bytes."""


def _parent() -> Path:
    usual = tempfile.gettempdir()
    return Path(usual if len(os.fsencode(usual)) <= _LONGEST_PARENT else "/tmp")


@contextlib.contextmanager
def folder() -> Iterator[Path]:
    """A short folder that only this user can enter. Its lock shows that its run is alive."""
    with (
        tempfile.TemporaryDirectory(
            prefix=_PREFIX, dir=_parent(), ignore_cleanup_errors=True
        ) as name,
        _locked(Path(name)),
    ):
        yield Path(name)


def remove_abandoned() -> None:
    for path in _parent().glob(f"{_PREFIX}*"):
        with contextlib.suppress(OSError):
            about = path.lstat()
            # A folder that was only just made may not be locked yet.
            if about.st_uid == os.getuid() and time.time() - about.st_mtime > 1:
                with _locked(path):
                    shutil.rmtree(path)


@contextlib.contextmanager
def _locked(path: Path) -> Iterator[None]:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)

"""Private temporary folders that do not outlive a killed run for long."""

import contextlib
import fcntl
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from sweep.execution.ray import cleanup_process

_PREFIX = "qpf-ray-"
_LONGEST_PARENT = 16
"""Ray puts sockets three levels down, and a socket's path may have about 100 bytes."""


def _parent() -> Path:
    usual = tempfile.gettempdir()
    return Path(usual if len(os.fsencode(usual)) <= _LONGEST_PARENT else "/tmp")


@contextlib.contextmanager
def folder() -> Iterator[Path]:
    """Yield a folder with a short path that only this user can enter. It is locked while in use."""
    path = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=_parent()))
    command = [sys.executable, "-P", cleanup_process.__file__, str(path)]
    # In a group of its own, it is spared by Ctrl-C and by a kill of the driver's whole group.
    watcher = subprocess.Popen(command, stdin=subprocess.PIPE, process_group=0)
    with _locked(path):
        try:
            yield path
        finally:
            watcher.communicate(b"done")


def remove_abandoned() -> None:
    """Remove folders whose cleanup process was killed too, as when Slurm ends a whole job."""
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

"""Writing files so that a kill or a full disk leaves either the whole file or none of it."""

import contextlib
import errno
import os
import shutil
import socket
import time
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO

import psutil

from filters.errors import InputError

_PREFIX = ".tmp+"
_ABANDONED_AFTER_S = 3600


@contextlib.contextmanager
def writing(folder: Path) -> Iterator[None]:
    """Turn a refusal of the disk into a message."""
    try:
        yield
    except OSError as error:
        raise InputError(
            f"Cannot write to the output folder {folder}: {error.strerror or error}. Nothing that "
            "was stored is harmed. Fix that and run the same command again, or use another --out."
        ) from error


@contextlib.contextmanager
def staged(folder: Path, write: Callable[[BinaryIO], object]) -> Iterator[Path]:
    """A synced temporary file in `folder`, to be given its real name inside the block."""
    path = folder / f"{_PREFIX}{socket.gethostname()}+{os.getpid()}+{uuid.uuid4().hex[:8]}"
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        try:
            with path.open("wb") as file:
                write(file)
                file.flush()
                os.fsync(file.fileno())
            yield path
        finally:
            path.unlink(missing_ok=True)


def replace(source: Path, target: Path) -> None:
    target.parent.mkdir(exist_ok=True)
    source.replace(target)
    _sync(target.parent)


def write_whole(target: Path, write: Callable[[BinaryIO], object]) -> None:
    """Write a file that the user named. An older one stays until the new one is complete."""
    with staged(target.parent, write) as path:
        replace(path, target)


def claim(source: Path, target: Path) -> bool:
    """Name `source` as `target` unless that name is taken. Atomic, also on NFS and Lustre."""
    target.parent.mkdir(exist_ok=True)
    try:
        os.link(source, target)
    except FileExistsError:
        # NFS reports this too when it repeats a link whose reply was lost.
        return target.exists() and source.samefile(target)
    except OSError as error:
        if error.errno not in (errno.EPERM, errno.ENOTSUP, errno.ENOSYS):
            raise
        # FAT and mounted cloud drives have no hard links. They serve one writer at a time.
        if target.exists():
            return False
        source.replace(target)
    _sync(target.parent)
    return True


def set_aside(path: Path, root: Path) -> Path:
    """Keep a copy of a damaged file under `root/damaged`."""
    target = root / "damaged" / f"{path.parent.name}-{path.name}.{uuid.uuid4().hex[:6]}"
    target.parent.mkdir(exist_ok=True)
    return shutil.copyfile(path, target)


def remove_abandoned(folder: Path) -> None:
    """Delete the temporary files of writers that were killed."""
    for path in folder.glob(f"{_PREFIX}*"):
        _, host, pid, _ = path.name.split("+")
        with contextlib.suppress(FileNotFoundError):
            dead = host == socket.gethostname() and not psutil.pid_exists(int(pid))
            if dead or time.time() - path.stat().st_mtime > _ABANDONED_AFTER_S:
                path.unlink()


def _sync(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)

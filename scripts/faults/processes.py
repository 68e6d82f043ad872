"""Commands in sessions of their own, so that everything they start can be found and ended."""

import contextlib
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import psutil

QPF = (sys.executable, "-P", "-m", "sweep")


def wait_for(condition: Callable[[], Any], what: str, seconds: float = 180) -> Any:
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited {seconds} s for {what}.")
        time.sleep(0.05)
    return found


class Session:
    def __init__(
        self, command: Sequence[Any], env: Mapping[str, str] | None = None, **options: Any
    ) -> None:
        self._output = tempfile.TemporaryFile("a+")  # noqa: SIM115
        self.process = subprocess.Popen(
            [str(word) for word in command],
            env=os.environ | dict(env or {}),
            stdin=subprocess.DEVNULL,
            stdout=self._output,
            stderr=subprocess.STDOUT,
            start_new_session=True,
            **options,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.kill()
        self._output.close()

    def kill(self) -> None:
        while members := self.members():
            for member in members:
                with contextlib.suppress(psutil.NoSuchProcess):
                    member.kill()
        self.process.wait()

    def output(self) -> str:
        self._output.seek(0)
        return self._output.read()

    def members(self, name: str = "") -> list[psutil.Process]:
        """The living processes of this session whose name starts with `name`."""
        found = []
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error, ProcessLookupError):
                ours = os.getsid(process.pid) == self.process.pid
                if ours and process.status() != "zombie" and process.name().startswith(name):
                    found.append(process)
        return found

    def finish(self, seconds: float = 300) -> int:
        """Wait for the command, and insist that it leaves no process behind."""
        status = self.process.wait(seconds)
        wait_for(lambda: not self.members(), "the last process to end", 30)
        return status

"""A real Ray cluster on loopback, one core to a node."""

import contextlib
import secrets
import socket
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from faults.processes import Session, wait_for


def quiet_environment(home: Path) -> dict[str, str]:
    """Keeps `ray start` on loopback, behind a token, and from reporting anything anywhere."""
    # With this file in its home, Ray does not ask cloud metadata addresses about the machine.
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    return {
        "HOME": str(home),
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9",
        "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
    }


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return int(server.getsockname()[1])


class Cluster:
    def __init__(self, home: Path, running: contextlib.ExitStack, *head: str) -> None:
        self._home, self._running = home, running
        self.env = quiet_environment(home)
        port = free_port()
        self.address = f"127.0.0.1:{port}"
        command = [Path(sys.executable).with_name("ray"), "start", "--head", "--block", *head]
        command += [f"--port={port}", "--include-dashboard=false", f"--temp-dir={home / 'r'}"]
        command += ["--num-cpus=1", "--object-store-memory=200000000"]
        command += ["--dashboard-agent-listen-port=0", "--min-worker-port=0", "--max-worker-port=0"]
        self.head = self._start(command)

    def add_node(self) -> Session:
        return self._start(
            [sys.executable, "-P", Path(__file__).with_name("node.py"), self.address]
        )

    def _start(self, command: list[str | Path]) -> Session:
        node = self._running.enter_context(
            Session(command, self.env | {"PYTHONUNBUFFERED": "1"}, cwd=self._home)
        )
        wait_for(
            lambda: "runtime started" in node.output() or node.process.poll(), "a node to start"
        )
        if node.process.poll():
            raise RuntimeError(node.output())
        return node


@contextlib.contextmanager
def cluster(*head: str) -> Iterator[Cluster]:
    with tempfile.TemporaryDirectory(dir="/tmp") as home, contextlib.ExitStack() as running:
        yield Cluster(Path(home), running, *head)

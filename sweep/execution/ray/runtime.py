"""Starting Ray privately, or joining a cluster, and leaving nothing behind."""

import contextlib
import importlib
import logging
import os
import secrets
import signal
import socket
import sys
import warnings
from collections.abc import Iterator
from typing import Any

from filters.errors import InputError
from sweep import overrides
from sweep.execution.ray import cleanup_process, scratch
from sweep.execution.stopping import SIGNALS, RayFailed

TESTED = "2.61"
_QUIET = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # Otherwise `uv run` uploads the working directory.
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    # Otherwise SIGTERM prints a native stack trace.
    "RAY_DISABLE_FAILURE_SIGNAL_HANDLER": "1",
}
_PRIVATE = {
    # Despite its name, this is what selects loopback on Linux too.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_AUTH_MODE": "token",
    # One for the whole process, because Ray's native library reads it only once.
    "RAY_AUTH_TOKEN": secrets.token_hex(32),
    # Ray would kill workers whenever the whole machine is short of memory, whoever caused it.
    "RAY_memory_monitor_refresh_ms": "0",
    # Otherwise renaming a process wipes its environment, by which the cleanup process knows it.
    "SPT_NOENV": "1",
    # Otherwise a process that is ready a moment before its socket waits a whole second.
    "RAY_raylet_client_connect_timeout_milliseconds": "10",
    "RAY_raylet_client_num_connect_attempts": "1000",
    # Otherwise Ray records tasks for a dashboard that is not there, which delays its stop.
    "RAY_task_events_report_interval_ms": "0",
    # Otherwise jobs and their events pass through the raylet. If that dies while one is being
    # fetched, Ray ends the driver without a word.
    "RAY_max_direct_call_object_size": str(128 << 20),
    "RAY_task_rpc_inlined_bytes_limit": str(128 << 20),
    # Otherwise large data is refused if /dev/shm is small, and on macOS. Workers only read it.
    "RAY_OBJECT_STORE_ALLOW_SLOW_STORAGE": "1",
    "RAY_ENABLE_MAC_LARGE_OBJECT_STORE": "1",
}
_OBJECT_STORE_SPARE_BYTES = 1 << 30
"""Room for checkpoints and results in flight. Pages that are never touched cost nothing."""


def import_ray() -> None:
    """Import Ray with our settings, which its native library reads as it is loaded."""
    with overrides.environment(_QUIET):
        importlib.import_module("ray")


def already_running() -> bool:
    return "ray" in sys.modules and bool(sys.modules["ray"].is_initialized())


@contextlib.contextmanager
def private(cores: int, gpus: int, data_bytes: int) -> Iterator[None]:
    """Run a Ray that listens and connects on loopback only, behind a fresh token."""
    with (
        overrides.environment(_QUIET | _PRIVATE),
        scratch.folder() as folder,
        contextlib.ExitStack() as run,
    ):
        _enter_internal(run, "confined_to_this_machine")
        local = _connected(
            address="local",
            include_dashboard=False,
            num_cpus=cores,
            num_gpus=gpus,
            object_store_memory=data_bytes + _OBJECT_STORE_SPARE_BYTES,
            _temp_dir=str(folder / "r"),
        )
        with overrides.environment({cleanup_process.MARK: str(folder)}), _deaf_to_stop_signals():
            try:
                run.enter_context(local)
            except InputError:
                raise
            except Exception as error:
                cause = str(error).strip().partition("\n")[0][:300].rstrip(".")
                raise RayFailed(
                    f"Ray could not start: {cause}. Try again, or train in this process with "
                    "--workers 0."
                ) from error
        yield


@contextlib.contextmanager
def _deaf_to_stop_signals() -> Iterator[None]:
    """Processes that this thread starts in the block get no stop signal. The driver ends them.

    Slurm and terminals signal a whole group. If that ended Ray's head while Ray starts, Ray would
    wait half a minute for it, and let no other thread of the driver run.
    """
    before = signal.pthread_sigmask(signal.SIG_BLOCK, SIGNALS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


@contextlib.contextmanager
def joined(address: str) -> Iterator[None]:
    if address == "local" or "://" in address:
        raise InputError(
            f"--address {address} is not supported. Run qpf on a node of the cluster, with the "
            "head's HOST:PORT or `auto`."
        )
    with overrides.environment(_QUIET), contextlib.ExitStack() as run:
        from ray.exceptions import AuthenticationError

        try:
            if address != "auto":
                # Ray itself keeps trying a dead address for minutes.
                host, _, port = address.rpartition(":")
                socket.create_connection((host.strip("[]"), int(port)), timeout=5).close()
            run.enter_context(_connected(address=address))
        except InputError:
            raise
        except (OSError, ValueError, OverflowError, RuntimeError, AuthenticationError) as error:
            cause = str(error).partition("\n")[0]
            remedy = "Give the head's HOST:PORT, and the cluster's RAY_AUTH_MODE and RAY_AUTH_TOKEN"
            if cause.startswith("Version mismatch"):
                cause = " ".join(str(error).split())
                remedy = "Use the cluster's releases of Ray and Python"
            raise InputError(
                f"Cannot join a Ray cluster at {address}: {cause}. {remedy}."
            ) from error
        yield


def _enter_internal(stack: contextlib.ExitStack, name: str) -> None:
    """Enter one of the contexts in `internals`, which another release of Ray may break."""
    try:
        from sweep.execution.ray import internals

        stack.enter_context(getattr(internals, name)())
    except (ImportError, AttributeError) as error:
        raise InputError(
            f"qpf cannot keep Ray {sys.modules['ray'].__version__} to itself ({error}). Install "
            f"the tested release with `pip install 'ray=={TESTED}.*'`, or use --workers 0."
        ) from error


@contextlib.contextmanager
def _connected(**options: Any) -> Iterator[None]:
    import ray

    try:
        with (
            contextlib.ExitStack() as quiet,
            # `ray.init` replaces both of these.
            overrides.environment({"PYTHONBREAKPOINT": os.environ.get("PYTHONBREAKPOINT", "")}),
            overrides.attribute(sys, "excepthook", sys.excepthook),
            warnings.catch_warnings(action="ignore", category=FutureWarning),
        ):
            _enter_internal(quiet, "without_uploads_or_reports")
            ray.init(logging_level=logging.CRITICAL, log_to_driver=False, **options)
        yield
    finally:
        ray.shutdown()

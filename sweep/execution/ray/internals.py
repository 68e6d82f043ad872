"""All our use of Ray's private API. If Ray renames one of these, it raises rather than leaks."""

import contextlib
from collections.abc import Iterator
from typing import Any

from ray._private import node, ray_constants, services, worker
from ray._raylet import AuthenticationTokenLoader, Config

from sweep import overrides

_kill_all_processes: Any = node.Node.kill_all_processes
_start_ray_process: Any = services.start_ray_process

_WITHOUT_AGENTS = (
    # A raylet insists on two agents. `cat` waits on its pipe, and so ends with the raylet.
    "--dashboard_agent_command=cat",
    "--runtime_env_agent_command=cat",
    # This port is how an agent says that its service is not in use.
    "--metrics-agent-port=-1",
    "--metrics_export_port=-1",
    "--dashboard_agent_listen_port=-1",
    "--runtime_env_agent_port=-1",
)


def _do_nothing(*arguments: object, **keywords: object) -> None:
    pass


def _kill_at_once(ours: node.Node, **options: Any) -> None:
    """A private Ray has nothing to save, and would wait a second for each of its processes."""
    _kill_all_processes(ours, **options | {"allow_graceful": False})


def _start_without_agents(command: list[str], kind: str, **options: Any) -> Any:
    """Nothing here uses the agents, and a raylet gives up if they take 15 s to import."""
    extra = _WITHOUT_AGENTS if kind == ray_constants.PROCESS_TYPE_RAYLET else ()
    return _start_ray_process([*command, *extra], kind, **options)


_CONFINED = (
    # The API server asks cloud metadata addresses about the machine, even with usage
    # statistics off. The next two only serve autoscaling and log forwarding.
    (node.Node, "start_api_server", _do_nothing),
    (node.Node, "start_monitor", _do_nothing),
    (node.Node, "start_log_monitor", _do_nothing),
    (node.Node, "kill_all_processes", _kill_at_once),
    (services, "start_ray_process", _start_without_agents),
    # Inside a Ray job, workers would wait for an agent to set up what they inherit anyway.
    (worker, "_maybe_modify_runtime_env", _do_nothing),
)


@contextlib.contextmanager
def confined_to_this_machine() -> Iterator[None]:
    """Make `ray.init` use loopback and the token in the environment, and call nothing outside."""
    with contextlib.ExitStack() as changes:
        # Ray was imported, and perhaps used, before that environment was set.
        changes.enter_context(overrides.attribute(ray_constants, "ENABLE_RAY_CLUSTER", False))
        Config.initialize("")
        AuthenticationTokenLoader.instance().reset_cache()
        changes.callback(AuthenticationTokenLoader.instance().reset_cache)
        for owner, name, replacement in _CONFINED:
            changes.enter_context(overrides.attribute(owner, name, replacement))
        yield


@contextlib.contextmanager
def without_uploads_or_reports() -> Iterator[None]:
    """Keep `ray.init` from uploading a `uv run` folder, and from printing dead processes' logs."""
    with (
        overrides.attribute(ray_constants, "RAY_ENABLE_UV_RUN_RUNTIME_ENV", False),
        overrides.attribute(worker, "listen_error_messages", _do_nothing),
    ):
        yield

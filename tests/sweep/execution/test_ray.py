"""Sweeps on real Ray."""

import ipaddress
import os
import re
import shutil
import signal
import sys
from pathlib import Path
from unittest.mock import Mock

import nbformat
import pytest
from nbclient import NotebookClient

import sweep
from faults.cluster import cluster, free_port
from faults.kinds import KINDS
from faults.processes import QPF, Session, wait_for
from faults.trial import Trial, check_same_rows, rows, undisturbed, write_data
from sweep.options import arguments

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="watches processes through /proc")


@pytest.fixture
def small(quick):
    return {**quick, "workers": 2, "gates": "CNOT", "depth": 1}


def finished(command, env=None, status=0, **options):
    with Session(command, env, **options) as session:
        assert session.finish() == status, session.output()
        return session.output()


@pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")
def test_a_local_run_is_quiet_and_stays_on_loopback(small, tmp_path):
    home = tmp_path / "a folder with spaces"
    home.mkdir()
    for name in ("filters", "sweep", "keras"):
        (home / f"{name}.py").write_text("raise SystemExit('the user\\'s own file was imported')")
    log = tmp_path / "calls"
    strace = ["strace", "-f", "--seccomp-bpf", "-e", "trace=bind,connect,sendto,sendmsg", "-o", log]
    output = finished([*strace, *QPF, "run", *arguments(small), "--quiet"], cwd=home)
    assert output.startswith("digits") and not re.search("(?i)tensorflow|ray\\b|warn|xla", output)

    calls = re.findall(r'(\w+)\(.*inet_(?:addr\(|pton\(AF_INET6, )"([^"]+)"', log.read_text())
    assert {"bind", "connect"} <= {call for call, _ in calls}
    for _, text in calls:
        assert ipaddress.ip_address(text.removeprefix("::ffff:")).is_loopback, text

    sweep.run(**small | {"workers": 0, "out": tmp_path / "here"})
    check_same_rows(rows(small["out"]), rows(tmp_path / "here"))


def test_a_signal_to_the_whole_group_stops_a_ray_that_is_starting(small):
    with Session([*QPF, "run", *arguments(small)]) as session:
        wait_for(lambda: session.members("gcs_server"), "Ray's head")
        os.killpg(session.process.pid, signal.SIGTERM)
        # Ray would wait 30 s for a head that the signal had ended.
        assert session.finish(28) == 128 + signal.SIGTERM, session.output()
        assert "again to resume" in session.output() and "Traceback" not in session.output()


CODE = """
import keras, numpy as np, pennylane as qml
import config

angles = np.random.uniform(0, 6, (1, 4))
body = keras.layers.Dense(config.WIDTH)

class Scaled(keras.layers.Layer):
    def call(self, x):
        return x * config.WIDTH

def circuit(pixels):
    qml.AngleEmbedding(pixels, range(4), rotation="Y")
    qml.RandomLayers(angles, range(4))

def build(shape, classes):
    layers = [keras.layers.Flatten(), body, Scaled(), keras.layers.Dense(classes)]
    return keras.Sequential([keras.Input(shape), *layers])
"""


def test_workers_and_a_later_process_see_one_circuit_and_one_model(quick, tmp_path, jobs):
    (tmp_path / "mine.py").write_text(CODE)
    (tmp_path / "config.py").write_text("WIDTH = 3")
    own = {"filter": f"{tmp_path}/mine.py:circuit", "model": f"{tmp_path}/mine.py:build"}
    finished([*QPF, "run", *arguments(quick | own | {"workers": 2})])
    assert len(sweep.run(**quick | own)) == 3 and not jobs
    sweep.run(**quick | own | {"out": tmp_path / "here"})
    check_same_rows(rows(quick["out"]), rows(tmp_path / "here"))


def test_a_worker_on_jax_trains_but_refuses_a_module_that_drew_other_angles(quick, tmp_path):
    (tmp_path / "drawn.py").write_text(
        "import numpy, pennylane\nscale = numpy.random.default_rng().random()\n"
        "def circuit(x): pennylane.RY(scale * float(x[0]), 0)"
    )
    options = {name: str(value) for name, value in quick.items()} | {"workers": 1}
    script = f"import drawn, sweep; sweep.run(**{options}, filter=drawn.circuit)"
    output = finished([sys.executable, "-c", script], {"KERAS_BACKEND": "jax"}, cwd=tmp_path)
    assert "no longer does what it did" in output
    assert set(rows(quick["out"])["filter"]) == {"raw", "identity"}
    assert rows(quick["out"])["versions"].str.contains("jax").all()


def test_it_runs_twice_in_a_notebook(small):
    options = {name: str(value) for name, value in small.items()} | {"workers": 1}
    cells = [
        "import os, pennylane, ray, psutil, sweep; before = dict(os.environ)",
        f"assert len(sweep.run(**{options})) == 14",
        f"assert len(sweep.run(**{options | {'seeds': 2}})) == 28",
        "assert not ray.is_initialized()",
        "assert dict(os.environ) == before, set(os.environ.items()) ^ set(before.items())",
        "assert not psutil.Process().children()",
    ]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    NotebookClient(notebook, timeout=300).execute()
    assert len(rows(small["out"])) == 28


def test_a_cluster_with_gpus_that_keras_cannot_use(small, tmp_path):
    command = [*QPF, "run", *arguments({k: v for k, v in small.items() if k != "workers"})]
    hidden = {"CUDA_VISIBLE_DEVICES": ""}
    with cluster("--num-gpus=1") as ray:
        joining = [*command, "--address", ray.address]
        assert ".[cuda]" in finished([*joining, "--device", "gpu"], ray.env | hidden, status=2)
        assert "runs on the CPU" in finished(joining, ray.env | hidden)
        assert set(rows(small["out"])["device"]) == {"cpu"}
        large = [*joining, "--model", "cnn", "--resize", 64, "--memory", "1GB"]
        assert "the largest node has 1.0 GB" in finished(large, ray.env | hidden, status=2)
        stranger = ray.env | {"RAY_AUTH_TOKEN": "wrong"}
        assert "RAY_AUTH_TOKEN" in finished([*joining, "--shots", 2], stranger, status=2)


def test_good_gpus_get_a_worker_each_in_a_ray_that_the_script_started(small, tmp_path):
    script = Path(__file__).with_name("logical_gpus.py")
    with cluster("--num-gpus=4") as ray:
        said = finished([sys.executable, script, ray.address, small["data"], tmp_path], ray.env)
    assert "one of the GPUs, which is left out. It is broken." in said
    used = {path.name for path in tmp_path.glob("gpu-*")}
    assert used and used <= {"gpu-1", "gpu-2"}
    assert len(rows(tmp_path / "out")) == 4


def test_a_worker_whose_gpu_ran_out_of_memory_is_replaced(small, tmp_path):
    script = [sys.executable, Path(__file__).with_name("logical_gpus.py")]
    with cluster("--num-gpus=2") as ray:
        finished([*script, ray.address, small["data"], tmp_path, "--cramped"], ray.env)
    # A job builds its model twice. The worker that ran out of memory got no second job.
    assert (tmp_path / "failures").read_text() == "xx"
    assert len(rows(tmp_path / "out")) == 4


def test_another_release_of_ray_is_named(small, monkeypatch):
    import ray
    from ray._private import node

    monkeypatch.delattr(node.Node, "start_api_server")
    monkeypatch.setattr(ray, "init", Mock(side_effect=AssertionError))
    with pytest.raises(sweep.InputError, match=r"pip install 'ray==2.61.\*'"):
        sweep.run(**small)
    ray.init.side_effect = RuntimeError(
        "Version mismatch: The cluster has:\n  Ray: 2.9\n  Python: 3"
    )
    with pytest.raises(sweep.InputError, match=r"Ray: 2.9 Python: 3. Use the cluster's"):
        sweep.run(**small, address="auto")


def test_a_dead_address_is_bad_input(small):
    with pytest.raises(sweep.InputError, match="Cannot join"):
        sweep.run(**small, address=f"127.0.0.1:{free_port()}")


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    folder = tmp_path_factory.mktemp("faults")
    images = write_data(folder / "digits.npz")
    return images, undisturbed(images, folder / "undisturbed")


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        # A second worker costs an import of Keras at each start, so only some have one.
        ("kill-driver", ("--workers", 1)),
        ("stop-by-signal", ("--workers", 1)),
        ("kill-raylet", ("--workers", 1)),
        ("kill-worker", ()),
        ("kill-cluster-node", ()),
    ],
)
def test_a_fault_loses_nothing(reference, tmp_path, kind, options):
    images, expected = reference
    trial = Trial(images, tmp_path / "out", 0)
    trial.sweep += options
    with trial.closing:
        KINDS[kind](trial)
        trial.check(expected)


WITHOUT_RAYLET = """
import psutil, ray
from sweep.execution.ray import runtime

with runtime.private(1, 0, 0):
    event = ray.remote(lambda: bytes(30 << 20)).remote()
    ray.wait([event])
    family = {one.name(): one for one in psutil.Process().children(recursive=True)}
    family["raylet"].kill()
    print(len(ray.get(event)) >> 20, "MB.", "Agents:", sum("Agent" in name for name in family))
"""


def test_ray_needs_no_agent_even_in_a_job_and_no_raylet_to_hand_over_an_event():
    job = {"RAY_JOB_CONFIG_JSON_ENV_VAR": '{"runtime_env": {"env_vars": {"A": "b"}}}'}
    assert "30 MB. Agents: 0" in finished([sys.executable, "-P", "-c", WITHOUT_RAYLET], job)


LEAKING = """
import os, keras, numpy as np

def build(shape, classes):
    if os.environ.get("TF_NUM_INTRAOP_THREADS"):
        vars(np).setdefault("leaked", []).append(np.ones(170 << 20, np.uint8))
        with open(os.environ["BUILDERS"], "a") as builders:
            print(os.getpid(), file=builders)
    layers = [keras.layers.Flatten(), keras.layers.Dense(classes, "softmax")]
    return keras.Sequential([keras.Input(shape), *layers])
"""


def test_a_worker_that_has_grown_is_replaced(quick, tmp_path):
    (tmp_path / "leaking.py").write_text(LEAKING)
    builders = tmp_path / "builders"
    own = {"filter": ["CNOT(0,1)", "CNOT(0,2)"], "model": f"{tmp_path}/leaking.py:build"}
    command = [*QPF, "run", *arguments(quick | own | {"workers": 1, "epochs": 1})]
    assert "replaced" not in finished(command, {"BUILDERS": str(builders)})
    assert len(rows(quick["out"])) == 4
    first, *others = builders.read_text().split()
    assert others[0] == first != others[-1]

"""The few things that differ between Keras's back ends. Keras is imported only when asked for."""

import contextlib
import gc
import importlib.util
import json
import logging
import os
import platform
import re
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

import sweep
from filters.errors import InputError
from sweep import overrides
from sweep.spec.arrays import Floats

log = logging.getLogger(__name__)

Tensor = Any

INSTALL_CUDA = (
    "Install CUDA support from the project's folder with `pip install '.[cuda]'`, or with "
    "`pip install '.[jax-cuda]'` and KERAS_BACKEND=jax."
)

owns_process = False
"""True in the command and in workers. Only then is anything global changed for good."""

_ALIGNMENT = 64
_NO_AUTOTUNING = "--xla_gpu_autotune_level=0 --xla_gpu_enable_triton_gemm=false"
"""On a GPU, XLA would compile and time many kernels for each product, for longer than we train."""
_UNUSED_WITH_TENSORFLOW = ("jax", "matplotlib", "pandas", "scipy", "sklearn")


@dataclass(frozen=True)
class Device:
    name: str
    """`cpu` or `gpu`."""
    memory: int | None = None
    """The bytes of a GPU that the back end may use."""
    why_no_gpu: str = ""


def claim_process(threads: int, gpu: bool) -> None:
    """Set up a process that does nothing but train, and import Keras there as fast as can be."""
    global owns_process
    owns_process = True
    for name in ("TF_NUM_INTRAOP_THREADS", "OMP_NUM_THREADS", "NPROC", "PJRT_NPROC"):
        os.environ[name] = str(threads)
    os.environ["TF_NUM_INTEROP_THREADS"] = "1"
    if platform.machine() == "x86_64":
        # TensorFlow leaves oneDNN off without AVX-512, yet convolutions gain much from it too.
        os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
    if not gpu:
        # Ray leaves the GPUs visible to workers that were given none.
        os.environ.update(CUDA_VISIBLE_DEVICES="-1", JAX_PLATFORMS="cpu")
    with _hidden(_UNUSED_WITH_TENSORFLOW if chosen_name() == "tensorflow" else ()):
        gc.disable()
        keras()
    gc.freeze()
    gc.enable()


@cache
def chosen_name() -> str:
    """Return the back end that Keras has, or will get from KERAS_BACKEND or else keras.json."""
    if "keras" in sys.modules:
        return str(sys.modules["keras"].backend.backend())
    if chosen := os.environ.get("KERAS_BACKEND"):
        return chosen
    installed = [name for name in ("tensorflow", "jax") if importlib.util.find_spec(name)]
    usual = installed[0] if installed else "tensorflow"
    path = Path(os.environ.get("KERAS_HOME", "~/.keras"), "keras.json").expanduser()
    try:
        wanted = str(json.loads(path.read_bytes()).get("backend", usual))
    except (OSError, ValueError, AttributeError):
        return usual
    if wanted not in (*installed, "tensorflow"):
        log.warning(
            "%s asks for %s, which qpf cannot train on here. Using %s.", path, wanted, usual
        )
    return wanted if wanted in installed else usual


@contextlib.contextmanager
def standard_settings() -> Iterator[None]:
    """Use Keras's defaults and full float32 products in the block, then restore the caller's.

    Results must not depend on keras.json, or on anything else that no trial's id covers.
    """
    config = keras().config
    settings = [
        (config.dtype_policy, config.set_dtype_policy, "float32"),
        (config.floatx, config.set_floatx, "float32"),
        (config.epsilon, config.set_epsilon, 1e-7),
        (config.image_data_format, config.set_image_data_format, "channels_last"),
    ]
    with contextlib.ExitStack() as restoring:
        if name() == "jax":
            restoring.enter_context(_library().default_matmul_precision("highest"))
        else:
            gpu, logger = _library().config.experimental, _library().get_logger()
            tf32 = gpu.tensor_float_32_execution_enabled, gpu.enable_tensor_float_32_execution
            # Its log would warn of every cohort that is compiled.
            settings += [(*tf32, False), (lambda: logger.level, logger.setLevel, "ERROR")]
        for read, write, value in settings:
            restoring.callback(write, read())
            write(value)
        yield


@contextlib.contextmanager
def _hidden(modules: tuple[str, ...]) -> Iterator[None]:
    """Hide modules from Keras, which would spend a third of its start-up importing them."""
    absent = [name for name in modules if name not in sys.modules]
    sys.modules.update(dict.fromkeys(absent))  # type: ignore[arg-type]
    try:
        yield
    finally:
        for name in absent:
            del sys.modules[name]


@cache
def keras() -> Any:
    """Return Keras. If this imports it, its back end takes GPU memory only as needed."""
    if chosen_name() not in ("tensorflow", "jax"):
        raise InputError(
            f"Keras runs on {chosen_name()} here. Set KERAS_BACKEND to tensorflow or jax."
        )
    if "keras" in sys.modules:
        return sys.modules["keras"]
    # XLA reads this when it first compiles. The last flag wins, and anything else names a file.
    flags = os.environ.get("XLA_FLAGS", "").strip()
    if owns_process and flags[:2] in ("", "--"):
        os.environ["XLA_FLAGS"] = f"{_NO_AUTOTUNING} {flags}"
    usual = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
    usual |= {"TF_CPP_MIN_LOG_LEVEL": "3"} if owns_process else {}
    values = {key: os.environ.get(key, value) for key, value in usual.items()}
    with (
        overrides.environment(values | {"KERAS_BACKEND": chosen_name()}),
        _muted() if owns_process else contextlib.nullcontext(),
    ):
        module = importlib.import_module("keras")
        library = sys.modules[chosen_name()]
        if chosen_name() == "jax":
            # JAX reads its variables when it first looks for devices.
            library.devices()
        else:
            for gpu in library.config.list_physical_devices("GPU"):
                # This is refused if the calling program has used the GPU already.
                with contextlib.suppress(RuntimeError):
                    library.config.experimental.set_memory_growth(gpu, True)
    return module


@contextlib.contextmanager
def _muted() -> Iterator[None]:
    """Discard standard error, where TensorFlow writes before it has read its own log level."""
    kept = os.dup(2)
    with Path(os.devnull).open("wb") as nowhere:
        os.dup2(nowhere.fileno(), 2)
    try:
        yield
    finally:
        os.dup2(kept, 2)
        os.close(kept)


def name() -> str:
    return str(keras().backend.backend())


def _library() -> Any:
    return sys.modules[name()]


def best_device(expecting_gpu: bool) -> Device:
    """Return the first GPU that the back end can use, or else the CPU."""
    if name() == "jax":
        first = _library().local_devices()[0]
        if first.platform == "gpu":
            return Device("gpu", first.memory_stats()["bytes_limit"])
    elif _library().config.list_logical_devices("GPU"):
        from tensorflow.python.client.device_lib import list_local_devices

        first = next(found for found in list_local_devices() if found.device_type == "GPU")
        return Device("gpu", first.memory_limit)
    return Device("cpu", why_no_gpu=_why_no_gpu() if expecting_gpu else "")


def _why_no_gpu() -> str:
    """Return the back end's own reason. It gives that only once, so a new process asks."""
    look = "devices('gpu')" if name() == "jax" else "config.list_physical_devices('GPU')"
    command = [sys.executable, "-P", "-c", f"import {name()}; {name()}.{look}"]
    loud = os.environ | {"TF_CPP_MIN_LOG_LEVEL": "0"}
    said = subprocess.run(
        command, env=loud, capture_output=True, text=True, errors="replace"
    ).stderr
    lines = (line.rpartition("] ")[2] for line in said.splitlines() if not line.startswith(" "))
    reasons = dict.fromkeys(line for line in lines if re.search("(?i)cuda|gpu", line))
    return f"{name()} says: {' '.join([*reasons][-3:])[:600]}" if reasons else ""


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """Return `function` compiled whole by XLA, once for each shape of its arguments."""
    if name() == "jax":
        return _library().jit(function)  # type: ignore[no-any-return]
    return _library().function(function, jit_compile=True, autograph=False)  # type: ignore[no-any-return]


def recorded(function: Callable[..., Any]) -> Callable[..., Any]:
    """Return `function` as a graph of ready-made operations, which spares XLA's compiling.

    That is quicker for a few large operations on a CPU. JAX has no such graphs, and compiles.
    """
    if name() == "jax":
        return compiled(function)
    return _library().function(function, autograph=False)  # type: ignore[no-any-return]


def take(array: Tensor, indexes: Tensor, axis: int = 0) -> Tensor:
    """`keras.ops.take` for indexes that are in range. Its checks slow down tracing and steps."""
    if name() == "jax":
        return _library().numpy.take(array, indexes, axis=axis, mode="clip")
    return _library().gather(array, indexes, axis=axis)


def shareable(shape: tuple[int, ...]) -> Floats:
    """Return a zeroed array, aligned so that `shared` need not copy it."""
    size = int(np.prod(shape))
    room = np.zeros(size + _ALIGNMENT // 4, np.float32)
    skip = -room.ctypes.data % _ALIGNMENT // 4
    return room[skip : skip + size].reshape(shape)


def shared(array: Floats, device: Device) -> Tensor:
    """Return a `shareable` array as a tensor. On the CPU both are the same memory."""
    if name() == "jax":
        return _library().device_put(array)
    tensor = _library().experimental.dlpack.from_dlpack(array.__dlpack__())
    # Without the explicit copy, TensorFlow would send the array to the GPU at every call.
    with _library().device(f"{device.name}:0"):
        return _library().identity(tensor)


@cache
def versions() -> str:
    """Return the libraries' versions, as the results' `versions` column gives them."""
    from importlib import metadata

    # TensorFlow goes by several distribution names, such as tensorflow-cpu, so it is asked itself.
    known = {"qpf-sweep": sweep.__version__, "keras": keras().__version__}
    known[name()] = _library().__version__
    known |= {one: metadata.version(one) for one in ("pennylane", "numpy", "ray")}
    return ", ".join(f"{package} {version}" for package, version in known.items())

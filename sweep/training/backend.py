"""The few things that differ between Keras's back ends. Keras is imported only when asked for."""

import contextlib
import gc
import importlib
import importlib.metadata
import importlib.util
import json
import logging
import os
import platform
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from filters.errors import InputError

log = logging.getLogger(__name__)

Tensor = Any

INSTALL_CUDA = (
    "Install CUDA support from the project's folder with `pip install '.[cuda]'`, or with "
    "`pip install '.[jax-cuda]'` and KERAS_BACKEND=jax."
)

_ALIGNMENT = 64
_UNUSED_WITH_TENSORFLOW = ("jax", "matplotlib", "pandas", "scipy", "sklearn")


@dataclass(frozen=True)
class Device:
    name: str
    """`cpu` or `gpu`."""
    memory: int | None = None
    """The bytes of a GPU that the back end may use."""


def claim_process(threads: int, gpu: bool) -> None:
    """Set up a process that does nothing but train, and import Keras there as fast as can be."""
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
    """The back end that Keras has here, or will get from KERAS_BACKEND or else keras.json."""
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
    """Keras's own defaults for the block, whatever keras.json or the calling program has set.

    Results must not depend on settings that no trial's id covers.
    """
    config = keras().config
    standard = {
        "dtype_policy": "float32",
        "floatx": "float32",
        "epsilon": 1e-7,
        "image_data_format": "channels_last",
    }
    before = {name: getattr(config, name)() for name in standard}
    try:
        for name, value in standard.items():
            getattr(config, f"set_{name}")(value)
        yield
    finally:
        for name, value in before.items():
            getattr(config, f"set_{name}")(value)


@contextlib.contextmanager
def _hidden(modules: tuple[str, ...]) -> Iterator[None]:
    """Keras imports these if it can find them, which costs a third of its start-up."""
    absent = [name for name in modules if name not in sys.modules]
    sys.modules.update(dict.fromkeys(absent))  # type: ignore[arg-type]
    try:
        yield
    finally:
        for name in absent:
            del sys.modules[name]


@cache
def keras() -> Any:
    """Keras, without its start-up chatter, and with full float32 products on GPUs."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    if "keras" not in sys.modules:
        os.environ["KERAS_BACKEND"] = chosen_name()
    with _muted():
        return _configured(importlib.import_module("keras"))


@contextlib.contextmanager
def _muted() -> Iterator[None]:
    """TensorFlow's native code writes to standard error before it reads its own log level."""
    kept = os.dup(2)
    with Path(os.devnull).open("wb") as nowhere:
        os.dup2(nowhere.fileno(), 2)
    try:
        yield
    finally:
        os.dup2(kept, 2)
        os.close(kept)


def _configured(module: Any) -> Any:
    name = module.backend.backend()
    if name == "jax":
        sys.modules["jax"].config.update("jax_default_matmul_precision", "highest")
    elif name == "tensorflow":
        sys.modules["tensorflow"].config.experimental.enable_tensor_float_32_execution(False)
        sys.modules["tensorflow"].get_logger().setLevel("ERROR")
        sys.modules["tensorflow"].config.list_physical_devices()
    else:
        raise InputError(f"Keras runs on {name} here. Set KERAS_BACKEND to tensorflow or jax.")
    return module


def name() -> str:
    return str(keras().backend.backend())


def _library() -> Any:
    return sys.modules[name()]


def best_device() -> Device:
    if name() == "jax":
        first = _library().local_devices()[0]
        if first.platform == "gpu":
            return Device("gpu", first.memory_stats()["bytes_limit"])
    elif _library().config.list_logical_devices("GPU"):
        from tensorflow.python.client.device_lib import list_local_devices

        first = next(found for found in list_local_devices() if found.device_type == "GPU")
        return Device("gpu", first.memory_limit)
    return Device("cpu")


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """`function` compiled whole by XLA, once for each shape of its arguments."""
    if name() == "jax":
        return _library().jit(function)  # type: ignore[no-any-return]
    return _library().function(function, jit_compile=True, autograph=False)  # type: ignore[no-any-return]


def shareable(shape: tuple[int, ...]) -> NDArray[np.float32]:
    """A zeroed array, aligned so that `shared` need not copy it."""
    size = int(np.prod(shape))
    room = np.zeros(size + _ALIGNMENT // 4, np.float32)
    skip = -room.ctypes.data % _ALIGNMENT // 4
    return room[skip : skip + size].reshape(shape)


def shared(array: NDArray[np.float32], device: Device) -> Tensor:
    """A `shareable` array as a tensor. On the CPU both are the same memory."""
    if name() == "jax":
        return _library().device_put(array)
    tensor = _library().experimental.dlpack.from_dlpack(array.__dlpack__())
    # Without the explicit copy, TensorFlow would send the array to the GPU at every call.
    with _library().device(f"{device.name}:0"):
        return _library().identity(tensor)


@cache
def versions() -> str:
    packages = ("qpf-sweep", "keras", name(), "pennylane", "numpy", "ray")
    found = {
        package: next(iter(importlib.metadata.distributions(name=package)), None)
        for package in packages
    }
    # TensorFlow goes by several distribution names, such as tensorflow-cpu.
    known = {package: about.version for package, about in found.items() if about}
    known[name()] = _library().__version__
    return ", ".join(f"{package} {known[package]}" for package in packages if package in known)

"""A user's script that has started Ray itself, on a cluster whose GPUs are only logical."""

import contextlib
import os
import sys
from pathlib import Path

import ray

import sweep
from sweep.execution.ray.actor import Worker
from sweep.training import backend
from sweep.training.backend import Device

address, data, folder, *flags = sys.argv[1:]
start = Worker.start


def start_and_claim_a_gpu(self, *arguments):
    """But for GPU 0, which Keras cannot use."""
    backend._why_no_gpu = lambda: "It is broken."
    found, version = start(self, *arguments)
    return found if ray.get_gpu_ids() in ([0], ["0"]) else Device("gpu", 1 << 30), version


def model(shape, classes):
    import keras

    # The driver builds the model too, and has no GPU.
    if gpus := ray.get_gpu_ids():
        Path(folder, f"gpu-{','.join(map(str, gpus))}").touch()
    if gpus and "--cramped" in flags:
        # The first worker to get here runs out of memory, and never gets it back.
        cramped = Path(folder, "cramped")
        with contextlib.suppress(FileExistsError):
            cramped.symlink_to(str(os.getpid()))
        if cramped.readlink().name == str(os.getpid()):
            with Path(folder, "failures").open("a") as failures:
                failures.write("x")
            raise MemoryError
    layers = [keras.Input(shape), keras.layers.Flatten(), keras.layers.Dense(classes)]
    return keras.Sequential(layers)


Worker.start = start_and_claim_a_gpu
ray.init(address)
options = {"filter": ["X(0)", "X(1)"], "model": model, "epochs": 9, "seeds": 1, "workers": 2}
sweep.run(data=data, out=f"{folder}/out", **options)
assert ray.is_initialized()

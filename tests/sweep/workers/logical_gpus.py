"""A user's script that has started Ray itself, on a cluster whose GPUs are only logical."""

import sys
from pathlib import Path

import ray

import sweep
from sweep.training.backend import Device
from sweep.workers.actor import Worker

address, data, folder = sys.argv[1:]
start = Worker.start


def start_and_claim_a_gpu(self, *arguments):
    return Device("gpu", 1 << 30), start(self, *arguments)[1]


def model(shape, classes):
    import keras

    # The driver builds the model too, and has no GPU.
    if gpus := ray.get_gpu_ids():
        Path(folder, f"gpu-{','.join(map(str, gpus))}").touch()
    layers = [keras.Input(shape), keras.layers.Flatten(), keras.layers.Dense(classes)]
    return keras.Sequential(layers)


Worker.start = start_and_claim_a_gpu
ray.init(address)
sweep.run(data=data, out=f"{folder}/out", filter=["X(0)", "X(1)"], model=model, epochs=9, seeds=1)
assert ray.is_initialized()

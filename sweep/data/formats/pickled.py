"""Pickled data, which is recognised by its name and never opened."""

from pathlib import Path

from sweep.data.reading import NoImagesError, Reading, Request


def read(files: list[Path], request: Request) -> Reading:
    """Refuse the files, and say what to use in their place."""
    path = files[0].absolute()
    advice = "If you trust it, load it in Python and save the images and labels as .npz."
    if "cifar-100" in f"{path.parent.name}/{path.name}":
        advice = "For CIFAR-100, use --data cifar100."
    elif "batch" in path.name or "cifar-10" in path.name:
        advice = "For CIFAR-10, use --data cifar10."
    raise NoImagesError(f"{files[0]} is pickled, and unpickling a file can run code. {advice}")

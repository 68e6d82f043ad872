"""Quantum pre-processing filters: circuits that turn each patch of an image into channels."""

from filters.channel import Channel
from filters.controls import CONTROLS
from filters.entropy import PatchSample, sample_patches
from filters.errors import InputError
from filters.evaluation import evaluate
from filters.filter import Filter, control
from filters.functions import function_fingerprint, load_function
from filters.oracle import qnode, simulate
from filters.parsing import names_file, parse
from filters.recording import from_pennylane
from filters.spaces import space
from filters.view import View

__all__ = [
    "CONTROLS",
    "Channel",
    "Filter",
    "InputError",
    "PatchSample",
    "View",
    "control",
    "evaluate",
    "from_pennylane",
    "function_fingerprint",
    "load_function",
    "names_file",
    "parse",
    "qnode",
    "sample_patches",
    "simulate",
    "space",
]

"""Labelled images from any source, and the splits that a protocol makes of them."""

from sweep.data.formats.named import NAMES
from sweep.data.loading import load
from sweep.data.protocol import Protocol
from sweep.data.splitters import splits
from sweep.spec.images import Dataset, Split

__all__ = ["NAMES", "Dataset", "Protocol", "Split", "load", "splits"]

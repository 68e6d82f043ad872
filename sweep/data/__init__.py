"""Labelled images from any source, and the splits that a protocol makes of them."""

from sweep.data.formats.named import NAMES
from sweep.data.formats.python import is_item
from sweep.data.loading import Source, load
from sweep.data.protocol import Protocol
from sweep.data.splitters import splits
from sweep.spec.images import Dataset, Split

__all__ = ["NAMES", "Dataset", "Protocol", "Source", "Split", "is_item", "load", "splits"]

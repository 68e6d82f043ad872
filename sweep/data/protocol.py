"""Protocols, and the training, validation and test images that they choose."""

import difflib
import hashlib
import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from filters.errors import InputError
from sweep.data.labels import tidy
from sweep.data.reading import Indexes
from sweep.data.sides import FixedSides, PerClassSides, Sides
from sweep.spec.images import Dataset, Split

MAX_PAIRED_CLASSES = 200


@dataclass(frozen=True)
class Protocol:
    """Which images a trial sees.

    Attributes:
        validation: Share of the training images held out, unless the data has a validation
            split. At 0 there is none, and a given one is trained on.
        train_size: Number of images trained on.
        test_size: A count or a share: of a given test split, else of the images to divide.
        classes: Class names, or "pairs" for every two.
        per_class: Training and test images of each class, drawn anew for each seed.
    """

    validation: float = 0.1
    train_size: int | None = None
    test_size: int | float | None = None
    classes: tuple[str, ...] | Literal["pairs"] | None = None
    per_class: tuple[int, int] | None = None

    def __post_init__(self) -> None:
        if not 0 <= self.validation < 1:
            raise InputError(f"--validation {self.validation}: expected a share from 0 to below 1.")
        if self.train_size is not None and self.train_size < 1:
            raise InputError(f"--train-size {self.train_size}: expected a number of images.")
        size = self.test_size
        if size is not None and not (0 < size < 1 or (size > 0 and float(size).is_integer())):
            raise InputError(f"--test-size {size}: expected a number of images or a share below 1.")
        if self.per_class is None:
            return
        if self.train_size is not None or size is not None:
            raise InputError("--per-class sets both sizes. Drop --train-size and --test-size.")
        if self.per_class[0] < (2 if self.validation else 1) or self.per_class[1] < 1:
            raise InputError(
                "--per-class {},{}: each class needs an image to train on, one to test on and, "
                "without --validation 0, a second training image to validate on.".format(
                    *self.per_class
                )
            )


def splits(dataset: Dataset, protocol: Protocol, seeds: Sequence[int]) -> list[Split]:
    """One split for each class subset and seed. Seeds share theirs except under `per_class`."""
    subsets = _subsets(dataset, protocol)
    if protocol.per_class is None:
        fixed = FixedSides(dataset, protocol.validation, protocol.train_size, protocol.test_size)
    else:
        drawn = PerClassSides(dataset, protocol.validation, *protocol.per_class)
    result = []
    for classes in subsets:
        whole = len(classes) == len(dataset.class_names)
        label = "" if whole else ",".join(dataset.class_names[index] for index in classes)
        if protocol.per_class is None:
            shared = _fields(dataset, classes, fixed.choose(classes))
            result += [Split(seed, classes, label, *shared) for seed in seeds]
        else:
            result += [
                Split(seed, classes, label, *_fields(dataset, classes, drawn.choose(classes, seed)))
                for seed in seeds
            ]
    return result


def _fields(
    dataset: Dataset, classes: tuple[int, ...], sides: Sides
) -> tuple[Indexes, Indexes, Indexes, str]:
    digest = hashlib.sha256(repr((dataset.digest, classes, [len(s) for s in sides])).encode())
    digest.update(np.concatenate(sides).astype("<i4").data)
    train, val, test = (dataset.order[rows] for rows in sides)
    for rows in (train, val, test):
        rows.flags.writeable = False
    return train, val, test, digest.hexdigest()[:16]


def _subsets(dataset: Dataset, protocol: Protocol) -> list[tuple[int, ...]]:
    names = dataset.class_names
    if protocol.classes is None:
        return [tuple(range(len(names)))]
    if protocol.classes == "pairs":
        if len(names) > MAX_PAIRED_CLASSES:
            raise InputError(
                f"--classes pairs takes at most {MAX_PAIRED_CLASSES} classes, but {dataset.name} "
                f"has {len(names):,}. Name the classes to compare."
            )
        return list(itertools.combinations(range(len(names)), 2))
    chosen = set()
    for name in (tidy(str(given)) for given in protocol.classes):
        if name not in names:
            by_lower_case = {known.lower(): known for known in names}
            near = difflib.get_close_matches(name.lower(), by_lower_case, n=1)
            raise InputError(
                f"--classes: {dataset.name} has no class {name!r}. Its classes are "
                f"{dataset.listed_classes()}."
                + (f" Did you mean {by_lower_case[near[0]]!r}?" if near else "")
            )
        chosen.add(names.index(name))
    if len(chosen) < 2:
        raise InputError(
            f"--classes {','.join(map(str, protocol.classes))} leaves only one class. "
            "Name at least two, or use --classes pairs."
        )
    return [tuple(sorted(chosen))]

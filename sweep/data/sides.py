"""The two ways to fill the sides of a split: once for all seeds, or by a draw for each."""

from typing import NamedTuple

import numpy as np

from filters.errors import InputError
from sweep.data.reading import Indexes
from sweep.data.strata import Strata, shuffled
from sweep.spec.images import Dataset

DEFAULT_TEST_SHARE = 0.2


class Sides(NamedTuple):
    """Positions in a data set's canonical order."""

    train: Indexes
    val: Indexes
    test: Indexes


class _Pools:
    """The rows of each class in each given split."""

    def __init__(self, dataset: Dataset, validation: float) -> None:
        self.strata = Strata.of(dataset)
        self.validation = validation
        rows = np.arange(len(dataset.order), dtype=np.int32)
        train, val, test = (rows[dataset.given[role]] for role in Sides._fields)
        if not validation:
            train, val = np.concatenate([train, val]), val[:0]
        if dataset.copies is not None:
            copies = dataset.copies[dataset.order]
            train = train[~np.isin(copies[train], copies[np.concatenate([val, test])])]
        self.has_val, self.has_test = len(val) > 0, len(test) > 0
        self.pools = [self.strata.by_class(side) for side in (train, val, test)]

    def given(self, classes: tuple[int, ...]) -> Sides:
        """The given splits, cut down to some classes."""
        for index in classes:
            if not len(self.pools[0][index]):
                raise InputError(
                    f"Class {self.strata.names[index]!r} has no training images. Name it alike "
                    "in all splits, or leave it out with --classes." + self.strata.advice
                )
        sides = Sides(*(np.concatenate([pool[index] for index in classes]) for pool in self.pools))
        for side, rows, exists in (
            ("validation", sides.val, self.has_val),
            ("test", sides.test, self.has_test),
        ):
            if exists and not len(rows):
                names = ",".join(self.strata.names[index] for index in classes)
                raise InputError(
                    f"The given split has no {side} images of the classes {names}. "
                    "Choose others with --classes."
                )
        return sides

    def validate(self, train: Indexes, stream: str) -> tuple[Indexes, Indexes]:
        """Take the validation images out of the training images."""
        if not self.validation:
            return train, train[:0]
        count = round(self.validation * len(train))
        return self.strata.hold_out(train, count, "validation", stream)


class FixedSides(_Pools):
    """Splits that all seeds share."""

    def __init__(
        self, dataset: Dataset, validation: float, train_size: int | None, test_size: float | None
    ) -> None:
        super().__init__(dataset, validation)
        self.train_size, self.test_size = train_size, test_size

    def choose(self, classes: tuple[int, ...]) -> Sides:
        """Make the test split, then the validation split, then cut down the training images."""
        train, val, test = self.given(classes)
        if not self.has_test:
            count = self._test_count(len(train), len(train) - len(classes), len(classes))
            train, test = self.strata.hold_out(train, count, "test", "test")
        elif self.test_size is not None:
            present = len(np.unique(self.strata.labels[test]))
            test = self.strata.sample(test, self._test_count(len(test), len(test), present), "test")
        if not self.has_val:
            train, val = self.validate(train, "validation")
        if self.train_size is not None:
            advice = " Use --validation 0 to train on validation images too." if len(val) else ""
            _check_count("--train-size", self.train_size, len(classes), len(train), advice)
            train = self.strata.sample(train, self.train_size, "train")
        return Sides(train, val, test)

    def _test_count(self, pool: int, most: int, classes: int) -> int:
        size = self.test_size or DEFAULT_TEST_SHARE
        if size < 1:
            return max(classes, round(size * pool))
        _check_count("--test-size", int(size), classes, most)
        return int(size)


class PerClassSides(_Pools):
    """Small samples: so many images of each class, drawn anew for each seed."""

    def __init__(self, dataset: Dataset, validation: float, train: int, test: int) -> None:
        super().__init__(dataset, validation)
        self.train, self.test = train, test
        self.draws: dict[tuple[int, int], Sides] = {}
        self.has_groups = dataset.groups is not None
        if dataset.copies is not None and not self.has_groups:
            # Drawing from one copy of each image keeps the sizes exact.
            rows = np.concatenate(self.pools[0])
            firsts = np.unique(dataset.copies[dataset.order[rows]], return_index=True)[1]
            self.pools[0] = self.strata.by_class(np.sort(rows[firsts]))

    def choose(self, classes: tuple[int, ...], seed: int) -> Sides:
        """Draw each class. Test images come from the given test split if there is one."""
        if self.has_groups:
            return self._choose_groups(classes, seed)
        # A class is drawn once for a seed, whichever classes it is then paired with.
        for index in classes:
            if (index, seed) not in self.draws:
                self.draws[index, seed] = self._draw_class(index, seed)
        drawn = (self.draws[index, seed] for index in classes)
        return Sides(*map(np.concatenate, zip(*drawn, strict=True)))

    def _draw_class(self, index: int, seed: int) -> Sides:
        if self.has_test:
            train = self._draw(self.pools[0][index], self.train, index, "training", seed)
            test = self._draw(self.pools[2][index], self.test, index, "test", seed)
        else:
            both = self._draw(self.pools[0][index], self.train + self.test, index, "usable", seed)
            train, test = both[: self.train], both[self.train :]
        held = min(max(1, round(self.validation * self.train)), self.train - 1)
        held = held if self.validation else 0
        return Sides(np.sort(train[held:]), np.sort(train[:held]), np.sort(test))

    def _choose_groups(self, classes: tuple[int, ...], seed: int) -> Sides:
        train, _, test = self.given(classes)
        if not self.has_test:
            count = round(len(train) * self.test / (self.train + self.test))
            train, test = self.strata.hold_out(train, count, "test", f"test {seed}")

        def each_class(rows: Indexes, count: int, side: str) -> Indexes:
            pools = self.strata.by_class(rows)
            drawn = [self._draw(pools[index], count, index, side, seed) for index in classes]
            return np.sort(np.concatenate(drawn))

        train, val = self.validate(each_class(train, self.train, "training"), f"validation {seed}")
        return Sides(train, val, each_class(test, self.test, "test"))

    def _draw(self, rows: Indexes, count: int, index: int, side: str, seed: int) -> Indexes:
        name = self.strata.names[index]
        if len(rows) < count:
            raise InputError(
                f"Class {name!r} is too small for --per-class {self.train},{self.test}: it has "
                f"{len(rows):,} {side} images and needs {count:,}. Ask for fewer, or leave it "
                "out with --classes." + self.strata.advice
            )
        return rows[shuffled(len(rows), f"{side} {seed} {name}")[:count]]


def _check_count(option: str, count: int, classes: int, most: int, advice: str = "") -> None:
    if count < classes:
        raise InputError(f"{option} {count} cannot cover {classes} classes. Use {classes} or more.")
    if count > most:
        raise InputError(f"{option} {count} is more than the {most:,} images available.{advice}")

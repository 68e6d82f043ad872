"""Identical images never end up on both sides of a split."""

import itertools

import numpy as np
import pytest

from filters.errors import InputError
from sweep.commands.apply import apply
from sweep.commands.preparing import prepare
from sweep.data import Protocol, load, splits
from sweep.options import Options

PROTOCOLS = [
    Protocol(),
    Protocol(validation=0),
    Protocol(train_size=20, test_size=12),
    Protocol(classes="pairs"),
    Protocol(classes="pairs", per_class=(8, 3)),
]


def contents(data, split):
    sides = (split.train, split.val, split.test)
    return [{image.tobytes() for image in data.images[rows]} for rows in sides]


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize("seed", range(8))
def test_no_copy_crosses_a_split(protocol, seed):
    rng = np.random.default_rng(seed)
    # These images differ only in their last row, far from the middle.
    pool = np.zeros((400, 12, 12), np.uint8)
    pool[:, -1] = rng.integers(0, 256, (400, 12))
    picks = rng.integers(0, 400, 400)
    y = np.where(rng.random(400) < 0.1, rng.integers(0, 3, 400), picks % 3)
    arrays = {"x": pool[picks], "y": y, "case": np.arange(400) - (np.arange(400) % 8 == 1)}
    if seed % 2:
        cut = {"train": slice(300), "test": slice(300, None)}
        arrays = {
            f"{key}_{role}": a[rows] for key, a in arrays.items() for role, rows in cut.items()
        }
    options = {"group_column": "case"} if seed % 4 > 1 else {}
    data = load(arrays, **options)
    assert len(set(data.copies)) == len(set(picks))
    reordered = load({key: array[::-1] for key, array in arrays.items()}, **options)
    drawn = splits(data, protocol, [0, 1])
    assert [split.id for split in splits(reordered, protocol, [0, 1])] == [s.id for s in drawn]
    for split in drawn:
        assert len(split.train) and len(split.test)
        for a, b in itertools.combinations(contents(data, split), 2):
            assert not a & b
        if options:
            assert not set(data.groups[split.train]) & set(data.groups[split.val])
        if protocol.per_class:
            assert (len(split.train) + len(split.val), len(split.test)) == (16, 6)


def test_a_drawn_split_keeps_every_copy(sample):
    x, y = sample
    data = load((np.r_[x, x], np.r_[y, y]))
    (split,) = splits(data, Protocol(), [0])
    assert sorted(np.r_[split.train, split.val, split.test]) == list(range(120))
    assert "stay with it in every split: 60." in data.describe()


def test_training_copies_of_given_images_are_left_out_and_counted(sample, tmp_path):
    x, y = sample
    np.savez(
        tmp_path / "a.npz",
        x_train=x,
        y_train=y,
        x_val=x[:15],
        y_val=y[:15],
        x_test=x[10:25],
        y_test=y[10:25],
    )
    data = load(tmp_path / "a.npz")
    assert "validation or test images: 25." in data.describe()
    assert "also test images: 5." in data.describe()
    (split,) = splits(data, Protocol(), [0])
    assert (sorted(split.train), len(split.val), len(split.test)) == (list(range(25, 60)), 15, 15)
    (split,) = splits(data, Protocol(validation=0), [0])
    assert contents(data, split)[0] == {image.tobytes() for image in np.r_[x[:10], x[25:]]}
    apply("raw", Options.of(data=tmp_path / "a.npz"), tmp_path / "out.npz")
    assert len(np.load(tmp_path / "out.npz")["x_train"]) == 35


def test_natural_repeats_can_be_kept():
    x = np.tile(np.eye(4, dtype=np.uint8).reshape(4, 2, 2), (15, 1, 1))
    bars = (x, np.arange(60) % 2)
    with pytest.raises(InputError, match="--keep-duplicates"):
        splits(load(bars), Protocol(), [0])
    (split,) = splits(load(bars, keep_duplicates=True), Protocol(), [0])
    # The id that this split had before copies were kept together, so such results resume.
    assert split.id == "2b99107802c0262a"


@pytest.mark.parametrize("options", [{}, {"classes": "pairs"}, {"per_class": "8,3"}])
def test_splits_with_and_without_copies_are_never_one_setting(sample, options):
    x, y = sample
    # The copy is in the last class, so the first pair of classes has the same images either way.
    repeated = (np.r_[x, x[y == 2][:1]], np.r_[y, 2])

    def setting_id(data, **more):
        given = Options.of(data=data, **options, **more)
        return prepare(given).settings[0].id

    assert setting_id(repeated) != setting_id(repeated, keep_duplicates=True)
    assert setting_id(sample) == setting_id(sample, keep_duplicates=True)


def test_copies_within_a_given_test_split_change_nothing(sample):
    x, y = sample
    source = ((x[:40], y[:40]), (np.r_[x[40:], x[40:]], np.r_[y[40:], y[40:]]))
    assert load(source).digest == load(source, keep_duplicates=True).digest

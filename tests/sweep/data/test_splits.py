"""Laws of the splits, over seeded random data sets."""

import itertools

import numpy as np
import pytest

from filters.errors import InputError
from sweep.data import Protocol, load, splits


def arrays(counts, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.repeat(np.arange(len(counts)), counts))
    return rng.integers(0, 256, (len(y), 3, 3), dtype=np.uint8), y


def one(data, **options):
    (split,) = splits(data, Protocol(**options), [0])
    return split


def sides(split):
    return split.train, split.val, split.test


def tally(data, rows):
    return np.bincount(data.labels[rows], minlength=len(data.class_names))


@pytest.mark.parametrize("seed", range(40))
def test_sides_partition_the_data_in_proportion(seed):
    rng = np.random.default_rng(seed)
    counts = rng.integers(40, 300, rng.integers(2, 8))
    validation, test_size = rng.uniform(0.1, 0.4, 2)
    data = load(arrays(counts, seed))
    split = one(data, validation=validation, test_size=test_size)

    assert sorted(np.concatenate(sides(split))) == list(range(counts.sum()))
    assert {rows.dtype for rows in sides(split)} == {np.dtype(np.int32)}
    assert len(split.test) == round(test_size * counts.sum())
    assert len(split.val) == round(validation * (counts.sum() - len(split.test)))
    for rows in sides(split):
        assert np.abs(tally(data, rows) - counts * len(rows) / counts.sum()).max() < 2


@pytest.mark.parametrize("seed", range(10))
def test_three_images_put_a_rare_class_on_every_side(seed):
    data = load(arrays([3, 500, 4], seed))
    assert all(tally(data, rows).all() for rows in sides(one(data)))


@pytest.mark.parametrize("seed", range(10))
def test_a_learning_curve_is_nested_and_scored_on_the_same_images(seed):
    data = load(arrays([200, 100, 12], seed))
    curve = [one(data, train_size=size) for size in (3, 10, 50, 200)]
    assert [len(split.train) for split in curve] == [3, 10, 50, 200]
    assert tally(data, curve[0].train).tolist() == [1, 1, 1]
    for small, large in itertools.pairwise(curve):
        assert set(small.train) < set(large.train)
        assert np.array_equal(small.val, large.val)
        assert np.array_equal(small.test, large.test)
        assert small.id != large.id


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.parametrize("options", [{}, {"per_class": (20, 5)}])
def test_groups_stay_on_one_side(seed, options):
    x, y = arrays([300, 150, 90], seed)
    groups = np.random.default_rng(seed).integers(0, 40, len(y))
    if seed % 2:
        groups += 100 * y  # Lesions have one class each; patients have several.
    data = load({"x": x, "y": y, "case": groups}, group_column="case")
    split = one(data, **options)
    for a, b in itertools.combinations(sides(split), 2):
        assert not set(groups[a]) & set(groups[b])
    assert all(len(rows) for rows in sides(split))
    if options:
        assert tally(data, split.test).tolist() == [5, 5, 5]
    else:
        assert sum(map(len, sides(split))) == len(y)
        assert len(split.test) / len(y) == pytest.approx(0.2, abs=0.03)


def test_seeds_share_one_split():
    first, second = splits(load(arrays([30, 30])), Protocol(), [3, 8])
    assert (first.seed, second.seed, first.label, first.classes) == (3, 8, "", (0, 1))
    assert first.id == second.id
    assert first.train is second.train


def test_the_draw_never_changes():
    """Stored results are found by this id, so a new draw would orphan them all."""
    x = np.arange(240, dtype=np.uint8).reshape(60, 2, 2)
    assert one(load((x, np.arange(60) % 3))).id == "bd0c583ffe7b8e67"


def test_given_splits_are_kept():
    data = load((arrays([30, 30]), arrays([5, 5], 1), arrays([20, 10], 2)))
    kept = [sorted(rows) for rows in sides(one(data))]
    assert kept == [list(range(60)), list(range(60, 70)), list(range(70, 100))]
    papers = one(data, validation=0)
    assert (sorted(papers.train), len(papers.val)) == (list(range(70)), 0)
    for size in (6, 0.2):
        fewer = one(data, test_size=size).test
        assert tally(data, fewer).tolist() == [4, 2]
        assert fewer.min() >= 70


def test_test_labels_do_not_affect_training_or_validation():
    train, (x, y) = arrays([50, 50, 50]), arrays([10, 10, 10], 1)
    first, second = (one(load((train, (x, labels)))) for labels in (y, np.minimum(y[::-1], 1)))
    assert np.array_equal(first.train, second.train)
    assert np.array_equal(first.val, second.val)


@pytest.mark.parametrize("given", [False, True])
def test_small_samples_are_drawn_anew_for_each_pair_and_seed(given):
    train = arrays([60, 70, 80, 90])
    data = load((train, arrays([20] * 4, 1)) if given else train)
    drawn = splits(data, Protocol(classes="pairs", per_class=(20, 5)), range(7))
    assert len({split.id for split in drawn}) == len(drawn) == 6 * 7
    for split in drawn:
        assert len(set(np.concatenate(sides(split)))) == 50
        for rows, count in zip(sides(split), (18, 2, 5), strict=True):
            assert tally(data, rows)[list(split.classes)].tolist() == [count, count]
        assert split.train.max() < 300
        assert split.test.min() >= 300 or not given
    (alone,) = splits(data, Protocol(classes=("3", "1"), per_class=(20, 5)), [5])
    assert [split.id for split in drawn if (split.label, split.seed) == ("1,3", 5)] == [alone.id]


def test_a_small_class_that_is_left_out_does_no_harm():
    data = load(arrays([20, 1, 20]))
    split = one(data, classes=("0", "2"))
    assert sum(tally(data, rows) for rows in sides(split)).tolist() == [20, 0, 20]


@pytest.mark.parametrize(
    ("counts", "options", "message"),
    [
        ([20, 1], {}, "Class '1' is too small to split.* test"),
        ([20, 2], {}, "Class '1' is too small to split.*--validation 0"),
        ([20, 9], {"per_class": (8, 2)}, "Class '1' is too small for --per-class"),
        ([20, 20], {"classes": ("1", "1")}, "only one class"),
        ([20, 20], {"train_size": 30}, "more than the 29 images"),
        ([20, 20], {"train_size": 1}, "cannot cover 2 classes"),
        ([20, 20], {"test_size": 40}, "more than the 38 images"),
        ([20, 20], {"test_size": 0}, "--test-size 0"),
        ([20, 20], {"validation": 1}, "--validation 1"),
        ([20, 20], {"per_class": (5, 0)}, "one to test on"),
        ([20, 20], {"per_class": (5, 5), "train_size": 5}, "sets both sizes"),
        ([2] * 201, {"classes": "pairs"}, "at most 200 classes"),
    ],
)
def test_impossible_protocols_name_the_cause(counts, options, message):
    with pytest.raises(InputError, match=message):
        one(load(arrays(counts)), **options)


def test_classes_missing_from_a_side_or_misspelt_are_named():
    x, y = arrays([20] * 4)
    names = np.array(["cat", "dog", "horse", "ship"])[y]
    with pytest.raises(InputError, match="Did you mean 'horse'"):
        one(load((x, names)), classes=("cat", "Hrose"))
    whole, cats = (x, names), (255 - x[y == 0], names[y == 0])
    with pytest.raises(InputError, match="no test images of the classes dog,ship"):
        one(load((whole, cats)), classes=("dog", "ship"))
    with pytest.raises(InputError, match="'dog' has no training images"):
        one(load((cats, whole)))


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"classes": "12"}, "a tuple of names or 'pairs', not '12'"),
        ({"per_class": 80}, "--per-class cannot be 80"),
        ({"train_size": 50.5}, "expected a number of images"),
    ],
)
def test_a_field_of_the_wrong_type_is_refused(fields, message):
    with pytest.raises(InputError, match=message):
        Protocol(**fields)

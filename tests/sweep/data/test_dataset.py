"""Pixel scale, labels and identity."""

import re

import numpy as np
import pytest

from filters.errors import InputError
from sweep.data import load


@pytest.mark.parametrize(
    ("store", "options", "scale"),
    [
        (lambda x: x, {}, (0, 255)),
        (lambda x: x.astype(np.int64), {}, (0, 255)),
        (lambda x: x.astype(np.uint16), {}, (0, 255)),
        (lambda x: x.astype(">f8"), {}, (0, 255)),
        (lambda x: x.reshape(60, 36), {}, (0, 255)),
        (lambda x: x[:, None], {}, (0, 255)),
        (lambda x: x.tolist(), {}, (0, 255)),
        (lambda x: (x / 255).round(6), {}, (0, 1)),
        (lambda x: x.astype(np.uint16) * 257, {}, (0, 65535)),
        (lambda x: x / 127.5 - 1, {"range": (-1, 1)}, (-1, 1)),
    ],
)
def test_8_bit_values_are_recovered_however_stored(sample, store, options, scale):
    x, y = sample
    data = load((store(x), y), **options)
    assert data.images.dtype == np.uint8
    assert np.array_equal(data.images, x[..., None])
    assert data.scale == scale


def test_finer_values_become_floats_in_the_unit_range(sample):
    x, y = sample
    data = load((x.astype(np.int32) * 16, y), range=(0, 4095))
    assert data.images.dtype == np.float32
    assert np.allclose(data.images[..., 0], x * 16.0 / 4095)


def test_black_and_white_data_spans_the_scale(sample):
    x, y = sample
    for kind in (bool, np.uint8, float):
        assert np.array_equal(load(((x > 99).astype(kind), y)).images[..., 0], 255 * (x > 99))


@pytest.mark.parametrize(
    ("store", "readings"),
    [
        (lambda x: np.rint(x / 16), [(0, 16), (0, 255)]),
        (lambda x: x.astype(np.uint16) * 12, [(0, 3060), (0, 4095), (0, 65535)]),
        (lambda x: x.astype(np.uint16) + 32768, [(32768, 33023), (0, 65535)]),
        (lambda x: x / 4080, [(0, 0.0625), (0, 1)]),
    ],
)
def test_values_that_fill_little_of_their_scale_get_a_range_for_each_reading(
    sample, store, readings
):
    x, y = store(sample[0]), sample[1]
    with pytest.raises(InputError, match="scale is unclear") as refusal:
        load((x, y))
    offered = re.findall(r"--range ([\d.]+),([\d.]+)", str(refusal.value))
    assert [(float(low), float(high)) for low, high in offered] == readings
    for low, high in readings:
        images = load((x, y), range=(low, high)).images[..., 0]
        unit = images / 255 if images.dtype == np.uint8 else images
        assert np.allclose(unit, (x - low) / (high - low), atol=1e-6)


@pytest.mark.parametrize("shape", [(8, 8, 13), (16, 16, 13), (6, 9, 4), (6, 9, 2), (3, 3, 20)])
def test_any_number_of_bands_may_come_first_or_last(noise, shape):
    x, y = noise(10, *shape), np.arange(10) % 2
    assert np.array_equal(load((x, y)).images, x)
    if shape[0] > 4:
        assert np.array_equal(load((x.transpose(0, 3, 1, 2), y)).images, x)


@pytest.mark.parametrize("seed", range(12))
def test_flat_colour_rows_are_read_in_the_order_that_is_smooth(seed):
    rng = np.random.default_rng(seed)
    side = [8, 16, 32][seed % 3]
    # Some sets are nearly gray, and in others each band is a picture of its own.
    bands = 3 if seed % 2 else 1
    walk = rng.normal(size=(30, side, side, bands)).cumsum(axis=1).cumsum(axis=2)
    x = np.clip(128 + 60 * walk / side + rng.normal(0, 15, (30, 1, 1, 3)), 0, 255).astype(np.uint8)
    y = np.arange(30) % 3
    for stored, is_planar in ((x, False), (x.transpose(0, 3, 1, 2), True)):
        data = load((stored.reshape(30, -1), y))
        assert np.array_equal(data.images, x)
        assert ("holds all red values" in data.describe()) == is_planar


def test_an_order_that_cannot_be_told_is_stated(noise):
    x, y = noise(30, 8, 8, 3), np.arange(30) % 3
    data = load((x.reshape(30, -1), y))
    assert np.array_equal(data.images, x)
    assert "row by row" in data.describe() and "side by side" in data.describe()


def test_turning_colour_gray_is_stated(noise):
    colour, gray = (load((noise(4, 6, 6, bands), [0, 1] * 2)) for bands in (3, 1))
    assert "--color channels" in colour.describe(gray=True)
    assert "--color" not in colour.describe() + gray.describe(gray=True)


def test_a_dark_split_keeps_the_scale_of_the_rest(sample):
    x, y = sample
    deep = x.astype(np.uint16)
    data = load(((deep * 200, y), (deep, y)))
    assert np.allclose(data.images[data.given["test"], ..., 0], x / 65535)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda x, y: (x / 127.5 - 1, y), "--range=-1,1"),
        (lambda x, y: (x * 0.9, y), "--range=0,255"),
        (lambda x, y: (x.astype(int) * 2, y), "--range=0,510"),
        (lambda x, y: (np.where(x == 7, np.nan, x), y), "NaN"),
        (lambda x, y: ((x, y), (x / 255, y)), "one scale"),
        (lambda x, y: ((x, y), (x[:, :4], y)), "Mixed image sizes.*--resize"),
        (lambda x, y: ([x[0], x[1, :4], x[2]], y[:3]), "mixed sizes"),
        (lambda x, y: (np.zeros((60, 5, 6, 7)), y), "5 bands or 7"),
        (lambda x, y: (x[..., None, None], y), "Expected .N, height, width."),
        (lambda x, y: (x.astype(str), y), "Expected numbers"),
        (lambda x, y: (x, y[:-1]), "60 images but 59 labels"),
        (lambda x, y: (x, np.eye(3)[y] + np.eye(3)[y - 1]), "multi-label"),
        (lambda x, y: (x, y * 0), "only one class"),
        (lambda x, y: (x, y / 4), "label 0.25"),
        (lambda x, y: (x, np.where(y, y, np.nan)), "no label"),
        (lambda x, y: (x[:0], y[:0]), "no labelled images"),
        (lambda x, y: x, "Cannot use this ndarray"),
    ],
)
def test_unusable_arrays_are_refused(sample, make, message):
    with pytest.raises(InputError, match=message):
        load(make(*sample))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"range": (0, 100)}, "outside --range"),
        ({"range": (1, 1)}, "low, then a higher"),
        ({"resize": (0, 4)}, "at least 1"),
        ({"resize": (10**6, 10**6)}, "memory limit"),
    ],
)
def test_unusable_options_are_refused(sample, options, message):
    with pytest.raises(InputError, match=message):
        load(sample, **options)


@pytest.mark.parametrize(
    ("values", "names"),
    [
        ([10, -1, 2], ("-1", "2", "10")),
        ([10.0, -1.0, 2.0], ("-1", "2", "10")),
        (["nv", "bcc", "mel"], ("bcc", "mel", "nv")),
        ([b"nv", b"bcc", b"mel"], ("bcc", "mel", "nv")),
        ([" the\u0301", "a", "b"], ("a", "b", "th\u00e9")),
    ],
)
def test_labels_keep_their_names(sample, values, names):
    x, y = sample
    data = load((x, np.array(values)[y]))
    assert data.class_names == names
    assert np.array_equal(data.labels, np.array([2, 0, 1])[y])


def test_look_alike_classes_are_pointed_out(sample):
    x, y = sample
    assert "'Cat' and 'cat'" in load((x, np.array(["cat", "Cat", "dog"])[y])).describe()


def test_the_digest_follows_content_but_not_row_order(sample):
    x, y = sample
    touched = x.copy()
    touched[59, 5, 5] ^= 1
    others = [
        (touched, y),
        (x, np.roll(y, 1)),
        (x, y + 1),
        (x.reshape(60, 4, 9), y),
        ((x[:30], y[:30]), (x[30:], y[30:])),
    ]
    digests = {load(source).digest for source in [sample, *others]}
    digests.add(load({"x": x, "y": y, "g": np.arange(60) // 2}, group_column="g").digest)
    assert len(digests) == len(others) + 2
    assert load((x[::-1], y[::-1])).digest == load(sample).digest


def test_describe_says_what_was_read(sample):
    x, y = sample
    assert load(((x[:45], y[:45]), (x[45:], y[45:]))).describe() == (
        "arrays: 60 images of 6x6; values 0 to 255 on a scale of 0 to 255; "
        "3 classes (0, 1, 2); given splits: 45 train, 15 test"
    )


@pytest.mark.parametrize("keywords", [{"resize": 28}, {"resize": "28x28"}, {"range": 16}])
def test_a_size_or_range_has_to_be_a_pair(sample, keywords):
    with pytest.raises(InputError, match=r"takes a .*, not"):
        load(sample, **keywords)

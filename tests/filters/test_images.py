"""Patches, input checks, shots and the workers' entry point."""

import math
import subprocess
import sys

import cloudpickle
import numpy as np
import pytest

import filters
from filters import InputError, parse
from filters.evaluation.images import evaluate


@pytest.mark.parametrize("padding", ["valid", "same"])
@pytest.mark.parametrize("stride", [(1, 1), (2, 3), (4, 4)])
@pytest.mark.parametrize("kernel", [(1, 1), (2, 2), (3, 2), (3, 3)])
def test_patches_are_those_of_a_plain_loop(kernel, stride, padding):
    images = np.random.default_rng(0).random((2, 7, 6, 2), dtype=np.float32)
    result = parse("raw", kernel=kernel, stride=stride, padding=padding, color="channels")(images)
    counts, starts = [], []
    for size, k, s in zip((7, 6), kernel, stride, strict=True):
        counts.append(math.ceil((size if padding == "same" else size - k + 1) / s))
        starts.append(-(max((counts[-1] - 1) * s + k - size, 0) // 2))
    expected = np.zeros((2, *counts, 2, *kernel))
    for row, column, i, j in np.ndindex(*counts, *kernel):
        y, x = starts[0] + row * stride[0] + i, starts[1] + column * stride[1] + j
        if 0 <= y < 7 and 0 <= x < 6:
            expected[:, row, column, :, i, j] = images[:, y, x]
    np.testing.assert_array_equal(result, expected.reshape(2, *counts, -1))


@pytest.mark.parametrize("shape", [(8, 8, 1), (6, 9, 3), (6, 9, 4), (8, 8, 13), (16, 16, 13)])
def test_bands_may_come_first(shape):
    images = np.random.default_rng(0).integers(0, 256, (2, *shape), dtype=np.uint8)
    f = parse("raw", kernel=1, color="channels")
    for stored in (images, images.transpose(0, 3, 1, 2)):
        np.testing.assert_allclose(f(stored), images / 255, atol=1e-6)


def test_gray_is_luma():
    colors = np.random.default_rng(0).integers(0, 256, (2, 4, 4, 3), dtype=np.uint8)
    gray = parse("raw", kernel=1)(colors)[..., 0]
    np.testing.assert_allclose(gray, colors @ [0.299, 0.587, 0.114] / 255, atol=1e-6)


@pytest.mark.parametrize("view", [{}, {"shots": 7}, {"encoding": "threshold[0.2]"}])
def test_floats_and_bytes_agree_and_no_images_give_no_maps(view, images):
    f = parse("H(0) CNOT(0,3)", **view)
    np.testing.assert_array_equal(f(images), f(images / 255))
    assert (f(images).dtype, f(images[:0]).shape) == (np.float32, (0, 2, 3, 4))


@pytest.mark.parametrize(
    ("images", "message"),
    [
        (np.zeros((1, 1, 5)), "2x2 patch is larger than the 1x5 image"),
        (np.full((1, 2, 2), 255.0), r"must lie in \[0, 1\].*255"),
        (np.full((1, 2, 2), -np.inf), r"must lie in \[0, 1\]"),
        (np.array([[[0, 0], [0, 0]], [[0, np.nan], [0, 0]]]), "Image 1 has NaN"),
        (np.zeros((4, 4)), r"image\[None\]"),
        (np.zeros((28, 28, 3)), r"one image.*image\[None\]"),
        (np.zeros((28, 28, 1)), "one image"),
        (np.zeros((28, 28, 4)), "one image"),
        (np.zeros((2, 13, 20, 30)), "13 bands or 30"),
        (np.zeros((1, 2, 2), np.int64), "type int64"),
        (np.zeros((1, 2, 2, 5)), "--color channels"),
    ],
)
def test_bad_images_are_named(images, message):
    with pytest.raises(InputError, match=message):
        parse("CNOT(0,3)")(images)


def test_evaluate_gives_each_filters_channels_across_chunks_and_threads(random_text):
    generator = np.random.default_rng(0)
    images = generator.integers(0, 256, (700, 29, 29, 1), dtype=np.uint8)
    images[generator.random(images.shape) < 0.8] = 0
    images.flags.writeable = False
    texts = [*filters.CONTROLS, "X(0) CNOT(0,1)", random_text(0, 4)]
    chosen = [parse(text, stride=1) for text in texts]
    chosen.append(parse("CNOT(0,3)", stride=1, encoding="threshold"))
    channels = list(dict.fromkeys(channel for f in chosen for channel in f.channels))
    out = np.full((700, len(channels), 784), np.nan, np.float32).transpose(1, 0, 2)
    assert evaluate(channels, images, out) is out
    for f in chosen:
        own = np.stack([out[channels.index(channel)] for channel in f.channels], -1) * f.signs
        maps = f(images)
        assert abs(maps.reshape(own.shape) - own).max() < 1e-6
        np.testing.assert_allclose(maps[-2:], filters.simulate(f, images[-2:]), atol=1e-5)


def test_workers_need_no_heavy_library(images):
    views = [{"noise": "bit-flip[0.1]"}, {"shots": 5}, {"encoding": "threshold", "readout": "ones"}]
    channels = [c for view in views for c in parse("H(0) CNOT(0,1)", **view).channels]
    script = (
        "import pickle, sys, filters\n"
        "channels, images = pickle.load(sys.stdin.buffer)\n"
        "assert len({f.fingerprint for f in filters.space(filters.View.of(kernel=2))}) == 576\n"
        "from filters.evaluation.images import evaluate\n"
        "values = evaluate(channels, images)\n"
        "assert not {'pennylane', 'keras', 'scipy', 'pandas', 'ray', 'sweep'} & set(sys.modules)\n"
        "sys.stdout.buffer.write(values.tobytes())"
    )
    job = cloudpickle.dumps((channels, images[..., None]))
    output = subprocess.check_output([sys.executable, "-c", script], input=job)
    assert output == evaluate(channels, images[..., None]).tobytes()


@pytest.mark.parametrize("view", [{}, {"readout": "ones"}, {"encoding": "amplitude"}])
def test_shot_noise_depends_only_on_filter_seed_and_image(view):
    images = np.random.default_rng(0).integers(0, 256, (200, 28, 28, 1), dtype=np.uint8) & 0xC0
    f = parse("H(0) CNOT(0,1) | H(0) CNOT(0,1)", shots=10, seed=1, **view)
    whole = evaluate(f.channels, images)
    np.testing.assert_array_equal(evaluate(f.channels[-1:], images[:150:-1]), whole[-1:, :150:-1])
    np.testing.assert_array_equal(filters.simulate(f, images[:3]), f(images[:3]))
    first, second = np.split(whole, 2)
    assert (first != second).any()
    assert (parse(f.text, shots=10, seed=2, **view)(images[:3]) != f(images[:3])).any()


def test_many_shots_approach_the_exact_values(images, random_text):
    text, readout = random_text(0, 4), "pauli[Z0X1|Y2|X1]"
    exact, sampled = (parse(text, readout=readout, shots=shots)(images) for shots in (0, 10**6))
    assert 0 < abs(exact - sampled).max() < 5e-3


def test_the_random_control_has_a_circuits_shape_and_is_not_linear(images):
    f = parse("random-classical")
    assert f(images).shape == parse("identity")(images).shape
    dark, middle, light = (f(np.full((1, 2, 2), 0.5) * [0, level]) for level in (0, 1, 2))
    assert abs(dark + light - 2 * middle).max() > 0.1

"""Results store ids and depend on shot draws, so neither may change between versions."""

from dataclasses import asdict, dataclass

import numpy as np
import pytest

from filters import View, parse

IMAGE = np.array([[[0, 60, 255, 10], [200, 120, 30, 90]]], np.uint8)
SAMPLED = parse("H(0) | CNOT(0,3)", shots=10, seed=3)


# The first release gave all the literal values in this file.
@pytest.mark.parametrize(
    ("text", "view", "class_id", "last_key"),
    [
        ("raw", {}, "ecac81dfd8badfe3", "4c824e96eadd2735"),
        ("identity", {"encoding": "rx"}, "280eabaa8e8e8f3f", "ef3bf8f393e619b0"),
        ("random-classical", {"kernel": 3}, "102ab1ebdd759448", "0a2e1667000c449d"),
        (
            "CNOT(0,3)",
            {"encoding": "threshold[0.4]", "readout": "ones"},
            "73afd8355cfadf99",
            "83a927aa30605ac6",
        ),
        ("H(0) CZ(0,1)", {"encoding": "amplitude"}, "85cfe7fa7c282b45", "56d7b2976788838f"),
        (
            "H(0) | CNOT(0,3)",
            {"noise": "bit-flip[0.1]", "stride": 1},
            "3d7ea69a9bfc91eb",
            "f9eacabe2c9347e7",
        ),
        ("H(0) | CNOT(0,3)", {"shots": 10, "seed": 3}, "8cd99a7743480840", "53989cb4cce93987"),
    ],
)
def test_ids(text, view, class_id, last_key):
    f = parse(text, **view)
    assert (f.fingerprint, f.class_id, f.channels[-1].key) == (text, class_id, last_key)


def test_shot_draws():
    fifths = [-2, 4, -4, 0, 5, 3, -4, -1, 1, 5, 4, 0, -5, 5, 4, -2]
    np.testing.assert_allclose(SAMPLED(IMAGE).ravel() * 5, fifths, atol=1e-5)


def test_the_order_of_the_settings():
    assert " ".join(View().settings()) == "encoding readout kernel stride padding color noise shots"


def test_a_new_field_of_the_view_counts_only_where_it_differs_from_its_default():
    @dataclass(frozen=True)
    class LaterView(View):
        dilation: int = 1

    same, other = (SAMPLED.with_view(LaterView(**asdict(SAMPLED.view), dilation=n)) for n in (1, 2))
    assert (same.channels, same.view.settings(for_id=True)) == (
        SAMPLED.channels,
        SAMPLED.view.settings(),
    )
    np.testing.assert_array_equal(same(IMAGE), SAMPLED(IMAGE))
    assert other.class_id != SAMPLED.class_id
    assert (same.view.settings()["dilation"], other.view.settings(True)["dilation"]) == (1, 2)
    assert (other(IMAGE) != SAMPLED(IMAGE)).any()

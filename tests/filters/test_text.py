"""Filter text and view settings."""

import re

import pennylane as qml
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from filters import InputError, View, parse
from filters.circuits.gates import SHAPES, SPELLINGS


@pytest.mark.parametrize("seed", range(20))
def test_text_survives_a_round_trip(seed, random_text):
    f = parse(" | ".join(random_text([seed, i], 4, 5, list(SHAPES)) for i in range(2)))
    assert parse(f.text) == f
    assert parse(f.text.lower().replace(" ", " ;\n ")) == f


@pytest.mark.parametrize(
    ("loose", "text"),
    [
        (" cx( 0 , 3 );cnot(1,2); ", "CNOT(0,3) CNOT(1,2)"),
        ("hadamard(0)PauliX(1)", "H(0) X(1)"),
        ("cry[0.5*PI](0,1) rot[.10,-2.0,+3e0](2)", "CRY[pi/2](0,1) Rot[0.1,-2,3](2)"),
        ("RX[-6pi/8](0) RX[3.141592653589793](0) RX[-0](0)", "RX[-3pi/4](0) RX[pi](0) RX[0](0)"),
        ("Identity|sdg(0)", "empty | Sdg(0)"),
        (" RAW ", "raw"),
    ],
)
def test_loose_text_becomes_canonical(loose, text):
    assert parse(loose).text == text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("H(0) CNOTT(0,1)", "mean 'CNOT'? At character 6:\n  H(0) CNOTT(0,1)\n       ^"),
        ("CNOT(0,4)", "needs 5 wires, but a 2x2 patch has 4"),
        ("CNOT(0)", "takes 2"),
        ("CNOT(1,1)", "uses a wire twice"),
        ("CNOT(0,-1)", "not a list of wires"),
        ("CNOT(0,1", "in parentheses"),
        ("RY(0)", "like RY[0.5](0)"),
        ("RY[1/0](0)", "not an angle"),
        ("RY[1e999](0)", "not an angle"),
        ("H(0) |", "At character 7"),
        ("H(0) ?", "At character 6"),
        ("", "Expected a gate"),
        pytest.param("H(0)" * 10_001, "over 10,000 gates", id="long"),
    ],
)
def test_bad_text_is_named(text, message):
    with pytest.raises(InputError, match=re.escape(message)):
        parse(text)


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(st.lists(st.sampled_from([*"()[],;|/*-. 019e²", "H(0)", "RY[", "](1)", "CZ", "pi"])))
def test_any_text_is_read_or_refused(pieces):
    try:
        f = parse("".join(pieces))
    except InputError as error:
        assert "^" in str(error) or "wires" in str(error)
    else:
        assert parse(f.text) == f


def test_the_gate_table_covers_pennylanes_fixed_gates():
    for name in qml.ops.qubit.__ops__:
        kind = getattr(qml, name)
        if isinstance(kind.num_wires, int) and isinstance(kind.num_params, int):
            assert SHAPES[SPELLINGS[name.lower()]] == (kind.num_wires, kind.num_params)


@pytest.mark.parametrize(
    ("loose", "canonical"),
    [
        ({"kernel": "3"}, {"kernel": "3x3", "stride": "3x3"}),
        ({"kernel": (2, 3), "stride": "1X2"}, {"kernel": "2x3", "stride": "1x2"}),
        ({"encoding": "RY[PI]", "noise": None}, {"encoding": "ry", "noise": "none"}),
        ({"encoding": "rx[0.5pi]", "shots": "Exact"}, {"encoding": "rx[pi/2]", "shots": 0}),
        ({"noise": "Depolarising[1e-2]"}, {"noise": "depolarizing[0.01]"}),
        ({"noise": "BitFlip[0]", "shots": "10"}, {"noise": "none", "shots": 10}),
        ({"readout": "Pauli[z3 z0, IXII]"}, {"readout": "pauli[Z0Z3|X1]"}),
    ],
)
def test_settings_become_canonical_and_read_back(loose, canonical):
    view = View.of(**loose)
    assert canonical.items() <= view.settings().items()
    assert View.of(**view.settings()) == view


def test_the_seed_counts_only_with_shots():
    assert View.of(seed=3) == View()
    assert View.of(seed=3, shots=5).seed == 3


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"kernal": 3}, "Did you mean 'kernel'"),
        ({"kernel": 0}, "positive size"),
        ({"kernel": 6}, "limit is 25"),
        ({"encoding": "rz"}, "Unknown encoding"),
        ({"encoding": "threshold[128]"}, "from 0 to below 1"),
        ({"readout": "pauli[Z4]"}, "wires 0-3"),
        ({"readout": "pauli[Z0|X0]", "shots": 5}, "both Z and X"),
        ({"noise": "bit-flip[2]"}, "probability from 0 to 1"),
        ({"noise": "bit-flip"}, "probability from 0 to 1"),
        ({"shots": -1}, "whole number"),
        ({"shots": 5, "kernel": 4}, "up to 10 wires"),
    ],
)
def test_bad_settings_are_named(keywords, message):
    with pytest.raises(InputError, match=message):
        View.of(**keywords)

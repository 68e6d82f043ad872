"""Spaces of circuits."""

import codecs
import re

import pytest

from filters import InputError, View, parse, space


@pytest.mark.parametrize(
    ("keywords", "variants", "classes", "channels"),
    [
        ({}, 576, 97, 14),
        ({"name": "two-op"}, 576, 97, 14),
        ({"gates": "CNOT,CRY[pi/2]"}, 576, 427, 188),
        ({"gates": "cx", "depth": 3}, 1728, 429, 15),
        ({"name": "disjoint-cnot"}, 24, 12, 10),
        ({"name": "all-cnot"}, 20160, 840, 15),
    ],
)
def test_counts(keywords, variants, classes, channels):
    members = space(View(), **keywords)
    assert len({f.text for f in members}) == len(members) == variants
    assert len({f.class_id for f in members}) == classes
    assert len({channel for f in members for channel in f.channels}) == channels


def test_named_spaces():
    assert len(space(View(), name="three-cnot")) == 288
    members = space(View(), name="all-cnot")
    assert (members[0].text, members[0].kind, members[-1].gate_count) == ("empty", "quantum", 9)
    assert parse("empty") == members[0]


def test_angle_grids():
    texts = [f.text for f in space(View.of(kernel="1x2"), gates="H, U2[0|pi,1],h", depth=1)]
    assert texts == ["H(0)", "H(1)", "U2[0,1](0)", "U2[0,1](1)", "U2[pi,1](0)", "U2[pi,1](1)"]


def test_a_sample_is_fixed_and_grows_by_addition():
    small, large = (set(space(View(), depth=40, sample=count)) for count in (10, 30))
    assert (len(small), len(large)) == (10, 30)
    assert small < large
    assert len(space(View(), sample=1000)) == 576


def test_random_circuits_differ_in_layout_and_are_stored_as_gates():
    members = space(View(), name="random:6", depth=1)
    assert members[:3] == space(View(), name="random:3", depth=1)
    assert len({re.sub(r"\[.*?\]", "", f.text) for f in members}) == 6
    assert all(parse(f.text) == f for f in members)
    henderson = View.of(kernel=3, encoding="threshold", readout="ones")
    assert [len(f.channels) for f in space(henderson, name="random:2x3")] == [3, 3]


def test_a_file_as_people_save_it(tmp_path):
    (tmp_path / "bell.qasm").write_text("OPENQASM 3; qubit[2] q; h q[0];")
    path = tmp_path / "mine.txt"
    text = "# mine\r\ncx(0,3)  # best\r\n\r\nCNOT(0,3)\r\nraw\r\nbell.qasm"
    path.write_bytes(codecs.BOM_UTF8 + text.encode())
    assert [f.text for f in space(View(), name=str(path))] == ["CNOT(0,3)", "raw", "H(0)"]
    path.write_text(text, "utf-16")
    with pytest.raises(InputError, match="Save it as UTF-8"):
        space(View(), name=str(path))
    path.write_text("H(0)\n\nH(7)\n")
    with pytest.raises(InputError, match=r"mine.txt, line 3: H\(7\)"):
        space(View(), name=str(path))


@pytest.mark.parametrize(
    ("view", "keywords", "message"),
    [
        ({}, {"depth": 6}, "191,102,976 variants"),
        ({"kernel": 3}, {"name": "all-cnot"}, "all-cnot on 9 wires has"),
        ({}, {"name": "random:999999999"}, "999,999,999 variants"),
        ({}, {"name": "all-cnots"}, "Did you mean 'all-cnot'"),
        ({}, {"gates": "CRY"}, "Write CRY[pi/4|pi/2]"),
        ({}, {"gates": "CNOT(0,1)"}, "without wires"),
        ({}, {"gates": "CNOT", "name": "two-op"}, "Choose one"),
        ({}, {"depth": 0}, "depth is 0"),
        ({"kernel": 1}, {}, "needs 2 wires"),
    ],
)
def test_bad_spaces_are_named(view, keywords, message):
    with pytest.raises(InputError, match=re.escape(message)):
        space(View.of(**view), **keywords)

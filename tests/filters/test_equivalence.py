"""Which variants merge, and what `explain` says of them."""

from collections import defaultdict

import numpy as np
import pytest

import filters
from filters import View, explain, parse


@pytest.mark.parametrize("gates", ["CNOT,CZ", "CNOT,X,RY[pi/2|pi]"])
def test_variants_merge_exactly_when_their_channels_agree(gates):
    patches = np.random.default_rng(0).random((6, 2, 2))
    classes = defaultdict(list)
    for f in filters.space(View(), gates=gates):
        outputs = np.stack(filters.qnode(f)(patches.reshape(6, 4).astype(np.float32)))
        outputs *= np.where(outputs[:, :1] < 0, -1, 1)
        classes[f.class_id].append(outputs[np.argsort(outputs @ np.arange(1.0, 7) ** 0.5)])
    for members in classes.values():
        np.testing.assert_allclose(members, [members[0]] * len(members), atol=1e-5)
    firsts = np.array([members[0].ravel() for members in classes.values()])
    distances = abs(firsts[:, None] - firsts).max(axis=-1) + np.eye(len(firsts))
    assert distances.min() > 1e-3


@pytest.mark.parametrize("gate", ["RY[{}](0)", "CRX[{}](0,1)", "Rot[1,{},2](3)"])
@pytest.mark.parametrize("difference", [1e-3, 1e-6])
def test_a_small_angle_keeps_filters_apart(gate, difference):
    assert parse(gate.format(0.5)).class_id != parse(gate.format(0.5 + difference)).class_id


def test_rounding_does_not_keep_filters_apart():
    assert parse("RY[0.1](0) RY[0.2](0)").class_id == parse("RY[0.3](0)").class_id
    assert parse("CZ(0,1) CZ(0,1)").class_id == parse("identity").class_id


def test_ids_are_stable_because_results_store_them():
    assert parse("CNOT(0,3) CNOT(1,2)").class_id == "65aacb07c5798a90"
    assert parse("H(0) CRY[pi/2](0,1) Rot[0.1,-2,3](2)").class_id == "5022981fc4124008"


def test_settings_that_change_the_channels_change_the_class():
    views = [{}, {"stride": 1}, {"padding": "same"}, {"color": "channels"}, {"encoding": "ry[1]"}]
    views += [{"noise": "bit-flip[0.1]"}, {"shots": 9}, {"shots": 9, "seed": 1}, {"readout": "x"}]
    assert len({parse("CNOT(0,3)", **view).class_id for view in views}) == len(views)


def test_signs_are_kept_outside_the_channels():
    f, plain = parse("X(0) CNOT(0,3)"), parse("CNOT(0,3)")
    assert (f.channels, f.signs) == (plain.channels, (-1, 1, 1, -1))
    assert f.formulas[3] == "-cos(pi x0) cos(pi x3)"
    assert f.channels[3].formula == "cos(pi x0) cos(pi x3)"


def test_long_formulas_are_cut(random_text):
    formula = max(parse(random_text(0, 4, 40)).formulas, key=len)
    assert formula.endswith("smaller terms")
    assert len(formula) < 500


@pytest.mark.parametrize(
    ("text", "layout"),
    [
        ("CNOT(0,3) CNOT(2,1)", "diagonal"),
        ("CNOT(0,2) CZ(3,1)", "vertical"),
        ("H(2) CNOT(0,1)", "horizontal"),
        ("CNOT(0,1) CNOT(0,2)", "mixed"),
        ("H(0)", "none"),
        ("raw", "none"),
    ],
)
def test_layout(text, layout):
    assert parse(text).layout == layout


def test_explain_names_idle_gates_and_a_shorter_circuit():
    explanation = explain(parse("H(1) H(1) CNOT(0,3) CZ(1,2) SWAP(0,1)"))
    assert explanation.idle_gates == ("H(1) (gate 1)", "H(1) (gate 2)", "CZ(1,2) (gate 4)")
    assert (explanation.shortest, explanation.proven) == ("CNOT(0,3)", True)
    for fragment in ("RY(pi x3)", "cos(pi x0) cos(pi x3)", "Layout: mixed", "╭●"):
        assert fragment in str(explanation)


def test_the_shortest_circuit_is_as_short_as_any_in_its_class():
    members = filters.space(View(), name="all-cnot")
    least = {f.class_id: f.gate_count for f in reversed(members)}
    for f in members[5::2500]:
        explanation = explain(f)
        assert explanation.proven
        for text in (explanation.shortest, *explanation.equivalents):
            assert (parse(text).class_id, parse(text).gate_count) == (f.class_id, least[f.class_id])


def test_an_unfinished_search_says_so(random_text):
    f = parse(random_text(0, 4, 14))
    explanation = explain(f)
    assert "not proven shortest" in str(explanation)
    assert parse(explanation.shortest).class_id == f.class_id


@pytest.mark.parametrize(
    "view",
    [
        {"encoding": "amplitude"},
        {"encoding": "threshold", "readout": "ones"},
        {"readout": "ones"},
        {"shots": 10},
        {"noise": "bit-flip[0.1]", "readout": "pauli[Z0Z1]"},
    ],
)
@pytest.mark.parametrize("text", [*filters.CONTROLS, "H(0) CNOT(0,1) | empty"])
def test_everything_can_be_explained(text, view):
    f = parse(text, **view)
    assert all(formula in str(explain(f)) for formula in f.formulas)

"""What a Python user sees: keywords, errors, displays, and a process that is left alone."""

import inspect
import pydoc
import re
import subprocess
import sys
from pathlib import Path

import pytest
from mypy import api as mypy

import filters
import sweep
from filters import InputError
from sweep import data
from sweep.spec.declarations import ViewOptions, declared, taken_by

ROOT = Path(__file__).parents[2]
PUBLIC = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in (filters, sweep, data)
    for name in module.__all__
}


@pytest.fixture
def as_python(monkeypatch):
    monkeypatch.setattr(InputError, "shows_flags", False)


@pytest.mark.parametrize("function", [sweep.run, sweep.plan, sweep.search])
def test_help_describes_every_keyword(function):
    names = taken_by(function.__name__)
    assert list(inspect.signature(function).parameters) == ["spec", *names]
    assert ("effort" in names) == (function is sweep.search) == ("depth" not in names)
    text = pydoc.render_doc(function, renderer=pydoc.plaintext)
    assert "seeds: int = 3" in text
    assert all(f"{name}: {declared()[name].help}" in text for name in names)


def test_a_type_checker_knows_the_keywords(monkeypatch, tmp_path):
    monkeypatch.chdir(ROOT)
    program = tmp_path / "program.py"
    program.write_text(
        "import filters, sweep\n"
        "sweep.run('a.toml', kernel=[2, (3, 2)], filter=['X(0)', filters.parse('raw')], resize=8)\n"
        "sweep.run(epoch=3)\n"
        "sweep.plan(seeds='many')\n"
        "filters.parse('X(0)', kernal=3)\n"
    )
    # With the project's own settings it shares their cache, and does not read TensorFlow or Ray.
    report = mypy.run([str(program)])[0]
    assert re.findall(r"program\.py:(\d): error", report) == ["3", "4", "5"], report


def test_the_views_flags_are_its_settings():
    assert declared(ViewOptions).keys() == filters.View().settings().keys()
    usual = {name: option.default for name, option in declared(ViewOptions).items()}
    assert filters.View.of(**usual) == filters.View()


def test_the_manual_lists_the_public_names_and_each_is_described():
    page = (ROOT / "docs/api.md").read_text()
    assert [name for name in PUBLIC if not re.search(rf"`{name}\b", page)] == []
    for name, function in PUBLIC.items():
        if inspect.isfunction(function):
            parameters = inspect.signature(function).parameters.values()
            assert function.__doc__, name
            assert all(p.annotation is not p.empty for p in parameters), name


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"batch_size": 0}, "Bad value 0 for `batch_size`"),
        ({"train_size": 9999}, "train_size=9999 is more than"),
        ({"per_class": (900, 5)}, r"too small for per_class=\(900, 5\)"),
        ({"halving": True, "validation": 0}, "`halving` chooses.* `validation` cannot be 0"),
        ({"classes": [1]}, "use classes='pairs'"),
        ({"epoch": 3}, "Did you mean 'epochs'"),
    ],
)
def test_errors_name_keywords(quick, as_python, given, message):
    with pytest.raises(InputError, match=message) as raised:
        sweep.plan(**quick | given)
    assert "--" not in str(raised.value)


@pytest.mark.parametrize("text", ["a--b.npz", "/x/--help/y", "see --y.npz", "`qpf rank --all`"])
def test_a_users_text_and_commands_are_not_taken_for_flags(as_python, text):
    assert str(InputError(text)) == text


def test_a_plan_shows_in_a_notebook_with_names_as_text(quick):
    plan = sweep.plan(**quick | {"out": quick["out"] / "<b>"})
    assert "Distinct filters  97" in repr(plan) == str(plan)
    assert "&lt;b&gt;" in plan._repr_html_()


LEFT_ALONE = """
import logging, os, random, signal, sys
import keras, numpy as np, pennylane, tensorflow as tf
import sweep
from sweep.execution.collector import Collector

def state():
    log = logging.getLogger("sweep")
    return {
        "signals": [signal.getsignal(n) for n in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)],
        "logging": (log.handlers[:], log.level, log.propagate),
        "standard error": (sys.stderr, os.fstat(2).st_ino, sys.excepthook),
    }

def settings():
    return {
        "environment": dict(os.environ),
        "precision": tf.config.experimental.tensor_float_32_execution_enabled(),
        "keras": (keras.config.image_data_format(), keras.config.dtype_policy().name),
        "random": (random.getstate(), np.random.get_state()[1].tolist(), np.random.get_state()[2]),
        "log": tf.get_logger().level,
    }

keras.config.set_image_data_format("channels_first")
keras.config.set_dtype_policy("mixed_float16")
first = keras.layers.Dense(1)
before, during, add = state() | settings(), [], Collector.add
Collector.add = lambda *arguments: during.append(state()) or add(*arguments)
data, out = sys.argv[1:]
sweep.run(data=data, out=out, filter="raw", model="cnn", epochs=1, seeds=1, workers=0)
sweep.export(out, out=out + "/m.keras")
assert during and all(seen == state() for seen in during)
after = state() | settings()
assert after == before, [name for name in after if after[name] != before[name]]
assert keras.layers.Dense(1).name != first.name
"""


def test_a_call_leaves_the_callers_process_alone(quick):
    command = [sys.executable, "-c", LEFT_ALONE, quick["data"], quick["out"]]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    assert "500 images of 10x10" in done.stderr, "progress is still printed"

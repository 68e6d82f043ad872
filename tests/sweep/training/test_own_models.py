"""A user's model is identified by what it builds, and every trial starts from its seed."""

import json
import os

import numpy as np
import pytest

import sweep
from faults.trial import check_same_rows, rows
from sweep.options import arguments
from sweep.training.classifiers import classifier_of

SHAPE = (3, 3, 4)

MODEL = """
import keras, numpy as np
from keras import layers, ops
{start}

def build(shape, classes):
    {inside}
    images = keras.Input(shape)
    flat = layers.Flatten()(images)
    return keras.Model(images, layers.Dense(classes)({hidden}))
"""
CUSTOM = """
class Mine(layers.Layer):
    def __init__(self, size=0):
        super().__init__()
        self.size = size

    def call(self, x, training=False):
        return {}
"""


def write(folder, number=1, hidden="flat", start="", inside=""):
    folder.mkdir(exist_ok=True)
    (folder / "pkg").mkdir(exist_ok=True)
    text = MODEL.format(start=start, inside=inside, hidden=hidden)
    helper = "import pkg.nets\ndef number(): return pkg.nets.NUMBER"
    for name, content in {"m.py": text, "helper.py": helper, "pkg/nets.py": "NUMBER = @"}.items():
        (folder / name).write_text(content.replace("@", str(number)))
    return f"{folder}/m.py:build"


EDITS = {
    "width from a helper's import": {
        "start": "import helper",
        "hidden": "layers.Dense(helper.number())(flat)",
    },
    "import inside the function": {
        "inside": "from pkg import nets",
        "hidden": "layers.Dropout(nets.NUMBER / 10)(flat)",
    },
    "wiring": {
        "start": "def pick(a, b): return a - b if @ == 1 else b - a",
        "hidden": "pick(layers.Dense(3)(flat), layers.Dense(3)(flat))",
    },
    "frozen layer": {"hidden": "layers.Dense(3, trainable=@ == 1)(flat)"},
    "loaded weights": {
        "start": "body = layers.Dense(1, use_bias=False); body.build((1, 36))\n"
        "body.set_weights([np.eye(36)[:, @ : @ + 1]])",
        "hidden": "body(flat)",
    },
    "custom layer's code": {"start": CUSTOM.format("ops.minimum(x, 9@)"), "hidden": "Mine()(flat)"},
    "custom layer's argument": {
        "start": CUSTOM.format("ops.minimum(x, self.size)"),
        "hidden": "Mine(9@)(flat)",
    },
    "what a custom layer reaches in training": {
        "start": "import helper\n" + CUSTOM.format("x * getattr(helper, 'number')() ** training"),
        "hidden": "Mine()(flat)",
    },
    "Lambda layer": {"hidden": "layers.Lambda(lambda x: ops.minimum(x, 9@))(flat)"},
    "custom constraint": {
        "start": "class Cap(keras.constraints.Constraint):\n"
        "    def __call__(self, w): return ops.minimum(w, @)",
        "hidden": "layers.Dense(3, kernel_constraint=Cap())(flat)",
    },
}


@pytest.mark.parametrize("edit", EDITS)
def test_an_edit_makes_a_new_model_and_a_move_or_comment_does_not(tmp_path, edit):
    def made(folder, number, **more):
        return classifier_of(write(folder, number, **EDITS[edit] | more)).id_for(SHAPE, 3)

    first = made(tmp_path, 1)
    comment = f"# A comment.\nunused = 5\n{EDITS[edit].get('start', '')}"
    assert made(tmp_path / "elsewhere", 1, start=comment) == first != "fails"
    assert made(tmp_path, 2) not in (first, "fails")


@pytest.mark.parametrize("wired", [False, True])
def test_a_model_from_python_keeps_its_id_however_often_it_was_built(keras, wired):
    pixels = keras.Input(SHAPE)
    nested = keras.Model(pixels, keras.layers.Conv2D(2, 2)(pixels) * 2, name="backbone")

    def build(shape, classes):
        head = keras.Sequential([nested, keras.layers.Flatten(), keras.layers.Dense(classes)])
        images = keras.Input(shape)
        return keras.Model(images, head(images) + head(-images)) if wired else head

    first = classifier_of(build).id_for(SHAPE, 3)
    keras.backend.clear_session()
    assert classifier_of(build).id_for(SHAPE, 3) == first != "fails"


def test_a_model_that_no_seed_decides_is_refused(quick, tmp_path):
    drawn = "layers.Dense(3, bias_initializer=keras.initializers.Constant(drawn))(flat)"
    model = write(tmp_path, inside="drawn = np.random.default_rng().random()", hidden=drawn)
    with pytest.raises(sweep.InputError, match=r"m\.py:build is not the same each time"):
        sweep.run(**quick, model=model, filter="X(0)")


@pytest.mark.parametrize("route", ["file", "Python"])
def test_a_shared_layer_carries_nothing_into_the_next_trial(quick, tmp_path, keras, route):
    made = (
        "keras.Sequential([keras.Input((100,)), keras.layers.Dense(8), keras.layers.Dropout(0.1)])"
    )
    model = write(tmp_path, start=f"body = {made}", hidden="body(flat)")
    if route == "Python":
        dense = keras.layers.Dense(8)
        body = keras.Sequential([keras.Input((100,)), dense, keras.layers.Dropout(0.1)])
        before = body.get_weights()

        def model(shape, classes):
            layers = [keras.layers.Flatten(), body, keras.layers.Dense(classes)]
            return keras.Sequential([keras.Input(shape), *layers])

    given = quick | {"model": model, "epochs": 1}
    few = sweep.run(**given, filter="H(0)").set_index("trial_id").sort_index()
    more = sweep.run(**given | {"out": tmp_path / "more"}, filter=["X(0)", "CNOT(1,2)", "H(0)"])
    check_same_rows(more.set_index("trial_id").loc[few.index], few)
    assert sweep.verify(quick["out"], rows=1, model=model)["ok"].all()
    if route == "Python":
        np.testing.assert_equal(body.get_weights(), before)


def test_an_edit_for_one_number_of_channels_alone_is_a_new_line(quick, tmp_path):
    hidden = "layers.Dense(@ if shape[-1] == 8 else 5)(flat)"
    given = quick | {"epochs": 1, "filter": "X(0) | H(1)"}
    frames = [sweep.run(**given, model=write(tmp_path, width, hidden)) for width in (1, 9)]
    old, new = (frame.set_index("kind")["test_loss"]["quantum"] for frame in frames)
    ranked = sweep.rank(quick["out"]).query("kind == 'quantum'")
    assert old != new
    assert dict(
        zip(ranked["filter"].str.contains("earlier"), ranked["test_loss"], strict=True)
    ) == {
        True: old,
        False: new,
    }
    assert (
        sweep.export(quick["out"], out=tmp_path / "m.keras")["test_loss"]
        == ranked["test_loss"].iloc[0]
    )


@pytest.mark.parametrize("name", ["dense", "mlp:7,5", "cnn"])
def test_the_size_of_a_built_in_model_is_what_keras_counts(name):
    from sweep.training import models

    with models.built(classifier_of(name), (5, 7, 3), 4, 0) as model:
        assert classifier_of(name).size((5, 7, 3), 4).weights == model.count_params()


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"model": "cnn", "resize": 128, "memory": "2GB"}, r"needs at least \d+\.\d GB"),
        ({"model": "mlp:16384,16384,16384", "memory": "900GB"}, "limit is 500,000,000"),
        ({"hidden": "layers.Dense(10**9)(flat)"}, "limit is 500,000,000"),
        ({"hidden": "layers.Dense(10**6)(flat)", "memory": "3GB"}, "Raise --memory"),
    ],
)
def test_a_model_that_cannot_fit_is_refused_before_it_is_built(quick, tmp_path, given, message):
    given = dict(given)
    if "hidden" in given:
        given["model"] = write(tmp_path, hidden=given.pop("hidden"))
    for verb in (sweep.plan, sweep.run):
        with pytest.raises(sweep.InputError, match=message):
            verb(**quick | given, filter="X(0)")


def test_only_the_back_end_is_taken_from_keras_json(quick, tmp_path, qpf):
    odd = {"image_data_format": "channels_first", "floatx": "float16", "epsilon": 0.1}
    env = {name: value for name, value in os.environ.items() if name != "KERAS_BACKEND"}
    env["KERAS_HOME"] = str(tmp_path)
    given = quick | {"model": "cnn", "epochs": 1, "filter": "raw", "train_size": 64}

    def trained(name, settings, **more):
        (tmp_path / "keras.json").write_text(json.dumps(settings))
        done = qpf("run", *arguments(given | {"out": tmp_path / name} | more), env=env)
        assert done.returncode == 0, done.stderr
        return rows(tmp_path / name)

    sweep.run(**given)
    check_same_rows(trained("odd", odd | {"backend": "torch"}), rows(quick["out"]))
    assert (
        trained("jax", odd | {"backend": "jax"}, model="dense")["versions"]
        .str.contains("jax")
        .all()
    )

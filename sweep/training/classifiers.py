"""From what `--model` names to a classifier. Keras is imported only for a user's own model."""

from typing import Any

from filters.circuits.functions import load_function
from filters.errors import InputError
from filters.parsing import names_file
from sweep.spec.classifiers import MOST_WEIGHTS, Classifier
from sweep.training import backend


def classifier_of(model: Any, most_weights: int = MOST_WEIGHTS) -> Classifier:
    """Return the classifier that the user asks for. A file that `model` names is run."""
    if callable(model):
        # Marked, so that a function called `cnn` is never taken for the built-in model.
        name = f"python:{getattr(model, '__name__', type(model).__name__)}"
    elif names_file(text := str(model).strip()):
        with backend.standard_settings():
            model = load_function(text)
        name = repr(model)
    elif found := Classifier.built_in(text.lower().replace(" ", "")):
        return found
    else:
        raise InputError(
            f"'{text}' is not a model. Use dense, mlp:64 or mlp:64,32, cnn or file.py:function."
        )
    from sweep.training.blueprints import draw_up

    return Classifier(name, name, build=model, draw_up=draw_up, most_weights=most_weights)

"""How good a set of predictions is."""

from typing import Literal, get_args

import numpy as np

from filters.arrays import Array

Metric = Literal["accuracy", "balanced_accuracy", "macro_f1"]
METRICS: tuple[str, ...] = get_args(Metric)
CURVES = ("train_loss_curve", "train_accuracy_curve", "val_loss_curve", "val_accuracy_curve")


def scores(labels: Array, predictions: Array, classes: int) -> dict[str, float]:
    """Return accuracy, balanced accuracy and macro F1, as scikit-learn defines them.

    Its functions take milliseconds a call, which is longer than a small trial trains.
    """
    right = np.bincount(labels[labels == predictions], minlength=classes)
    true = np.bincount(labels, minlength=classes)
    either = true + np.bincount(predictions, minlength=classes)
    return {
        "accuracy": float(right.sum() / len(labels)),
        "balanced_accuracy": float(np.mean(right[true > 0] / true[true > 0])),
        "macro_f1": float(np.mean(2 * right[either > 0] / either[either > 0])),
    }

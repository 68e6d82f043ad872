"""Each image's share in a score: the first-order (delta method) expansion of each metric.

The shares of one classifier add up to zero, and their squares to the score's sampling variance.
"""

from collections.abc import Sequence

import numpy as np

from sweep.analysis.grid import Floats, Indexes


def stored_as(metric: str) -> str:
    """Which of a training's per-image columns the metric needs."""
    return "predictions" if metric == "macro_f1" else "correct"


def influence(metric: str, stored: Sequence[bytes], labels: Indexes) -> Floats:
    """(classifiers, images) float32, from each classifier's stored column and labels (images,)."""
    joined = np.frombuffer(b"".join(stored), np.uint8).reshape(len(stored), -1)
    if metric == "macro_f1":
        return _macro_f1(joined.view("<u2"), labels)
    correct = np.unpackbits(joined, axis=1, count=len(labels)).astype(np.float32)
    if metric == "balanced_accuracy":
        return _balanced_accuracy(correct, labels)
    correct -= (np.bitwise_count(joined).sum(axis=1, keepdims=True) / len(labels)).astype("f4")
    correct *= 1 / len(labels)
    return correct


def _balanced_accuracy(correct: Floats, labels: Indexes) -> Floats:
    _, label, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    members = (label[:, None] == np.arange(len(sizes))).astype(np.float32)
    recall = (correct @ members / sizes).astype(np.float32)
    shares: Floats = (correct - recall[:, label]) / (len(sizes) * sizes[label]).astype(np.float32)
    return shares


def _macro_f1(predictions: Indexes, labels: Indexes) -> Floats:
    # F1 of a class is 2 hits / (labelled + predicted), and an image adds to two such totals.
    classes = int(max(labels.max(), predictions.max())) + 1
    shares = np.empty(predictions.shape, np.float32)
    labelled = np.bincount(labels, minlength=classes)
    for row, predicted in zip(shares, predictions.astype(np.intp), strict=True):
        correct = predicted == labels
        total = labelled + np.bincount(predicted, minlength=classes)
        weight = 1 / (np.maximum(total, 1) * np.count_nonzero(total))
        cost = 2 * np.bincount(labels, correct, classes) / np.maximum(total, 1) * weight
        row[:] = (2 * weight)[labels] * correct - cost[labels] - cost[predicted]
    return shares

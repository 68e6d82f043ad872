"""Each metric's per-image influences, against leaving that image out with scikit-learn."""

from functools import partial

import numpy as np
import pytest
from sklearn import metrics

from sweep.analysis.influence import influence, needed_column
from sweep.storage.predictions import encode


@pytest.mark.parametrize(
    ("metric", "oracle"),
    [
        ("accuracy", metrics.accuracy_score),
        ("balanced_accuracy", metrics.balanced_accuracy_score),
        ("macro_f1", partial(metrics.f1_score, average="macro")),
    ],
)
def test_an_influence_is_what_the_score_loses_without_that_image(metric, oracle):
    rng = np.random.default_rng(0)
    labels = rng.choice(3, 3001, p=[0.7, 0.2, 0.1])
    predicted = np.where(rng.random(len(labels)) < 0.6, labels, rng.integers(0, 3, len(labels)))
    stored = encode(predicted, predicted == labels)[needed_column(metric)]
    (influences,) = influence(metric, [stored], labels)
    _, one_of_each_kind = np.unique(3 * labels + predicted, return_index=True)
    for image in one_of_each_kind:
        without = oracle(np.delete(labels, image), np.delete(predicted, image))
        assert influences[image] == pytest.approx(oracle(labels, predicted) - without, rel=0.01)

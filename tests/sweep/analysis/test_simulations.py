"""The error rates of ties and intervals, in seeded sweeps whose truth is known.

`SWEEPS=400 pytest -s tests/sweep/ranking/test_simulations.py` prints more exact rates.
"""

import os

import numpy as np
import pytest
import synthetic
from scipy.stats import binom
from synthetic import Line

from sweep import rank

SWEEPS = int(os.environ.get("SWEEPS", 40))


def simulate(path, accuracies, sweeps=SWEEPS, **options):
    """The rankings of many sweeps, with each filter's true gain over the 92% controls."""
    lines = [Line([f"F({index})"], accuracy) for index, accuracy in enumerate(accuracies)]
    for number in range(sweeps):
        folder = path / str(number // 20)
        everything = [*lines, *synthetic.controls(0.92)]
        synthetic.sweep(folder, everything, setting=str(number), random=number, **options)
    frame = rank(*path.iterdir())
    truth = {line.names[0]: line.accuracy - 0.92 for line in lines}
    return frame.assign(truth=frame["filter"].map(truth).fillna(0))


def share_of_sweeps(frame, event):
    return event.groupby(frame["setting_id"]).any().mean()


def missed(frame):
    return ~frame["truth"].between(
        frame["gain_over_raw_low"], frame["gain_over_raw_high"]
    ) | ~frame["truth"].between(frame["gain_over_identity_low"], frame["gain_over_identity_high"])


def five_percent(sweeps):
    """The most that a true rate of 5% plausibly shows as."""
    return binom.ppf(0.95, sweeps, 0.05) / sweeps


@pytest.mark.parametrize("luck", [0.001, 0.01])
def test_equally_good_filters_are_rarely_told_apart(tmp_path, luck):
    frame = simulate(tmp_path, [0.92] * 100, val=1000, test=2000, luck=luck)
    untied = share_of_sweeps(frame, ~frame["tied_with_best"])
    false_gains = share_of_sweeps(frame, missed(frame))
    print(f"\nLuck {luck}: false gap to the best in {untied:.1%}, false gain in {false_gains:.1%}")
    assert untied <= five_percent(SWEEPS)
    assert false_gains <= five_percent(SWEEPS)


DESIGNS = {
    "steady seeds": {},
    "unsteady seeds": {"luck": 0.01},
    "ranked on test": {"val": 0},
    "one seed": {"luck": 0, "seeds": 1},
    "balanced accuracy": {"metric": "balanced_accuracy"},
    "macro F1": {"metric": "macro_f1"},
    "class pairs": {"subsets": ["0,1", "0,2", "0,3", "1,2", "1,3", "2,3"], "seeds": 2},
    "small draws": {"per_class": 50, "seeds": 10, "test": 800, "val": 0},
}


@pytest.mark.parametrize("design", DESIGNS)
def test_intervals_cover_and_are_no_wider_than_needed(tmp_path, design):
    sweeps = SWEEPS // 2
    options = {"val": 2000, "test": 2000} | DESIGNS[design]
    frame = simulate(tmp_path, np.linspace(0.9, 0.95, 8), sweeps, **options)
    misses = share_of_sweeps(frame, missed(frame))
    filters = frame[frame["kind"] == "quantum"]
    scaled = (filters["gain_over_raw"] - filters["truth"]) / filters["gain_over_raw_se"]
    size = np.sqrt(np.mean(scaled**2))
    print(f"\n{design}: all cover in {1 - misses:.1%}, error / stated error {size:.2f}")
    assert misses <= five_percent(sweeps)
    # Student's t with few seeds spreads a tenth beyond 1, and the rest is this test's own noise.
    assert abs(np.log(size)) < 0.1 + 1 / np.sqrt(sweeps)


def test_a_gain_of_one_point_is_found_on_mnist_sized_data(tmp_path):
    frame = simulate(tmp_path, [0.93] + [0.92] * 99, SWEEPS // 3, val=6000, test=10000)
    better = frame[frame["truth"] > 0.005]
    first, found = (better["rank"] == 1).mean(), (better["gain_over_raw_low"] > 0).mean()
    print(f"\nThe better filter ranks first in {first:.1%}, and its gain is found in {found:.1%}")
    assert first >= 0.7
    assert found >= 0.7

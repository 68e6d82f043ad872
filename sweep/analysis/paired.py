"""Paired differences between lines, with an error that allows for both images and seeds.

Images and seeds are crossed random effects. The variance over images (of an image's mean over
seeds) and the variance over seeds (of a seed's mean over images) both hold their interaction, so
it is taken out once.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from sweep.analysis.grid import Floats, Grid, mean, ratio

ALPHA = 0.05

_POOLED_WEIGHT = 6
"""The degrees of freedom that the whole sweep's seed noise lends to each comparison.

Three seeds alone leave two, which would make corrected intervals uselessly wide. A small weight
still lets an unsteady filter widen its own interval.
"""


@dataclass(frozen=True, eq=False)
class Differences:
    """Every line minus one reference line, over the units that both have. All are (lines,)."""

    mean: Floats
    image_variance: Floats
    seed_variance: Floats
    """What whole trainings' luck adds to that."""
    freedom: Floats

    @property
    def error(self) -> Floats:
        return np.sqrt(self.image_variance + self.seed_variance)

    def margin(self, comparisons: int) -> Floats:
        """Half widths of intervals of which `comparisons` hold together (Bonferroni)."""
        margin: Floats = self.error * self._quantile(ALPHA / max(comparisons, 1))
        return margin

    def margin_by_rank(self, references: int) -> Floats:
        """The same for lines that other images put in order, against each of several references.

        That order knows nothing of these images, so the error rate may be shared out by it
        (weighted Bonferroni). Shares of 1 / rank keep the leaders' intervals narrow.
        """
        shares = 1 / np.arange(1, len(self.mean) + 1)
        rates = ALPHA / references * shares / shares.sum()
        # A lucky training is lucky on both sets of images, so that part gets no such favour.
        for_images, for_seeds = map(self._quantile, [rates, np.minimum(rates, rates.mean())])
        return np.sqrt(for_images**2 * self.image_variance + for_seeds**2 * self.seed_variance)

    def _quantile(self, rate: float | Floats) -> Floats:
        quantile: Floats = stdtrit(self.freedom, 1 - rate / 2)
        return quantile


def differences(
    grid: Grid, column: str, reference: int, by_image: Floats, by_cell: Floats, images: int
) -> Differences:
    """`by_image` and `by_cell`, both (lines,), are the reference's row of its `ImageSums`."""
    scores = grid.scores(column)
    paired = scores - scores[reference]
    units = np.isfinite(paired).sum(axis=1)
    by_seed = grid.by_seed(paired)
    seeds = np.isfinite(by_seed).sum(axis=1)

    over_images = ratio(by_image, units**2)
    interaction = ratio(seeds * ratio(by_cell, units**2) - over_images, seeds - 1, otherwise=0)
    seed_variance, seed_freedom = _seed_variance(by_seed)
    over_seeds = ratio(seed_variance, seeds)
    luck = np.maximum(over_seeds - interaction, 0)
    # One imagined disagreement, as in Agresti and Min's interval. Without it, two classifiers
    # that agree on thirty images would be declared exactly equal.
    over_images += 1 / max(images, 1) ** 2
    variance = over_images + luck
    # Welch and Satterthwaite's degrees of freedom for a sum of variances.
    doubt = ratio(over_seeds**2, seed_freedom, otherwise=0) + variance**2 / max(images - 1, 1)
    return Differences(mean(paired), over_images, luck, np.maximum(ratio(variance**2, doubt), 1))


def _seed_variance(by_seed: Floats) -> tuple[Floats, Floats]:
    """The variance over seeds of each of (lines, seeds) differences, and its degrees of freedom."""
    centred = by_seed - mean(by_seed)[:, None]
    own = np.maximum(np.isfinite(by_seed).sum(axis=1) - 1, 0)
    repeated = centred[own > 0]
    pooled_freedom = own.sum() - own.max()
    if pooled_freedom == 0:
        return np.zeros(len(own)), np.zeros(len(own))
    # Taking out each seed's mean removes the reference's own noise. A difference has two lines'.
    pooled = 2 * np.nansum((repeated - mean(repeated.T)) ** 2) / pooled_freedom
    lent = np.clip(pooled_freedom - own, 0, _POOLED_WEIGHT)
    squares = np.nansum(centred**2, axis=1) + lent * pooled
    return ratio(squares, own + lent, otherwise=0), (own + lent).astype(float)

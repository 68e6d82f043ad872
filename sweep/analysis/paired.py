"""Paired differences between lines, with an error that allows for both images and seeds.

Images and seeds are crossed random effects. The variance over images (of an image's mean over
seeds) and the variance over seeds (of a seed's mean over images) both include their interaction,
so it is subtracted once.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from sweep.analysis.blocks import Comparison
from sweep.analysis.grid import Floats, mean, ratio
from sweep.analysis.image_variance import SquareSums

ALPHA = 0.05

_POOLED_WEIGHT = 6
"""The degrees of freedom that the whole sweep's seed variance adds to each comparison's own.

Three seeds alone leave two, which would make corrected intervals uselessly wide. A small weight
still lets an unsteady filter widen its own interval.
"""


def bonferroni(freedom: float | Floats, comparisons: int, weight: float | Floats = 1) -> Floats:
    """Return Student's two-sided quantile at the error rate `weight * ALPHA / comparisons`."""
    # Importing this takes a fifth of a second, for which the start of a sweep would wait.
    from scipy.special import stdtrit

    quantile: Floats = stdtrit(freedom, 1 - ALPHA / max(comparisons, 1) * weight / 2)
    return quantile


@dataclass(frozen=True, eq=False)
class Differences:
    """Every line minus one reference line, over the replicates that both have. All are (lines,)."""

    mean: Floats
    image_variance: Floats
    seed_variance: Floats
    freedom: Floats

    @property
    def error(self) -> Floats:
        return np.sqrt(self.image_variance + self.seed_variance)

    def margin(self, comparisons: int) -> Floats:
        """Return half widths such that this many intervals hold together."""
        return self.error * bonferroni(self.freedom, comparisons)

    def margin_by_rank(self, references: int, candidates: int) -> Floats:
        """Return half widths that hold together for all lines against this many references.

        The lines must have been ranked on other images. Then the error rate may be divided by
        rank (weighted Bonferroni), and weights of 1 / rank keep the leaders' intervals narrow.
        `candidates` counts the lines that these were picked from.
        """
        weights = 1 / np.arange(1, len(self.mean) + 1)
        weights /= weights.sum()
        for_images = bonferroni(self.freedom, references, weights)
        # A good seed raises the rank and the test score alike, so leaders get no extra weight here.
        for_seeds = bonferroni(self.freedom, references, np.minimum(weights, 1 / candidates))
        return np.sqrt(for_images**2 * self.image_variance + for_seeds**2 * self.seed_variance)


def differences(comparison: Comparison, sums: SquareSums) -> Iterator[Differences]:
    """Yield the differences from each reference of the comparison."""
    scores = comparison.grid.scores(f"{comparison.role}_{comparison.metric}")
    scored = sums.scored
    images, over_units, inflation = (
        (scored.images, scored.freedom, scored.inflation) if scored else (1, 1, 1)
    )
    for row, reference in enumerate(comparison.references):
        paired = scores - scores[reference]
        replicates = np.isfinite(paired).sum(axis=1)
        by_seed = comparison.grid.by_seed(paired)
        seeds = np.isfinite(by_seed).sum(axis=1)

        over_images = ratio(sums.by_image[row], replicates**2)
        over_both = ratio(sums.by_image_seed[row], replicates**2)
        interaction = ratio(seeds * over_both - over_images, seeds - 1, otherwise=0)
        between_seeds, seed_freedom = _variance_between_seeds(by_seed)
        over_seeds = ratio(between_seeds, seeds)
        seed_variance = np.maximum(over_seeds - interaction, 0)
        # Add one disagreement, as in Agresti and Min's interval. Without it, two classifiers that
        # agree on thirty images would be declared exactly equal.
        over_images = inflation * over_images + 1 / images**2
        variance = over_images + seed_variance
        # Welch and Satterthwaite's degrees of freedom for a sum of variances.
        seed_term = ratio(over_seeds**2, seed_freedom, otherwise=0)
        freedom = ratio(variance**2, seed_term + variance**2 / over_units)
        yield Differences(mean(paired), over_images, seed_variance, np.maximum(freedom, 1))


def _variance_between_seeds(by_seed: Floats) -> tuple[Floats, Floats]:
    """Return each line's variance of (lines, seeds) differences, and its degrees of freedom."""
    centred = by_seed - mean(by_seed)[:, None]
    own = np.maximum(np.isfinite(by_seed).sum(axis=1) - 1, 0)
    repeated = centred[own > 0]
    pooled_freedom = own.sum() - own.max()
    if pooled_freedom == 0:
        return np.zeros(len(own)), np.zeros(len(own))
    # Subtracting each seed's mean removes the reference's noise. What is left is the variance of
    # one line, and a difference has twice that.
    pooled = 2 * np.nansum((repeated - mean(repeated.T)) ** 2) / pooled_freedom
    added = np.clip(pooled_freedom - own, 0, _POOLED_WEIGHT)
    squares = np.nansum(centred**2, axis=1) + added * pooled
    return ratio(squares, own + added, otherwise=0), (own + added).astype(float)

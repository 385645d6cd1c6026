"""Intervals, the JAFROC figure of merit and McNemar's test."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.stats import binomtest

from victre_py.detection.scoring.froc import Weights, image_weights
from victre_py.detection.scoring.matching import Outcomes

ALPHA = 0.05
RESAMPLES = 2000


def binomial_interval(successes: int, trials: int) -> list[float]:
    """Clopper and Pearson's exact 95 % interval."""
    return [float(end) for end in binomtest(successes, trials).proportion_ci(1 - ALPHA)]


def bootstrap_intervals(
    outcomes: Outcomes, figures: Callable[[Weights], ArrayLike], resamples: int = RESAMPLES
) -> NDArray[np.float64]:
    """A row for each figure: its 95 % percentile interval when whole patients are resampled.

    Two views of one mass tend to be found or missed together, which the binomial interval ignores.
    """
    names, patients = np.unique([image.person for image in outcomes.images], return_inverse=True)
    rng = np.random.default_rng(0)
    values: list[ArrayLike] = []
    while len(values) < resamples:
        draws = np.bincount(rng.integers(len(names), size=len(names)), minlength=len(names))
        weights = draws[patients].astype(float)
        if weights[outcomes.mass_images].any():
            values.append(figures(weights))
    return np.nanquantile(np.array(values), [ALPHA / 2, 1 - ALPHA / 2], axis=0).T


def normal_images(outcomes: Outcomes) -> NDArray[np.bool_]:
    return np.bincount(outcomes.mass_images, minlength=len(outcomes.images)) == 0


def jafroc(outcomes: Outcomes, weights: Weights | None = None) -> float:
    """The chance that a mass outscores the worst false mark on a normal image; ties count half.

    Where no image is normal, every image's false marks are used, which is JAFROC-1.
    """
    weights, normal = image_weights(outcomes, weights), normal_images(outcomes)
    rivals = weights * normal if normal.any() else weights
    if not rivals.any():
        return np.nan
    order, highest = outcomes.by_worst_false
    shares = np.concatenate([[0], np.cumsum(rivals[order])]) / rivals.sum()
    below = shares[np.searchsorted(highest, outcomes.mass_scores, side="left")]
    not_above = shares[np.searchsorted(highest, outcomes.mass_scores, side="right")]
    return float(np.average((below + not_above) / 2, weights=weights[outcomes.mass_images]))


class McNemar(NamedTuple):
    gained: int
    lost: int
    p: float
    threshold: float
    significant: bool


def mcnemar(before: NDArray[np.bool_], after: NDArray[np.bool_], comparisons: int = 1) -> McNemar:
    """The exact two-sided test on paired successes, with Bonferroni's threshold."""
    gained, lost = int((after & ~before).sum()), int((before & ~after).sum())
    p = float(binomtest(gained, gained + lost).pvalue) if gained + lost else 1.0
    return McNemar(gained, lost, p, ALPHA / comparisons, p < ALPHA / comparisons)

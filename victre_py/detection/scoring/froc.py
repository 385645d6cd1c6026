"""Sensitivity against false marks an image.

`weights` says how often each image counts, which is how the bootstrap resamples.
"""

import numpy as np
from numpy.typing import NDArray

from victre_py.detection.scoring.matching import Outcomes

RATES = (0.5, 1.0, 2.0, 4.0)
REFERENCE_RATE = 2.0
Weights = NDArray[np.float64]


def image_weights(outcomes: Outcomes, weights: Weights | None) -> Weights:
    return np.ones(len(outcomes.images)) if weights is None else weights


def cut_off(outcomes: Outcomes, rate: float, weights: Weights | None = None) -> float:
    """The score of the first false mark too many. Only marks above it are within `rate`."""
    weights = image_weights(outcomes, weights)
    # It is nearly always among these, which are few of a detector's marks.
    for count in (int(2 * rate * len(weights)), None):
        rates = np.cumsum(weights[outcomes.false_images[:count]]) / weights.sum()
        if (first := np.searchsorted(rates, rate, side="right")) < len(rates):
            return float(outcomes.false_scores[first])
    return -np.inf


def found(outcomes: Outcomes, rate: float, weights: Weights | None = None) -> NDArray[np.bool_]:
    """Which masses are found with no more than `rate` false marks an image."""
    return outcomes.mass_scores > cut_off(outcomes, rate, weights)


def sensitivity(outcomes: Outcomes, rate: float, weights: Weights | None = None) -> float:
    counts = image_weights(outcomes, weights)[outcomes.mass_images]
    return float(np.average(found(outcomes, rate, weights), weights=counts))


def curve(outcomes: Outcomes) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """False marks an image and sensitivity at each step up, from the origin to the last mark."""
    marked = np.sort(outcomes.mass_scores[np.isfinite(outcomes.mass_scores)])
    false = outcomes.false_scores[::-1]
    thresholds = np.array([np.inf, *np.unique(marked)[::-1], -np.inf])
    false_counts, hit_counts = (
        len(scores) - np.searchsorted(scores, thresholds) for scores in (false, marked)
    )
    return false_counts / len(outcomes.images), hit_counts / len(outcomes.mass_scores)

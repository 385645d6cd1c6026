"""Decides which marks hit a mass."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from victre_py.detection.coco import Boxes, Mammogram, Mark, corners
from victre_py.errors import VictreError


@dataclass(frozen=True)
class Outcomes:
    """All that scoring needs. Masses are in the truth's order, and false marks best first."""

    images: list[Mammogram]
    mass_scores: NDArray[np.float64]
    """The best mark on each mass; minus infinity where there is none."""
    mass_images: NDArray[np.intp]
    false_scores: NDArray[np.float64]
    false_images: NDArray[np.intp]

    @cached_property
    def by_worst_false(self) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
        """The images, and the score of each one's best false mark, in rising order of that."""
        highest = np.full(len(self.images), -np.inf)
        np.maximum.at(highest, self.false_images, self.false_scores)
        return np.argsort(highest), np.sort(highest)


def hits(marks: Boxes, masses: Boxes, overlap: float | None = None) -> np.ndarray:
    """[mark, mass]: the mark's centre is in the box, or their IoU reaches `overlap`."""
    low, high = marks[:, None, :2], marks[:, None, 2:]
    if overlap is None:
        centres = (low + high) / 2
        return np.all((centres >= masses[:, :2]) & (centres <= masses[:, 2:]), axis=-1)
    shared = (np.minimum(high, masses[:, 2:]) - np.maximum(low, masses[:, :2])).clip(0).prod(-1)
    areas = (high - low).prod(-1) + (masses[:, 2:] - masses[:, :2]).prod(-1)
    return shared / (areas - shared) >= overlap


def match(
    images: list[Mammogram], marks: list[list[Mark]], overlap: float | None = None
) -> Outcomes:
    if overlap is not None and not 0 < overlap <= 1:
        raise VictreError(f"the overlap must be above 0 and at most 1, not {overlap}")
    if not any(image.masses for image in images):
        raise VictreError("the truth holds no mass, so there is no sensitivity to measure")
    best, false = [], []
    for image, own in zip(images, marks, strict=True):
        scores = np.array([mark.score for mark in own])
        hit = hits(corners(own), image.boxes, overlap)
        best.append(np.where(hit, scores[:, None], -np.inf).max(axis=0, initial=-np.inf))
        false.append(scores[~hit.any(axis=1)])
    mass_images, false_images = (
        np.repeat(np.arange(len(images)), [len(scores) for scores in part])
        for part in (best, false)
    )
    false_scores = np.concatenate(false)
    order = np.argsort(-false_scores, kind="stable")
    return Outcomes(
        images, np.concatenate(best), mass_images, false_scores[order], false_images[order]
    )

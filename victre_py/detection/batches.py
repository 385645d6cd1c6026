"""Training batches. Each depends on the seed and its step alone, so a resumed run is exact."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.utils.data import Dataset

from victre_py.detection.augmentations import Augmentation, augment, cut, draw_warp, retone, turn
from victre_py.detection.coco import Boxes, Mammogram
from victre_py.detection.pixels import WHITE, Levels
from victre_py.detection.presets import Preset
from victre_py.detection.scenes import Scene, load_scene

CACHE_BYTES = 1 << 30
CROPS_ON_A_MASS = 0.6
CROPS_ANYWHERE = 0.05


class Batch(NamedTuple):
    """In two tensors, since each costs a hand-over between processes and a copy to the GPU."""

    images: Tensor  # [image, row, column], with black beyond a smaller one
    boxes: Tensor
    counts: list[int]  # of each image's boxes

    def on(self, device: torch.device) -> tuple[list[Tensor], list[Tensor]]:
        images, boxes = (part.to(device, non_blocking=True) for part in (self.images, self.boxes))
        return list(images), list(boxes.split(self.counts))


class Batches(Dataset[Batch]):
    def __init__(self, images: list[Mammogram], preset: Preset, seed: int) -> None:
        self.images, self.preset, self.seed = images, preset, seed
        self.cache: dict[int, Scene] = {}
        self.cached_bytes = 0

    def __getitem__(self, step: int) -> Batch:
        first = step * self.preset.batch
        samples = [self._sample(count) for count in range(first, first + self.preset.batch)]
        levels, boxes = zip(*samples, strict=True)
        images = np.zeros((len(levels), *np.max([own.shape for own in levels], axis=0)), np.float32)
        for image, own in zip(images, levels, strict=True):
            image[: own.shape[0], : own.shape[1]] = own
        joined = np.concatenate(boxes, dtype=np.float32)
        return Batch(torch.from_numpy(images), torch.from_numpy(joined), list(map(len, boxes)))

    def _sample(self, count: int) -> tuple[Levels, Boxes]:
        epoch, place = divmod(count, len(self.images))
        scene = self._scene(_order(len(self.images), self.seed, epoch)[place])
        rng = np.random.default_rng([self.seed, 1, count])
        # With three flips to draw from, this makes the four mirror images equally likely.
        names = [
            name
            for name in self.preset.augmentations
            if rng.random() < (0.75 if name == "flips" else 0.5)
        ]
        if self.preset.crop_pixels is None:
            return augment(scene.levels, scene.boxes, names, rng)
        return _varied_crop(scene, self.preset.crop_pixels, names, rng)

    def _scene(self, index: int) -> Scene:
        scene = self.cache.get(index)
        if scene is None:
            scene = load_scene(self.images[index], self.preset.pixel_mm, self.preset.window)
            if self.cached_bytes < CACHE_BYTES:
                self.cache[index] = scene
                self.cached_bytes += scene.levels.nbytes
        return scene


@lru_cache(maxsize=2)
def _order(count: int, seed: int, epoch: int) -> list[int]:
    return np.random.default_rng([seed, 0, epoch]).permutation(count).tolist()


def _varied_crop(
    scene: Scene, side: int, names: list[Augmentation], rng: Generator
) -> tuple[Levels, Boxes]:
    matrix = draw_warp(names, rng) @ turn(rng.uniform(-30, 30))
    matrix *= np.exp(rng.uniform(-0.25, 0.25) + rng.uniform(-0.08, 0.08, 2))
    centre = _crop_centre(scene, side, rng)
    levels, boxes = cut(scene.levels, scene.boxes, matrix, centre, (side, side))
    gamma, gain = np.exp(rng.uniform(-0.35, 0.35)), rng.uniform(0.8, 1.2)
    levels = (WHITE * gain * (levels / WHITE) ** float(gamma)).clip(0, WHITE)
    return retone(levels, names, rng), boxes


def _crop_centre(scene: Scene, side: int, rng: Generator) -> np.ndarray:
    draw = rng.random()
    if draw < CROPS_ON_A_MASS and len(scene.boxes):
        box = rng.choice(scene.boxes)
        return (box[:2] + box[2:]) / 2 + rng.uniform(-0.35, 0.35, 2) * side
    if draw < 1 - CROPS_ANYWHERE:
        return rng.choice(scene.points(scene.breast))
    # Labels and film edges have to be seen to be ignored.
    return rng.random(2) * scene.levels.shape[::-1]

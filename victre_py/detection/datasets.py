"""PyTorch datasets for your own training loop, in the form that torchvision's detectors take."""

import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from pycocotools import mask as rle
from torch.utils.data import Dataset, IterableDataset, get_worker_info

from victre_py.dataset.annotate import decode_mask
from victre_py.dataset.records import MassRecord
from victre_py.dataset.simulate import simulate_case
from victre_py.detection.coco import Boxes, Mass, corners
from victre_py.detection.pixels import WHITE, read_images, read_levels
from victre_py.device import DeviceName, open_device
from victre_py.errors import VictreError
from victre_py.spec import Spec

Sample = tuple[torch.Tensor, dict[str, Any]]
"""A [1, height, width] image from 0 to 1, and its `boxes`, `labels` and facts."""


def collate(samples: list[Sample]) -> tuple[list[torch.Tensor], list[dict[str, Any]]]:
    """For a DataLoader's `collate_fn`: images differ in size, so batches are lists."""
    return [image for image, _ in samples], [target for _, target in samples]


def _sample(
    levels: np.ndarray, boxes: Boxes, masks: Sequence[np.ndarray] | None, **facts: Any
) -> Sample:
    target = {
        "boxes": torch.from_numpy(boxes).float(),
        "labels": torch.ones(len(boxes), dtype=torch.int64),
        **facts,
    }
    if masks is not None:
        target["masks"] = torch.from_numpy(np.array(masks, np.uint8).reshape(-1, *levels.shape))
    return torch.from_numpy(levels.astype(np.float32))[None] / WHITE, target


class MassDataset(Dataset[Sample]):
    """A generated folder, or any COCO file."""

    def __init__(
        self, path: Path | str, masks: bool = False, pixel_spacing_mm: float | None = None
    ) -> None:
        self.images, self.masks = read_images([Path(path)], pixel_spacing_mm), masks
        if masks and not all(mass.segmentation for own in self.images for mass in own.masses):
            raise VictreError(f"{path}: some masses have no segmentation, so there are no masks")

    def __len__(self) -> int:
        return len(self.images)

    def __getitem__(self, index: int) -> Sample:
        image = self.images[index]
        levels = read_levels(image.path)
        masks = [_decode(mass, *levels.shape) for mass in image.masses] if self.masks else None
        facts = image.model_dump(include={"patient", "view", "pixel_spacing_mm"})
        return _sample(levels, image.boxes, masks, image_id=image.id, **facts)


def _decode(mass: Mass, height: int, width: int) -> np.ndarray:
    """COCO has three forms of mask: polygons, run lengths, and those compressed."""
    outline = mass.segmentation
    if isinstance(outline, list):
        outline = rle.merge(rle.frPyObjects(outline, height, width))
    elif isinstance(outline["counts"], list):
        outline = rle.frPyObjects(outline, height, width)
    return rle.decode(outline)


class EndlessDataset(IterableDataset[Sample]):
    """The spec's cases from `first_case` on, made as they are asked for and never stored.

    Loader workers and distributed ranks take turns, so no case comes twice in one pass.
    """

    def __init__(
        self,
        spec: Spec | dict[str, Any],
        masks: bool = False,
        first_case: int = 0,
        device: DeviceName = "cpu",
    ) -> None:
        self.spec = Spec.of(spec).model_copy(update={"outputs": ("png",)})
        self.masks, self.first_case, self.device = masks, first_case, device
        # Read here, because a spawned worker is not in the process group.
        distributed = torch.distributed.is_available() and torch.distributed.is_initialized()
        self.rank = torch.distributed.get_rank() if distributed else 0
        self.ranks = torch.distributed.get_world_size() if distributed else 1

    def __iter__(self) -> Iterator[Sample]:
        info = get_worker_info()
        worker, workers = (info.id, info.num_workers) if info else (0, 1)
        turn = self.rank * workers + worker
        device = open_device(self.device, threads=1 if info else None, worker=turn)
        for index in itertools.count(self.first_case + turn, self.ranks * workers):
            case = simulate_case(self.spec, index, device)
            for image in case.images:
                record = image.record
                assert record.acquisition is not None
                seen = [shown for it, shown in record.findings() if isinstance(it, MassRecord)]
                yield _sample(
                    image.image,
                    corners(seen),
                    [decode_mask(mass.segmentation) for mass in seen] if self.masks else None,
                    patient=case.record.patient,
                    view=record.view,
                    pixel_spacing_mm=record.acquisition.pixel_spacing_mm,
                )

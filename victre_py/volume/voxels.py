"""Labelled voxels. x runs from the chest wall to the nipple, y along the chest wall, z up."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np
from scipy import sparse

from victre_py.device import Device, to_host
from victre_py.jit import compiled

Index = tuple[int, int, int]

# x, y, z. A block fits the processor's cache, and its slices do not lie a power of two apart.
BLOCK_VOXELS = (240, 240, 32)
GPU_BLOCK_VOXELS = (960, 960, 128)  # 236 MB


@dataclass(frozen=True, eq=False)
class Palette:
    """What each voxel value stands for: up to three labels, and their shares of the voxel."""

    labels: np.ndarray  # [value, 3] uint8
    shares: np.ndarray  # [value, 3] float32

    @cached_property
    def matrix(self) -> sparse.csr_array:
        """[value, label]: the same shares."""
        starts = np.arange(0, self.labels.size + 1, 3)
        entries = self.shares.ravel().astype(float), self.labels.ravel(), starts
        return sparse.csr_array(entries, shape=(len(self.labels), 256))

    @cached_property
    def main_labels(self) -> np.ndarray:
        return np.take_along_axis(self.labels, self.shares.argmax(axis=1)[:, None], axis=1)[:, 0]


PLAIN_LABELS = Palette(
    np.repeat(np.arange(256, dtype=np.uint8)[:, None], 3, axis=1),
    np.tile(np.array([1, 0, 0], np.float32), (256, 1)),
)


@dataclass(frozen=True, eq=False)
class Lattice:
    """Where voxels lie. Each array is in the order x, y, z."""

    counts: np.ndarray
    spacing_mm: np.ndarray
    low_mm: np.ndarray  # the outer corner of the first voxel

    @cached_property
    def high_mm(self) -> np.ndarray:
        return self.low_mm + self.counts * self.spacing_mm

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.counts[::-1].tolist())

    def part(self, start: np.ndarray, stop: np.ndarray) -> "Lattice":
        return Lattice(stop - start, self.spacing_mm, self.low_mm + start * self.spacing_mm)

    def around(self, low_mm: np.ndarray, high_mm: np.ndarray) -> "Lattice":
        """The part that covers a box. It has no voxels if the box lies outside."""
        start = np.floor((low_mm - self.low_mm) / self.spacing_mm).clip(0, self.counts)
        stop = np.ceil((high_mm - self.low_mm) / self.spacing_mm).clip(0, self.counts)
        return self.part(start.astype(int), stop.astype(int))

    def slices_of(self, part: "Lattice") -> tuple[slice, ...]:
        start = np.rint((part.low_mm - self.low_mm) / self.spacing_mm).astype(int)
        return tuple(map(slice, start[::-1], (start + part.counts)[::-1]))

    def blocks(self, device: Device | None = None) -> Iterator["Lattice"]:
        """Of the size that suits the device, or a file."""
        sides = GPU_BLOCK_VOXELS if device and device.is_gpu else BLOCK_VOXELS
        for corner in product(*map(range, (0, 0, 0), self.counts, sides)):
            start = np.array(corner)
            yield self.part(start, np.minimum(start + sides, self.counts))


@dataclass(frozen=True, eq=False)
class Volume:
    voxels: np.ndarray  # [z, y, x], uint8 or uint16 values of the palette; on any device
    lattice: Lattice
    palette: Palette = PLAIN_LABELS

    @classmethod
    def of(
        cls,
        voxels: np.ndarray,
        spacing_mm: float | np.ndarray,
        low_mm: tuple[float, float, float] | np.ndarray | None = None,
        palette: Palette = PLAIN_LABELS,
    ) -> "Volume":
        """By default it lies on the support, at the middle of the chest-wall edge."""
        counts, spacing_mm = np.array(voxels.shape[::-1]), np.ones(3) * spacing_mm
        low_mm = counts * spacing_mm * [0, -0.5, 0] if low_mm is None else np.array(low_mm, float)
        return cls(voxels, Lattice(counts, spacing_mm, low_mm), palette)

    def labels(self) -> np.ndarray:
        """The label that fills most of each voxel."""
        return self.palette.main_labels[to_host(self.voxels)]

    def part(self, lattice: Lattice) -> "Volume":
        return Volume(self.voxels[self.lattice.slices_of(lattice)], lattice, self.palette)

    def blocks(self, device: Device | None = None) -> Iterator["Volume"]:
        return map(self.part, self.lattice.blocks(device))

    def on_host(self) -> "Volume":
        return replace(self, voxels=to_host(self.voxels))

    def moved_to(self, low_mm: np.ndarray) -> "Volume":
        return replace(self, lattice=replace(self.lattice, low_mm=low_mm))

    @cached_property
    def value_counts(self) -> np.ndarray:
        counts, slices = np.zeros(len(self.palette.labels), np.int64), GPU_BLOCK_VOXELS[2]
        if isinstance(self.voxels, np.ndarray):
            self.voxels.flags.writeable = False  # or the counts could go stale
        for z in range(0, len(self.voxels), slices):
            _count_values(to_host(self.voxels[z : z + slices]), counts)
        return counts

    def mm3_by_label(self) -> dict[int, float]:
        """How much there is of each label that occurs."""
        mm3 = self.value_counts @ self.palette.matrix * self.lattice.spacing_mm.prod()
        return {int(label): float(mm3[label]) for label in np.flatnonzero(mm3)}


@compiled
def _count_values(voxels: np.ndarray, counts: np.ndarray) -> None:
    """np.bincount would first widen the volume to eight bytes a voxel."""
    for z in range(voxels.shape[0]):
        for row in voxels[z]:
            start = 0
            for x in range(1, len(row)):
                if row[x] != row[start]:
                    counts[row[start]] += x - start
                    start = x
            counts[row[start]] += len(row) - start

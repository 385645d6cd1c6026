"""Draws the core of a mass, from its depth on a grid that is the same at every quality."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from victre_py.anatomy.core import MOST_RELIEF, Core, core_radius, frayed_mm, rim_mm
from victre_py.device import device_of
from victre_py.jit import Point, Sweep, Task, coverage, loop, pointwise, unravelled
from victre_py.volume import codes
from victre_py.volume.voxels import Index, Volume

STEPS_PER_RADIUS = 20
WIDEST_VOXEL_MM = 0.4  # whose soft edge the grid leaves room for


@dataclass(frozen=True, eq=False)
class CorePainter:
    depths_mm: np.ndarray  # [z][y][x], below the surface
    low_mm: np.ndarray  # the first of those points
    step_mm: float
    edge_mm: float
    solidity: float = 1.0

    @cached_property
    def high_mm(self) -> np.ndarray:
        return self.low_mm + self.step_mm * (np.array(self.depths_mm.shape[::-1]) - 1)

    def trimmed(self) -> "CorePainter":
        filled = self.depths_mm > -self.edge_mm / 2 - WIDEST_VOXEL_MM - self.step_mm
        z, y, x = (np.flatnonzero(filled.any(axis=others)) for others in ((1, 2), (0, 2), (0, 1)))
        depths_mm = self.depths_mm[z[0] : z[-1] + 1, y[0] : y[-1] + 1, x[0] : x[-1] + 1].copy()
        low_mm = self.low_mm + self.step_mm * np.array([x[0], y[0], z[0]])
        return replace(self, depths_mm=depths_mm, low_mm=low_mm)

    def paint(self, block: Volume) -> None:
        lattice = block.lattice
        if (lattice.low_mm >= self.high_mm).any() or (lattice.high_mm <= self.low_mm).any():
            return
        first = (lattice.low_mm + lattice.spacing_mm / 2 - self.low_mm) / self.step_mm
        strides, last = lattice.spacing_mm / self.step_mm, np.array(self.depths_mm.shape[::-1]) - 1
        spans = np.ceil([-first / strides, (last - 1e-6 - first) / strides]).clip(0, lattice.counts)
        start, stop = spans.astype(int)
        device_of(block.voxels).sweep(
            _paint_row,
            (stop - start)[1:].prod(),
            block.voxels,
            *map(tuple, (start, stop, first, strides)),
            self.depths_mm,
            math.hypot(self.edge_mm, lattice.spacing_mm[0]),
            self.solidity,
        )


def core_painters(
    core: Core, centre_mm: np.ndarray, axes_mm: np.ndarray
) -> tuple[CorePainter, CorePainter]:
    """Of its outline, and of its substance."""
    radii_mm = np.linalg.norm(axes_mm, axis=1)
    step_mm = float(radii_mm.mean() / STEPS_PER_RADIUS)
    half = np.ceil((radii_mm * (1 + MOST_RELIEF) + rim_mm(core) + WIDEST_VOXEL_MM) / step_mm)
    depths_mm = np.empty((2, *(2 * half[::-1] + 1).astype(int)), np.float32)
    _fill_depths(depths_mm, -half * step_mm, step_mm, np.linalg.inv(axes_mm), core, rim_mm(core))
    low_mm = centre_mm - half * step_mm
    return (
        CorePainter(depths_mm[0], low_mm, step_mm, 0).trimmed(),
        CorePainter(depths_mm[1], low_mm, step_mm, core.edge_mm, core.solidity).trimmed(),
    )


@loop
def _fill_depths(
    depths_mm: np.ndarray,
    low_mm: np.ndarray,
    step_mm: float,
    inverse: np.ndarray,
    core: Core,
    reach_mm: float,
) -> None:
    """Depths are along the lines from the centre."""
    for k, j, i in np.ndindex(depths_mm.shape[1:]):
        x, y, z = low_mm[0] + i * step_mm, low_mm[1] + j * step_mm, low_mm[2] + k * step_mm
        u = inverse[0, 0] * x + inverse[0, 1] * y + inverse[0, 2] * z
        v = inverse[1, 0] * x + inverse[1, 1] * y + inverse[1, 2] * z
        w = inverse[2, 0] * x + inverse[2, 1] * y + inverse[2, 2] * z
        radius = math.sqrt(u * u + v * v + w * w) + 1e-12
        distance_mm = math.sqrt(x * x + y * y + z * z) + 1e-12
        depth_mm = ((1 + MOST_RELIEF) / radius - 1) * distance_mm
        if depth_mm > -(reach_mm + WIDEST_VOXEL_MM + 2 * step_mm):  # or it is surely outside
            surface = core_radius(core, (u / radius, v / radius, w / radius))
            depth_mm = (surface / radius - 1) * distance_mm
        depths_mm[0, k, j, i], depths_mm[1, k, j, i] = depth_mm, depth_mm - core.inset_mm
        if abs(depth_mm - core.inset_mm) < reach_mm + 2 * step_mm:
            depths_mm[1, k, j, i] += frayed_mm(core, (u, v, w))


@pointwise
def _depth_mm(depths_mm: np.ndarray, z: float, y: float, column: int) -> float:
    below, above, row = depths_mm[int(z)], depths_mm[int(z) + 1], int(y)
    near = below[row, column] + (z - int(z)) * (above[row, column] - below[row, column])
    far = below[row + 1, column] + (z - int(z)) * (above[row + 1, column] - below[row + 1, column])
    return near + (y - row) * (far - near)


@Sweep
def _paint_row(
    task: Task,
    voxels: np.ndarray,
    start: Index,
    stop: Index,
    first: Point,
    strides: Point,
    depths_mm: np.ndarray,
    edge_mm: float,
    solidity: float,
) -> None:
    """`first` and `strides` place the voxels in the grid of depths."""
    _, k, j = unravelled(task.number, stop[2] - start[2], stop[1] - start[1])
    k, j = start[2] + k, start[1] + j
    z, y = first[2] + k * strides[2], first[1] + j * strides[1]
    column, left_mm, right_mm = -2, 0.0, 0.0
    for i in range(start[0], stop[0]):
        x = first[0] + i * strides[0]
        if int(x) != column:
            left_mm = right_mm if int(x) == column + 1 else _depth_mm(depths_mm, z, y, int(x))
            column = int(x)
            right_mm = _depth_mm(depths_mm, z, y, column + 1)
        share = solidity * coverage(left_mm + (x - column) * (right_mm - left_mm), edge_mm)
        if share > 0:
            voxels[k, j, i] = codes.inserted(voxels[k, j, i], codes.MASS, share)

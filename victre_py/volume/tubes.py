"""Draws tubes into voxels. One that is thinner than a voxel is drawn wider and fainter.

Where tubes overlap their order counts, so each voxel belongs to one task, which takes them in turn.
"""

import math
from typing import NamedTuple

import numpy as np

from victre_py.anatomy.tubes import Tubes
from victre_py.device import device_of
from victre_py.jit import Point, Sweep, Task, compiled, coverage, floor, pointwise, unravelled
from victre_py.volume import codes
from victre_py.volume.voxels import Index, Lattice, Volume

GPU_TILE_VOXELS = 32

Span = tuple[float, float]


class Tiles(NamedTuple):
    """Cubes of a block, each with the tubes that may touch it."""

    counts: Index
    side: int  # in voxels
    rows: int  # a task takes this many rows squared
    starts: np.ndarray  # of each tile's tubes
    tubes: np.ndarray


class TubePainter:
    def __init__(self, tubes: Tubes) -> None:
        """`tubes` lie between the plates."""
        self._tubes = tubes
        radii_mm = np.maximum(*tubes.radii_mm.T)[:, None]
        self.lows_mm = np.minimum(*tubes.ends_mm.swapaxes(0, 1)) - radii_mm
        self.highs_mm = np.maximum(*tubes.ends_mm.swapaxes(0, 1)) + radii_mm
        self._structures = codes.STRUCTURE_OF_LABEL[tubes.labels]

    def paint(self, block: Volume) -> None:
        device, lattice = device_of(block.voxels), block.lattice
        side = GPU_TILE_VOXELS if device.is_gpu else int(lattice.counts.max())
        tiles = self._tiles(lattice, side, rows=1 if device.is_gpu else side)
        if len(tiles.tubes):
            tasks = math.prod(tiles.counts) * (side // tiles.rows) ** 2
            place = tuple(lattice.low_mm + lattice.spacing_mm / 2), tuple(lattice.spacing_mm)
            tubes = self._tubes.ends_mm, self._tubes.radii_mm, self._structures
            device.sweep(_paint_rows, tasks, block.voxels, *place, tiles, *tubes)

    def _tiles(self, lattice: Lattice, side: int, rows: int) -> Tiles:
        counts, edge_mm = -(-lattice.counts // side), lattice.spacing_mm[0]
        box_mm = lattice.low_mm, lattice.high_mm, side * lattice.spacing_mm
        listed = _list_by_tile(self.lows_mm, self.highs_mm, edge_mm, *box_mm, counts)
        return Tiles(tuple(counts), side, rows, *listed)


@compiled
def _list_by_tile(
    lows_mm: np.ndarray,
    highs_mm: np.ndarray,
    edge_mm: float,
    low_mm: np.ndarray,
    high_mm: np.ndarray,
    tile_mm: np.ndarray,
    counts: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """A counting sort: one pass counts each tile's tubes, and a second lists them."""
    near, found = np.empty(len(lows_mm) + 1, np.int32), 0
    for tube in range(len(lows_mm)):
        touches = True
        for axis in range(3):
            touches &= lows_mm[tube, axis] - edge_mm < high_mm[axis]
            touches &= highs_mm[tube, axis] + edge_mm > low_mm[axis]
        near[found] = tube
        found += touches

    def span(tube: int, axis: int) -> range:
        first = int((lows_mm[tube, axis] - edge_mm - low_mm[axis]) / tile_mm[axis])
        last = int((highs_mm[tube, axis] + edge_mm - low_mm[axis]) / tile_mm[axis])
        return range(max(first, 0), min(last + 1, counts[axis]))

    starts, tubes = np.zeros(counts.prod() + 2, np.int32), np.empty(0, np.int32)
    for listing in (False, True):
        for tube in near[:found]:
            for k in span(tube, 2):
                for j in span(tube, 1):
                    for i in span(tube, 0):
                        tile = (k * counts[1] + j) * counts[0] + i
                        if listing:
                            tubes[starts[tile + 1]] = tube
                        starts[tile + 2 - listing] += 1
        if not listing:
            starts[:] = starts.cumsum()
            tubes = np.empty(starts[-1], np.int32)
    return starts, tubes


@pointwise
def _narrowed(along: Span, offset_mm: float, inverse_per_mm: float, reach_mm: float) -> Span:
    """The part of a stretch of the tube that is within reach of a plane."""
    a, b = (offset_mm - reach_mm) * inverse_per_mm, (offset_mm + reach_mm) * inverse_per_mm
    return max(min(a, b), along[0]), min(max(a, b), along[1])


@pointwise
def _reached(
    along: Span, rise_mm: float, reach_mm: float, first_mm: float, step_mm: float, own: Span
) -> tuple[int, int]:
    """Along one axis, those of the task's own voxels that a stretch of the tube may reach."""
    a, b = along[0] * rise_mm - first_mm, along[1] * rise_mm - first_mm
    start, stop = floor((min(a, b) - reach_mm) / step_mm), floor((max(a, b) + reach_mm) / step_mm)
    return max(start + 1, int(own[0])), min(stop + 1, int(own[1]))


@pointwise
def _share(radius_mm: float, off_mm: float, voxel_mm: float, is_ball: bool) -> float:
    drawn_mm = max(radius_mm, voxel_mm / 2)
    # Each denominator is the volume or the area of the soft-edged shape.
    if is_ball:
        opacity = radius_mm**3 / (drawn_mm**3 + drawn_mm * voxel_mm**2 / 4)
    else:
        opacity = radius_mm**2 / (drawn_mm**2 + voxel_mm**2 / 12)
    return opacity * coverage(drawn_mm - off_mm, voxel_mm)


@Sweep
def _paint_rows(
    task: Task,
    voxels: np.ndarray,
    first_mm: Point,
    spacing_mm: Point,
    tiles: Tiles,
    ends_mm: np.ndarray,
    radii_mm: np.ndarray,
    structures: np.ndarray,
) -> None:
    """`first_mm` is the centre of the first voxel."""
    side, rows, voxel_mm = tiles.side, tiles.rows, spacing_mm[0]
    tile, in_z, in_y = unravelled(task.number, side // rows, side // rows)
    k, j, i = unravelled(tile, tiles.counts[1], tiles.counts[0])
    k, j, i = k * side + in_z * rows, j * side + in_y * rows, i * side
    own_z, own_y = (k, min(k + rows, voxels.shape[0])), (j, min(j + rows, voxels.shape[1]))
    own_x = i, min(i + side, voxels.shape[2])
    for listed in range(tiles.starts[tile], tiles.starts[tile + 1]):
        tube = tiles.tubes[listed]
        a, b, radii = ends_mm[tube, 0], ends_mm[tube, 1], radii_mm[tube]
        dx, dy, dz = b[0] - a[0], b[1] - a[1], b[2] - a[2]
        x0, y0, z0 = first_mm[0] - a[0], first_mm[1] - a[1], first_mm[2] - a[2]
        reach_mm = max(radii[0], radii[1], voxel_mm / 2) + voxel_mm / 2
        for k in range(*_reached((0.0, 1.0), dz, reach_mm, z0, spacing_mm[2], own_z)):
            z = z0 + k * spacing_mm[2]
            in_slice = _narrowed((0.0, 1.0), z, 1 / (dz + 1e-12), reach_mm)
            for j in range(*_reached(in_slice, dy, reach_mm, y0, spacing_mm[1], own_y)):
                y = y0 + j * spacing_mm[1]
                in_row = _narrowed(in_slice, y, 1 / (dy + 1e-12), reach_mm)
                inverse_mm2 = 1 / (dx * dx + dy * dy + dz * dz + 1e-12)
                for i in range(*_reached(in_row, dx, reach_mm, x0, voxel_mm, own_x)):
                    x = x0 + i * voxel_mm
                    t = min(max((x * dx + y * dy + z * dz) * inverse_mm2, 0.0), 1.0)
                    off_mm2 = (x - t * dx) ** 2 + (y - t * dy) ** 2 + (z - t * dz) ** 2
                    if off_mm2 < reach_mm**2:
                        radius_mm = radii[0] + t * (radii[1] - radii[0])
                        share = _share(radius_mm, math.sqrt(off_mm2), voxel_mm, inverse_mm2 > 1e11)
                        voxels[k, j, i] = codes.inserted(voxels[k, j, i], structures[tube], share)

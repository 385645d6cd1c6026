"""Bounds on attenuation for delta tracking: one for most cells, and one for the few dense ones.

Under a single bound, one calcification would shorten the steps of every photon.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np

from victre_py.device import device_of
from victre_py.device.kernels import CONSTANTS
from victre_py.jit import Sweep, Task, compiled, unravelled
from victre_py.volume.voxels import Volume
from victre_py.xray.scene import Pixels, Source

CELL_MM = 3.0
MOST_CELLS = 4_000_000
COMMON_SHARE = 0.002  # of the volume
DENSE_FACTOR = 1.6  # times the attenuation of the densest common material
SHADOW_PIXEL_MM = 0.4
MOST_SHADOW_PIXELS = 2000  # on a side
ROUNDING_MM = 0.01


@dataclass(frozen=True)
class Bounds:
    per_mm: np.ndarray  # [energy][ordinary cell, dense cell]
    clearance: np.ndarray | None  # [octant][z][y][x]: see `Volume` in jobs.h
    cell_bits: int
    is_dense: np.ndarray  # for each voxel value


def find_bounds(volume: Volume, total_per_mm: np.ndarray, typical_step: int) -> Bounds:
    """`total_per_mm` is [energy][label], for the labels of `volume.mm3_by_label()`."""
    mm3 = volume.mm3_by_label()
    typical_per_mm = total_per_mm[typical_step]
    common = np.array(list(mm3.values())) >= COMMON_SHARE * sum(mm3.values())
    dense = typical_per_mm > DENSE_FACTOR * typical_per_mm[common].max()
    per_mm = np.stack([total_per_mm[:, ~dense].max(axis=1), total_per_mm.max(axis=1)], axis=1)
    lattice, device = volume.lattice, device_of(volume.voxels)
    is_dense = volume.palette.matrix @ np.isin(np.arange(256), np.array(list(mm3))[dense]) > 0
    if not dense.any():
        return Bounds(per_mm, None, 0, is_dense)

    side = max(CELL_MM / lattice.spacing_mm.min(), (volume.voxels.size / MOST_CELLS) ** (1 / 3), 1)
    cell_bits = round(np.log2(side))
    marked = device.zeros(tuple(-(-count >> cell_bits) for count in lattice.shape), bool)
    device.sweep(_mark_cells, lattice.counts[1:].prod(), volume.voxels, is_dense, cell_bits, marked)
    ordinary = ~device.get(marked)
    octants = [np.s_[::z, ::y, ::x] for z, y, x in product((1, -1), repeat=3)]
    clearance = np.array([_free_cubes(ordinary[octant].copy())[octant] for octant in octants])
    return Bounds(per_mm, clearance, cell_bits, is_dense)


@compiled
def _free_cubes(ordinary: np.ndarray) -> np.ndarray:
    """The side of the largest cube of ordinary cells that has each cell as its last."""
    slices, rows, columns = ordinary.shape
    sides = np.full((slices + 1, rows + 1, columns + 1), 255, np.uint8)
    for z, y, x in np.ndindex(slices, rows, columns):
        least = min(sides[z + 1, y + 1, x], sides[z + 1, y, x + 1], sides[z + 1, y, x], 254)
        below = min(sides[z, y, x], sides[z, y, x + 1], sides[z, y + 1, x], sides[z, y + 1, x + 1])
        sides[z + 1, y + 1, x + 1] = min(least, below) + 1 if ordinary[z, y, x] else 0
    return sides[1:, 1:, 1:]


@Sweep
def _mark_cells(
    task: Task, voxels: np.ndarray, is_dense: np.ndarray, bits: int, marked: np.ndarray
) -> None:
    _, z, y = unravelled(task.number, voxels.shape[0], voxels.shape[1])
    for x in range(voxels.shape[2]):
        if is_dense[voxels[z, y, x]]:
            marked[z >> bits, y >> bits, x >> bits] = True


def dense_shadows(
    volume: Volume, is_dense: np.ndarray, source: Source
) -> tuple[Pixels, np.ndarray]:
    """Where a ray from the focal spot may reach the volume's floor after crossing a dense voxel.

    A photon that is bound elsewhere needs no look at the cells until it scatters. The outermost
    pixels stand for all that lies beyond them.
    """
    lattice, source_mm = volume.lattice, source.position_mm
    low_mm, sides_mm = lattice.low_mm, (lattice.high_mm - lattice.low_mm)[:2]
    pitch_mm = max(SHADOW_PIXEL_MM, sides_mm.max() / MOST_SHADOW_PIXELS)
    columns, rows = np.ceil(sides_mm / pitch_mm).astype(int).tolist()
    pixels = Pixels(low_mm[0], low_mm[1], low_mm[2], pitch_mm, columns, rows)
    if source_mm[2] <= lattice.high_mm[2]:
        return pixels, np.ones(pixels.shape, bool)

    faces_mm = list(map(np.linspace, low_mm, lattice.high_mm, lattice.counts + 1))
    magnifications = ((source_mm[2] - low_mm[2]) / (source_mm[2] - faces_mm[2]))[:, None]
    spot_mm = CONSTANTS["SPOT_CUT_SIGMAS"] * source.spot_sigma_mm
    blur_mm = spot_mm * (magnifications[1:] - 1) + ROUNDING_MM

    def spans(axis: int, count: int) -> np.ndarray:
        """[slice, voxel, first or last pixel]"""
        at_mm = source_mm[axis] + (faces_mm[axis] - source_mm[axis]) * magnifications - low_mm[axis]
        first_mm = np.minimum(at_mm[:-1, :-1], at_mm[1:, :-1]) - blur_mm
        last_mm = np.maximum(at_mm[:-1, 1:], at_mm[1:, 1:]) + blur_mm
        return (np.stack([first_mm, last_mm], axis=-1) / pitch_mm).clip(0, count - 1).astype(int)

    device = device_of(volume.voxels)
    shadows = device.zeros(pixels.shape, bool)
    arguments = volume.voxels, is_dense, spans(0, columns), spans(1, rows), shadows
    device.sweep(_mark_shadows, lattice.counts[1:].prod(), *arguments)
    return pixels, shadows


@Sweep
def _mark_shadows(
    task: Task,
    voxels: np.ndarray,
    is_dense: np.ndarray,
    columns: np.ndarray,
    rows: np.ndarray,
    shadows: np.ndarray,
) -> None:
    _, z, y = unravelled(task.number, voxels.shape[0], voxels.shape[1])
    for x in range(voxels.shape[2]):
        if is_dense[voxels[z, y, x]]:
            for row in range(rows[z, y, 0], rows[z, y, 1] + 1):
                for column in range(columns[z, x, 0], columns[z, x, 1] + 1):
                    shadows[row, column] = True

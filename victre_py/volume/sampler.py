"""Samples a compressed breast, block by block, through the inverse deformation."""

import math
from collections.abc import Sequence

import numpy as np

from victre_py.anatomy.breast import Breast
from victre_py.anatomy.displacement import Displacement
from victre_py.anatomy.noise import detail_tile
from victre_py.anatomy.tissue import fields_at
from victre_py.anatomy.tubes import Tubes
from victre_py.compression.deformation import NIPPLE_ROOM_MM, Deformation
from victre_py.device import Device
from victre_py.volume.cells import fill_cells
from victre_py.volume.codes import PALETTE
from victre_py.volume.tubes import TubePainter
from victre_py.volume.voxels import Lattice, Volume

CELL_MM = 0.8
BEHIND_CHEST_WALL_MM = 1.6  # rays from the edge of the focal spot pass there


class CompressedBreast:
    """A breast between the plates, displaced by its masses but without them."""

    def __init__(
        self, breast: Breast, deformation: Deformation, displacements: Sequence[Displacement] = ()
    ) -> None:
        self.breast, self.deformation, self._displacements = breast, deformation, displacements
        tubes = breast.tubes
        posed_mm, body = deformation.pose.to_machine(tubes.ends_mm[:, 0]), deformation.body
        tubes = tubes[((posed_mm > body.low_mm - 4) & (posed_mm < body.high_mm + 4)).all(axis=1)]
        self._tubes = TubePainter(self.compressed(tubes))

    def compressed(self, tubes: Tubes) -> Tubes:
        ends_mm = tubes.ends_mm.copy()
        for displacement in self._displacements:
            displacement.apply(ends_mm)
        return tubes.moved(self.deformation.to_compressed(ends_mm))

    def lattice(self, voxel_mm: float) -> Lattice:
        """Whole cells, whose height is adjusted so that they fill the gap between the plates."""
        side, deformation = voxels_per_cell(voxel_mm), self.deformation
        box = deformation.inverse_box
        low_mm = np.array([-BEHIND_CHEST_WALL_MM, box.low_mm[1], 0])
        sides_mm = np.array([*box.high_mm[:2], deformation.thickness_mm]) - low_mm
        # Compression crowds the anatomy along z, so even coarse voxels are no taller than a cell.
        cell_mm = np.minimum(side * voxel_mm, [np.inf, np.inf, CELL_MM])
        counts = side * np.rint(sides_mm / cell_mm).astype(int)
        return Lattice(counts, np.array([voxel_mm, voxel_mm, sides_mm[2] / counts[2]]), low_mm)

    def may_hold_tissue(self, part: Lattice) -> bool:
        x_mm, y_mm, _ = self.deformation.tissue_mm.T
        off_mm = np.abs(y_mm - y_mm.clip(part.low_mm[1], part.high_mm[1]))
        return bool(((off_mm < NIPPLE_ROOM_MM) & (x_mm > part.low_mm[0] - NIPPLE_ROOM_MM)).any())

    def sample(self, part: Lattice, device: Device) -> Volume:
        voxel_mm = part.spacing_mm[0]
        side = voxels_per_cell(voxel_mm)
        cells = part.counts // side
        x_mm, y_mm, z_mm = (
            low_mm + np.arange(count + 1) * cell_mm
            for low_mm, count, cell_mm in zip(
                part.low_mm, cells, side * part.spacing_mm, strict=True
            )
        )
        corners_mm = self.deformation.to_breast(x_mm, y_mm, z_mm, device)
        for displacement in reversed(self._displacements):
            displacement.undo(corners_mm)
        block = Volume(device.zeros(part.shape, np.uint16), part, PALETTE)
        tissue = self.breast.tissue
        fill_cells(block.voxels, fields_at(tissue, corners_mm), tissue, detail_tile(voxel_mm))
        self._tubes.paint(block)
        return block


def voxels_per_cell(voxel_mm: float) -> int:
    """A power of two, so that blocks hold whole cells."""
    return 2 ** min(max(round(math.log2(CELL_MM / voxel_mm)), 0), 4)

"""A compressed breast together with its masses and clusters."""

from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from victre_py.anatomy.breast import Breast
from victre_py.anatomy.clusters import Cluster
from victre_py.anatomy.mass import Mass
from victre_py.anatomy.noise import detail_tile
from victre_py.compression.deformation import Deformation
from victre_py.device import Device
from victre_py.resources import require
from victre_py.volume.codes import PALETTE
from victre_py.volume.masses import CompressedMass
from victre_py.volume.sampler import CompressedBreast, voxels_per_cell
from victre_py.volume.voxels import Lattice, Volume


class Phantom:
    def __init__(
        self,
        breast: Breast,
        masses: Sequence[Mass],
        clusters: Sequence[Cluster],
        deformation: Deformation,
    ) -> None:
        displacements = [mass.displacement for mass in masses if mass.displacement.strain]
        self.tissue = CompressedBreast(breast, deformation, displacements)
        self.masses = [CompressedMass(mass, deformation) for mass in masses]
        # Their specks are drawn with the breast's tubes.
        self.clusters = [replace(c, specks=self.tissue.compressed(c.specks)) for c in clusters]

    def sample(self, part: Lattice, device: Device) -> Volume:
        block = self.tissue.sample(part, device)
        for mass in self.masses:
            mass.paint(block)
        return block

    def part_unlike(self, other: "Phantom", block: Lattice) -> Lattice | None:
        """The whole cells of a block in which a twin with other masses may differ."""
        side = voxels_per_cell(block.spacing_mm[0])
        cells = Lattice(block.counts // side, block.spacing_mm * side, block.low_mm)
        parts = (cells.around(*mass.reach_mm) for mass in (*self.masses, *other.masses))
        slices = [cells.slices_of(part)[::-1] for part in parts if part.counts.all()]
        if not slices:
            return None
        ends = side * np.array([[(s.start, s.stop) for s in axes] for axes in slices])
        return block.part(ends[..., 0].min(axis=0), ends[..., 1].max(axis=0))

    def blocks(self, lattice: Lattice, device: Device) -> Iterator[Volume]:
        """In a fixed order, and without those that hold only air."""
        parts = filter(self.tissue.may_hold_tissue, lattice.blocks(device))
        if device.threads == 1:
            yield from (self.sample(part, device) for part in parts)
            return
        detail_tile(lattice.spacing_mm[0])  # once, before the threads ask for it
        with ThreadPoolExecutor(device.threads) as pool:
            pending: deque[Future[Volume]] = deque()
            for part in parts:
                pending.append(pool.submit(self.sample, part, device))
                if len(pending) >= device.threads:
                    yield pending.popleft().result()
            yield from (future.result() for future in pending)

    def volume(self, voxel_mm: float, device: Device) -> Volume:
        lattice = self.tissue.lattice(voxel_mm)
        if device.is_gpu:
            require("the volume", 2 * lattice.counts.prod(), device.free_bytes(), "GPU memory")
        whole = Volume(device.zeros(lattice.shape, np.uint16), lattice, PALETTE)
        for block in self.blocks(lattice, device):
            whole.part(block.lattice).voxels[:] = block.voxels
        return whole

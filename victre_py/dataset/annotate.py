"""The truth about a finding in an image, projected from its shape in 3-D."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from pycocotools import mask as coco_mask
from scipy import ndimage

from victre_py.anatomy.tubes import Tubes
from victre_py.compression.splines import lattice_points
from victre_py.dataset.records import Annotation, MassAnnotation, Rle
from victre_py.device import Device
from victre_py.errors import VictreError
from victre_py.spec import Label
from victre_py.spec.job import Side
from victre_py.volume import codes
from victre_py.volume.masses import CompressedMass
from victre_py.volume.voxels import Lattice, Palette, Volume
from victre_py.xray.machine import Machine
from victre_py.xray.primary import RayIntegrals
from victre_py.xray.radiograph import Radiograph, hang
from victre_py.xray.scene import Scene

# A pixel counts where its beam crosses this much of the mass, or of its core.
MASK_DEPTH_MM = 0.06
CORE_DEPTH_MM = 0.5
LEAST_VISIBLE_CNR = 0.25  # below all but a few of the masses that CBIS-DDSM's readers marked


def mass_share(palette: Palette) -> np.ndarray:
    """For `RayIntegrals`: its first quantity is then the depth of mass."""
    return palette.matrix @ np.outer(np.arange(256) == Label.MASS, [1, 0, 0, 0])


def annotate_mass(
    mass: CompressedMass,
    lattice: Lattice,
    scene: Scene,
    image: Radiograph,
    side: Side,
    device: Device,
) -> MassAnnotation:
    part, pixels = mass.part_of(lattice), scene.panel.pixels
    corners_mm = lattice_points(*np.transpose([part.low_mm, part.high_mm])).reshape(-1, 3)
    places = (
        image.machine.shadows_mm(corners_mm) - [pixels.low_x_mm, pixels.low_y_mm]
    ) / pixels.pitch_mm
    left, low = np.floor(places.min(axis=0)).clip(0).astype(int).tolist()
    right, high = np.minimum(np.ceil(places.max(axis=0)), pixels.shape[::-1]).astype(int).tolist()
    window = replace(
        pixels,
        low_x_mm=pixels.low_x_mm + left * pixels.pitch_mm,
        low_y_mm=pixels.low_y_mm + low * pixels.pitch_mm,
        columns=right - left,
        rows=high - low,
    )

    def shadow(paint: Callable[[Volume], None], least_mm: float) -> np.ndarray:
        rays = RayIntegrals(scene.with_pixels(window), mass_share(codes.PALETTE), device)
        for block in part.blocks(device):
            fat = Volume(
                device.arrays.full(block.shape, codes.FAT, np.uint16), block, codes.PALETTE
            )
            paint(fat)
            rays.add(fat)
        mask = np.zeros(pixels.shape, bool)
        mask[low:high, left:right] = device.get(rays.paths)[0, ..., 0] > least_mm
        return hang(mask, side)

    core = shadow(mass.paint_outline, CORE_DEPTH_MM)
    if not core.any():
        raise VictreError("a mass lies outside the image")
    mask = shadow(mass.paint, MASK_DEPTH_MM) | core
    cnr = round(contrast_to_noise(image.presentation, core), 3)
    return MassAnnotation(
        **dict(_annotation(core, mask)), cnr=cnr, visible=cnr >= LEAST_VISIBLE_CNR
    )


def annotate_cluster(specks: Tubes, machine: Machine, side: Side) -> Annotation:
    """The mask holds the pixels that the specks, which lie between the plates, shadow."""
    pixels, mask = machine.pixels, np.zeros(machine.pixels.shape, bool)
    for centre_mm, radius_mm in zip(specks.ends_mm[:, 0], specks.radii_mm[:, 0], strict=True):
        middle_mm, edge_mm = machine.shadows_mm(centre_mm + np.outer([0, radius_mm], [1, 0, 0]))
        reach_mm = edge_mm[0] - middle_mm[0] + pixels.pitch_mm * 0.5**0.5
        x_mm, y_mm = (pixels.centres_mm(axis) - middle_mm[axis] for axis in (0, 1))
        rows, columns = np.ix_(np.abs(y_mm) < reach_mm, np.abs(x_mm) < reach_mm)
        mask[rows, columns] |= np.hypot(y_mm[rows], x_mm[columns]) < reach_mm
    if not mask.any():
        raise VictreError("a cluster lies outside the image")
    hung = hang(mask, side)
    return _annotation(hung, hung)


def _annotation(boxed: np.ndarray, mask: np.ndarray) -> Annotation:
    rows, columns = _extent(boxed)
    return Annotation(
        bbox=(columns.start, rows.start, columns.stop - columns.start, rows.stop - rows.start),
        area=int(np.count_nonzero(mask)),
        segmentation=encode_mask(mask),
    )


def _extent(mask: np.ndarray) -> tuple[slice, slice]:
    rows, columns = np.flatnonzero(mask.any(axis=1)), np.flatnonzero(mask.any(axis=0))
    return slice(int(rows[0]), int(rows[-1]) + 1), slice(int(columns[0]), int(columns[-1]) + 1)


def encode_mask(mask: np.ndarray) -> Rle:
    return Rle(**coco_mask.encode(np.asfortranarray(mask, np.uint8)))


def decode_mask(rle: Rle) -> np.ndarray:
    return coco_mask.decode(rle.model_dump(mode="json")).astype(bool)


def contrast_to_noise(image: np.ndarray, core_mask: np.ndarray) -> float:
    """How much brighter the core is than the tissue around it, in standard deviations of that.

    The tissue is a ring as wide as the core's radius, less the black pixels outside the breast.
    A plane is fitted to it and taken off first, so that the breast's thinning edge is not noise.
    """
    radius = np.sqrt(np.count_nonzero(core_mask) / np.pi)
    reach = int(radius) + 2
    near = tuple(slice(max(s.start - reach, 0), s.stop + reach) for s in _extent(core_mask))
    levels, core = image[near].astype(float), core_mask[near].astype(bool)
    ring = ~core & (ndimage.distance_transform_edt(~core) <= radius + 1) & (levels > 0)
    if np.count_nonzero(ring) < 4:
        return 0.0
    plane = np.stack([np.ones(core.shape), *np.indices(core.shape)], axis=-1)
    levels -= plane @ np.linalg.lstsq(plane[ring], levels[ring])[0]
    return float(levels[core].mean() / sigma) if (sigma := levels[ring].std()) > 1e-6 else 0.0

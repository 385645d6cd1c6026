"""Images a user's own volume."""

import json
import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from victre_py.compression.splines import lattice_points
from victre_py.dataset.annotate import MASK_DEPTH_MM, mass_share
from victre_py.dataset.costs import WORKING_BYTES_PER_PIXEL
from victre_py.dataset.disk import new_folder
from victre_py.dataset.files import write_png, write_raw
from victre_py.dataset.provenance import processor, versions
from victre_py.dataset.records import FORMAT_VERSION, Acquisition
from victre_py.dataset.simulate import acquisition_of, eight_bit
from victre_py.device import Device
from victre_py.errors import VictreError
from victre_py.resources import require_memory
from victre_py.spec import ImagingSpec, Label, Material
from victre_py.spec.draws import Key
from victre_py.spec.job import Side
from victre_py.spec.material import tissues
from victre_py.spec.system import system_of
from victre_py.volume.files import read_volume
from victre_py.volume.voxels import Volume
from victre_py.xray.estimators import estimator
from victre_py.xray.exposure import choose_kvp, pre_expose
from victre_py.xray.machine import Machine
from victre_py.xray.primary import RayIntegrals, primary_of
from victre_py.xray.radiograph import SURVEY_PHOTONS, Radiograph, develop, hang, open_field_ev
from victre_py.xray.scene import Scene

TALLEST_VOLUME_MM = 250
FINEST_VOXEL_MM = 0.005


def project_file(
    volume_path: Path,
    out: Path,
    spec: ImagingSpec,
    device: Device,
    materials: Mapping[int, Material] | None = None,
    side: Side = "L",
    on_progress: Callable[[float], None] = lambda share: None,
) -> tuple[Acquisition, float]:
    """Writes the images into a new folder. Returns the exposure and the tissue's thickness."""
    with new_folder(out) as folder, threadpool_limits(1):
        volume = read_volume(volume_path)
        volume = volume.moved_to(volume.lattice.low_mm * [1, 1, 0])
        machine = Machine.at_quality(system_of(spec.system), spec.quality)
        require_memory("the image", WORKING_BYTES_PER_PIXEL * math.prod(machine.pixels.shape))
        thickness_mm = _check_fit(volume, machine)
        key, labels = Key(spec.seed), volume.mm3_by_label()
        scene = machine.scene(
            choose_kvp(spec.exposure, machine, thickness_mm, key),
            tissues() | dict(materials or {}),
            None if Label.PADDLE in labels else volume.lattice.high_mm[2],
        )
        image = _image(spec, machine, scene, volume, side, device, on_progress)

        acquisition = acquisition_of(image)
        write_raw(folder / "raw.h5", image.raw, acquisition)
        write_png(folder / "image.png", eight_bit(image.presentation))
        write_png(folder / "image_16bit.png", image.presentation)
        if Label.MASS in labels:
            rays = RayIntegrals(scene, mass_share(volume.palette), device)
            rays.add_volume(volume)
            mask = device.get(rays.paths)[0, ..., 0] > MASK_DEPTH_MM
            write_png(folder / "mask.png", hang(mask, side) * np.uint8(255))
        facts = {
            "format_version": FORMAT_VERSION,
            "volume": volume_path.name,
            "laterality": side,
            "thickness_mm": thickness_mm,
            **acquisition.model_dump(),
            "spec": spec.model_dump(mode="json"),
            "materials": {label: scene.materials[label].model_dump() for label in labels},
            "versions": versions(),
            "processor": processor(device),
        }
        (folder / "image.json").write_text(json.dumps(facts, indent=1), "utf-8")
    return acquisition, thickness_mm


def _check_fit(volume: Volume, machine: Machine) -> float:
    """Returns the tissue's thickness. What reaches a side of the volume may leave the field."""
    lattice = volume.lattice
    if lattice.high_mm[2] > TALLEST_VOLUME_MM:
        raise VictreError(
            f"the volume is {lattice.high_mm[2]:.0f} mm tall; the limit is {TALLEST_VOLUME_MM} mm"
        )
    if (finest_mm := lattice.spacing_mm.min()) < FINEST_VOXEL_MM:
        raise VictreError(f"the voxels are {finest_mm:g} mm; the limit is {FINEST_VOXEL_MM} mm")
    is_tissue = ~np.isin(volume.palette.main_labels, (Label.AIR, Label.PADDLE))
    slices, shadow = np.zeros(lattice.shape[0], bool), np.zeros(lattice.shape[1:], bool)
    for z, voxels in enumerate(volume.voxels):
        tissue = is_tissue[voxels]
        slices[z] = tissue.any()
        shadow |= tissue
    if not slices.any():
        raise VictreError("the volume holds no tissue, only air or paddle")
    occupied = shadow.any(axis=0), shadow.any(axis=1), slices
    ends = np.array([np.flatnonzero(along)[[0, -1]] + [0, 1] for along in occupied])
    ends_mm = lattice.low_mm[:, None] + ends * lattice.spacing_mm[:, None]
    ends_mm[:2][(ends[:2] == 0) | (ends[:2] == lattice.counts[:2, None])] = 0
    # A breast is widest halfway up.
    machine.require_in_field(lattice_points(*ends_mm[:2], ends_mm[2].mean()).reshape(-1, 3))
    return round(float(np.ptp(ends_mm[2])), 2)


def _image(
    spec: ImagingSpec,
    machine: Machine,
    scene: Scene,
    volume: Volume,
    side: Side,
    device: Device,
    on_progress: Callable[[float], None],
) -> Radiograph:
    key = Key(spec.seed)
    before = pre_expose(
        machine, scene, volume, SURVEY_PHOTONS[spec.quality], key / "survey", device
    )
    exposure = before.set(spec.exposure, machine, key)
    primary = partial(primary_of, scene, volume, device)
    absorbed_ev = estimator(
        spec.mode, scene, before.survey, primary, lambda: volume, device, on_progress
    )
    signal_ev = absorbed_ev(exposure.photons, key / "quanta")

    def open_ev() -> np.ndarray:
        if Label.PADDLE not in volume.mm3_by_label():
            return open_field_ev(scene, device)
        plates: dict[int, Material] = dict.fromkeys(scene.materials, scene.ambient)
        plates[Label.PADDLE] = scene.materials[Label.PADDLE]
        return primary_of(replace(scene, materials=plates), volume, device).mean_ev

    return develop(machine, signal_ev, open_ev, exposure, side, key / "read")

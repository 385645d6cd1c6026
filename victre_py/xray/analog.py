"""The reference estimator: every photon is followed, as in MC-GPU."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from victre_py.device import Device
from victre_py.device.kernels import CONSTANTS
from victre_py.resources import require
from victre_py.spec import Material
from victre_py.spec.draws import Key
from victre_py.volume.voxels import Palette, Volume
from victre_py.xray.bounds import dense_shadows, find_bounds
from victre_py.xray.cross_sections import attenuation_table, cosine_table
from victre_py.xray.panel import detector_fields
from victre_py.xray.scene import Scene

WHOLE_VOXEL = 32768
TALLIES_PER_CACHE_LINE = 16


@dataclass(frozen=True)
class Tally:
    """Sums over `photons` photons."""

    photons: int
    primary_ev: np.ndarray  # [row, column]
    scatter_ev: np.ndarray
    deposited_ev: dict[int, int]  # by label


def voxel_fields(voxels: np.ndarray, device: Device) -> dict[str, Any]:
    """The kernels' `Voxels`."""
    count = voxels.shape[::-1]
    return {"bytes": device.put(voxels), "bytes_per_voxel": voxels.itemsize, "count": count}


def transport(
    scene: Scene,
    volume: Volume,
    photons: int,
    key: Key,
    device: Device,
    on_progress: Callable[[float], None] = lambda share: None,
    weighted: bool = False,
) -> Tally:
    """`weighted` gives the same scatter and dose with less noise, and no primary."""
    if device.is_gpu and isinstance(volume.voxels, np.ndarray):
        require("the volume", volume.voxels.nbytes, device.free_bytes(), "GPU memory")
    labels = list(volume.mm3_by_label())
    job = _describe(scene, volume, labels, device)
    stride = -(-job["physics"]["materials"] // TALLIES_PER_CACHE_LINE) * TALLIES_PER_CACHE_LINE
    job |= {
        "key": key.bits(),
        "signal_ev": device.zeros((2, *scene.panel.pixels.shape), np.uint64),
        "deposited_ev": device.zeros((CONSTANTS["TALLY_COPIES"], stride), np.uint64),
        "deposit_stride": stride,
        "weighted": weighted,
    }
    for first in range(0, photons, device.photons_per_launch):
        end = min(first + device.photons_per_launch, photons)
        device.launch("transport", job | {"first_photon": first, "end_photon": end})
        device.wait()
        on_progress(end / photons)
    primary_ev, scatter_ev = device.get(job["signal_ev"])
    deposited_ev = device.get(job["deposited_ev"]).sum(axis=0).tolist()
    return Tally(photons, primary_ev, scatter_ev, dict(zip(labels, deposited_ev, strict=False)))


def absorbed_ev(
    scene: Scene,
    volume: Volume,
    photons: float,
    key: Key,
    device: Device,
    on_progress: Callable[[float], None] = lambda share: None,
) -> np.ndarray:
    tally = transport(scene, volume, round(photons), key, device, on_progress)
    return device.put((tally.primary_ev + tally.scatter_ev).astype(np.float32))


def _describe(scene: Scene, volume: Volume, labels: list[int], device: Device) -> dict[str, Any]:
    """The kernels' materials are one for each label, then one for each layer."""
    spectrum, lattice, layers = scene.source.spectrum, volume.lattice, scene.layers()
    materials = scene.materials_of(labels) + [layer.material for layer in layers]
    attenuation = _stacked(attenuation_table, materials, spectrum.top_kev)
    energies_kev = spectrum.quantiles_kev(1 << CONSTANTS["ENERGY_QUANTILE_BITS"])
    typical_step = round(np.median(energies_kev) * CONSTANTS["STEPS_PER_KEV"])
    bounds = find_bounds(volume, attenuation[:, : len(labels), 2], typical_step)
    middle_mm = (lattice.low_mm[2] + lattice.high_mm[2]) / 2
    volume_fields = {
        "voxels": voxel_fields(volume.voxels, device),
        "low_mm": lattice.low_mm.tolist(),
        "high_mm": lattice.high_mm.tolist(),
        "voxels_per_mm": (1 / lattice.spacing_mm).tolist(),
        "mixtures": device.put(_mixtures(volume.palette, tuple(labels))),
        "bound_per_mm": device.put(bounds.per_mm),
    }
    if bounds.clearance is not None:
        floor, shadows = dense_shadows(volume, bounds.is_dense, scene.source)
        volume_fields |= {
            "clearance": device.put(bounds.clearance),
            "cells": bounds.clearance[0].shape[::-1],
            "cell_bits": bounds.cell_bits,
            "cell_mm": (lattice.spacing_mm * 2**bounds.cell_bits).tolist(),
            "floor": asdict(floor),
            "dense_shadows": device.put(shadows),
        }
    quantiles = device.put(energies_kev.astype(np.float32))
    return {
        "source": scene.source.fields() | {"energy_quantiles_kev": quantiles},
        "physics": {
            "materials": len(materials),
            "attenuation": device.put(attenuation),
            "cosine_quantiles": device.put(_stacked(cosine_table, materials, spectrum.top_kev)),
        },
        "layers": {
            "count": len(layers),
            "around_volume": sum(int(layer.bottom_mm > middle_mm) for layer in layers),
            "top_mm": [layer.top_mm for layer in layers] + [layers[-1].bottom_mm],
            "material": list(range(len(labels), len(materials))),
        },
        "volume": volume_fields,
        "detector": detector_fields(scene.panel, spectrum.top_kev, device),
    }


def _stacked(
    table: Callable[[Material, int], np.ndarray], materials: list[Material], top_kev: int
) -> np.ndarray:
    return np.stack([table(material, top_kev) for material in materials], axis=1, dtype=np.float32)


@lru_cache(maxsize=8)
def _mixtures(palette: Palette, labels: tuple[int, ...]) -> np.ndarray:
    material_of_label = np.zeros(256, np.uint16)
    material_of_label[list(labels)] = np.arange(len(labels))
    share_up_to = np.rint(palette.shares.cumsum(axis=1)[:, :2] * WHOLE_VOXEL).astype(np.uint16)
    return np.hstack([material_of_label[palette.labels], share_up_to])

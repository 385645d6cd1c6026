"""The expected primary signal, from integrals along rays. The volume passes through in blocks."""

from copy import copy
from dataclasses import asdict
from math import ceil, hypot, sqrt
from typing import Any, NamedTuple

import numpy as np

from victre_py.device import Device, to_host
from victre_py.device.kernels import CONSTANTS
from victre_py.volume.voxels import Lattice, Palette, Volume
from victre_py.xray.analog import voxel_fields
from victre_py.xray.cross_sections import attenuation_per_mm
from victre_py.xray.panel import moments
from victre_py.xray.scene import Scene

BASIS_TOLERANCE = 5e-4  # of any material's attenuation, at any energy
CUT_SPOT_VARIANCE = 0.774  # of a unit normal distribution cut at 2


class Signal(NamedTuple):
    """[row, column], for each photon emitted, before the panel spreads it. On the device."""

    mean_ev: np.ndarray
    variance_ev2: np.ndarray

    def on_host(self) -> "Signal":
        return Signal(*map(to_host, self))


class RayIntegrals:
    """For each pixel, the vertical depth of four or more quantities that voxels have."""

    def __init__(self, scene: Scene, per_value: np.ndarray, device: Device) -> None:
        """`per_value` is [voxel value][a multiple of four]."""
        self._scene, self._device = scene, device
        groups = per_value.reshape(len(per_value), -1, 4).swapaxes(0, 1)
        self._coefficients = device.put(groups.astype(np.float32))
        self._zero_is_clear = not per_value[0].any()
        self.paths = device.zeros((len(groups), *scene.panel.pixels.shape, 4), np.float32)

    def add(self, block: Volume, sign: float = 1) -> None:
        source, pixels, lattice = self._scene.source, self._scene.panel.pixels, block.lattice
        height_mm, slice_mm = source.position_mm[2] - pixels.z_mm, lattice.spacing_mm[2]
        ends_mm = np.array([lattice.low_mm[2] + slice_mm / 2, lattice.high_mm[2] - slice_mm / 2])
        scales, per_slice = (source.position_mm[2] - ends_mm) / height_mm, slice_mm / height_mm
        (along_x, widest), (along_y, _) = (
            _fan(self._scene, lattice, axis, scales, per_slice) for axis in (0, 1)
        )
        if not (along_x["pixels"] and along_y["pixels"]):
            return
        device = self._device
        job = {
            "voxels": voxel_fields(block.voxels, device),
            "zero_is_clear": self._zero_is_clear,
            "along_x": along_x,
            "along_y": along_y,
            "first_scale": scales[0],
            "scale_per_slice": per_slice,
            "slice_mm": sign * slice_mm,
            "taps": min(ceil(widest) + 1, lattice.counts[0]),
            "image_columns": pixels.columns,
        }
        for coefficients, paths in zip(self._coefficients, self.paths, strict=True):
            device.launch("integrate", job | {"coefficients": coefficients, "paths": paths})

    def add_volume(self, volume: Volume) -> None:
        for block in volume.blocks(self._device):
            self.add(block)


def _fan(
    scene: Scene, lattice: Lattice, axis: int, scales: np.ndarray, scale_per_slice: float
) -> tuple[dict[str, Any], float]:
    """The kernels' `Fan`, and a bound on the width of its footprints. Lengths are in voxels."""
    pixels, source_mm = scene.panel.pixels, scene.source.position_mm[axis]
    voxel_mm = lattice.spacing_mm[axis]
    offsets = (pixels.centres_mm(axis) - source_mm) / voxel_mm
    source, pitch = (source_mm - lattice.low_mm[axis]) / voxel_mm, pixels.pitch_mm / voxel_mm
    spot = sqrt(12 * CUT_SPOT_VARIANCE) * scene.source.spot_sigma_mm / voxel_mm
    slant = max(-offsets[0], offsets[-1]) * scale_per_slice
    widest = hypot(pitch * scales.max(), spot * (1 - scales.min()), slant)
    faces = np.array([[-widest / 2], [lattice.counts[axis] + widest / 2]])
    shadows = (faces - source) / scales
    first, end = np.searchsorted(offsets, [shadows.min(), shadows.max()])
    fields = {
        "first_pixel": first,
        "pixels": end - first,
        "source": source,
        "first_offset": offsets[0] + first * pitch,
        "pitch": pitch,
        "spot": spot,
    }
    return fields, widest


class PrimaryBeam(RayIntegrals):
    """Whatever no block covers is the scene's ambient material."""

    def __init__(self, scene: Scene, palette: Palette, labels: list[int], device: Device) -> None:
        energies_kev, shares = scene.source.spectrum.nodes()
        padding = (0, -len(shares) % CONSTANTS["ENERGY_BATCH"])
        self._energies_kev = np.pad(energies_kev, padding, mode="edge")
        self._shares = np.pad(shares, padding)
        materials = [*scene.materials_of(labels), scene.ambient]
        per_mm = np.array([attenuation_per_mm(m, self._energies_kev) for m in materials])
        amounts, self._basis = _factorise(per_mm)
        by_label = np.zeros((256, amounts.shape[1]))
        # Rounding must not leave air a trace of a shadow, since the kernels skip what has none.
        differs = (per_mm[:-1] != per_mm[-1]).any(axis=1, keepdims=True)
        by_label[labels] = (amounts[:-1] - amounts[-1]) * differs
        super().__init__(scene, palette.matrix @ by_label, device)

    def branch(self) -> "PrimaryBeam":
        """An empty beam of the same kind, for what a variant adds to this one."""
        other = copy(self)
        other.paths = self._device.zeros(self.paths.shape, np.float32)
        return other

    def signal(self, branch: "PrimaryBeam | None" = None) -> Signal:
        scene, device, pixels = self._scene, self._device, self._scene.panel.pixels
        farthest_mm = [
            np.abs(pixels.centres_mm(axis) - scene.source.position_mm[axis]).max()
            for axis in (0, 1)
        ]
        slope = np.hypot(*farthest_mm) / (scene.source.position_mm[2] - pixels.z_mm)
        secants = np.linspace(1, np.hypot(1, slope) + 1e-3, CONSTANTS["SECANT_STEPS"] + 1)
        depth = sum(
            attenuation_per_mm(layer.material, self._energies_kev)
            * (layer.top_mm - layer.bottom_mm)
            for layer in scene.layers()
        )
        arriving = self._shares * np.exp(-np.outer(secants, depth))
        response = moments(scene.panel, self._energies_kev, secants)
        weights = np.stack([response.mean_ev, response.squares_ev2]) * arriving
        signal = device.zeros((2, *pixels.shape), np.float32)
        job = {
            "source": scene.source.fields(),
            "pixels": asdict(pixels),
            "energies": len(self._energies_kev),
            "groups": len(self.paths),
            "paths": self.paths,
            "basis": device.put(self._basis.astype(np.float32)),
            "moments": device.put(weights.astype(np.float32)),
            "open_moments": device.put(weights.sum(axis=2).astype(np.float32)),
            "steps_per_secant": 1 / (secants[1] - 1),
            "solid_angle": scene.source.solid_angle,
            "signal": signal,
        }
        device.launch("primary", job | ({"more_paths": branch.paths} if branch else {}))
        return Signal(*signal)


def _factorise(per_mm: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """[material][energy] as amounts @ basis. Four curves do for any number of soft tissues."""
    sizes = per_mm.mean(axis=1, keepdims=True)
    typical = np.exp(np.log(per_mm / sizes).mean(axis=0))
    scaled = per_mm / sizes / typical
    curves = np.linalg.svd(scaled)[2]
    for count in range(4, len(curves) + 1, 4):
        amounts = scaled @ curves[:count].T
        if np.abs(amounts @ curves[:count] / scaled - 1).max() < BASIS_TOLERANCE:
            break
    return amounts * sizes, curves[:count] * typical


def primary_of(scene: Scene, volume: Volume, device: Device) -> Signal:
    beam = PrimaryBeam(scene, volume.palette, list(volume.mm3_by_label()), device)
    beam.add_volume(volume)
    return beam.signal()

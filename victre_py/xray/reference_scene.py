"""Scenes in the format of the comparison with MC-GPU. docs/methods.md describes it."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydantic import Field
from scipy.spatial.transform import Rotation

from victre_py.device import Device
from victre_py.errors import VictreError
from victre_py.spec.base import Model, parse, read_settings
from victre_py.spec.draws import Key
from victre_py.spec.job import Mode
from victre_py.spec.material import LabelledMaterial, by_label, read_materials
from victre_py.volume.files import read_volume
from victre_py.volume.voxels import Volume
from victre_py.xray.analog import transport
from victre_py.xray.primary import primary_of
from victre_py.xray.scene import Panel, Pixels, Scene, Source
from victre_py.xray.spectrum import Spectrum
from victre_py.xray.survey import survey

WIDEST_BEAM_MM = 0.15  # attenuation is averaged across a beam, so wider pixels are split


class _Source(Model):
    position_mm: tuple[float, float, float]
    tilt_deg: float = Field(ge=-60, le=60)
    pivot_z_mm: float
    forward_deg: float = Field(gt=0, le=45)
    lateral_deg: float = Field(gt=0, le=45)


class _Detector(Model):
    z_mm: float = Field(le=0)
    pixel_mm: float = Field(gt=0, le=50)
    rows: int = Field(ge=1, le=8192)
    columns: int = Field(ge=1, le=8192)


class _File(Model):
    volume: str
    materials: str
    spectrum: str
    source: _Source
    detector: _Detector


@dataclass(frozen=True)
class ReferenceImage:
    """For each photon emitted. The images are in eV/cm², with rows along x."""

    total: np.ndarray
    primary: np.ndarray
    deposited_ev: np.ndarray


@dataclass(frozen=True)
class ReferenceScene:
    scene: Scene
    volume: Volume
    materials: list[LabelledMaterial]

    def image(self, mode: Mode, photons: int, device: Device) -> ReferenceImage:
        pixels = self.scene.panel.pixels
        if mode == "analog":
            tally = transport(self.scene, self.volume, photons, Key(0), device)
            primary_ev, scatter_ev = tally.primary_ev / photons, tally.scatter_ev / photons
            deposited_ev = {label: ev / photons for label, ev in tally.deposited_ev.items()}
        else:
            side = math.ceil(pixels.pitch_mm / WIDEST_BEAM_MM)
            split = primary_of(self.scene.with_pixels(pixels.split(side)), self.volume, device)
            primary_ev = (
                split.on_host().mean_ev.reshape(pixels.rows, side, -1, side).sum(axis=(1, 3))
            )
            surveyed = survey(self.scene, self.volume, photons, Key(0), device)
            scatter_ev, deposited_ev = (
                device.get(surveyed.scatter_ev(pixels, device)),
                surveyed.deposited_ev,
            )
        pixel_cm2 = (pixels.pitch_mm / 10) ** 2
        return ReferenceImage(
            (primary_ev + scatter_ev).T / pixel_cm2,
            primary_ev.T / pixel_cm2,
            np.array([sum(deposited_ev.get(n, 0.0) for n in m.labels) for m in self.materials]),
        )


def read_reference_scene(path: Path) -> ReferenceScene:
    file = parse(_File, read_settings(path), str(path))
    materials = read_materials(path.parent / file.materials)
    volume = read_volume(path.parent / file.volume).moved_to(np.zeros(3))
    given, detector = file.source, file.detector
    low_y_mm = given.position_mm[1] - detector.columns * detector.pixel_mm / 2
    pixels = Pixels(0, low_y_mm, detector.z_mm, detector.pixel_mm, detector.rows, detector.columns)

    pivot_mm = np.array([*given.position_mm[:2], given.pivot_z_mm])
    tilt = Rotation.from_euler("x", given.tilt_deg, degrees=True)
    forward, lateral = np.tan(np.radians([given.forward_deg, given.lateral_deg]))
    aperture = tilt.apply([[0, -lateral, -1], [forward, 0, 0], [0, 2 * lateral, 0]])
    position_mm = pivot_mm + tilt.apply(given.position_mm - pivot_mm)
    if position_mm[2] <= volume.lattice.high_mm[2]:
        raise VictreError(f"{path}: the source must lie above the volume")
    source = Source(_read_spectrum(path.parent / file.spectrum), position_mm, *aperture)
    return ReferenceScene(Scene(source, Panel(pixels), by_label(materials)), volume, materials)


def _read_spectrum(path: Path) -> Spectrum:
    """MC-GPU's: a bin's lower edge in eV and its weight a line, up to a negative weight."""
    rows = []
    for number, line in enumerate(path.read_text("utf-8-sig").splitlines(), 1):
        if words := line.partition("#")[0].split():
            try:
                rows.append((float(words[0]) / 1000, float(words[1])))
            except (ValueError, IndexError):
                raise VictreError(f"{path}: line {number} is not an energy and a weight") from None
            if rows[-1][1] < 0:
                edges_kev, weights = np.array(rows).T
                return Spectrum(edges_kev, weights[:-1])
    raise VictreError(f"{path}: no negative weight ends the spectrum")

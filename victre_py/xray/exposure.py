"""Sets the exposure from a coarse look at the volume, like a pre-exposure, and gives the dose."""

from dataclasses import dataclass, replace

import numpy as np

from victre_py.device import Device
from victre_py.errors import VictreError
from victre_py.spec import ExposureSpec
from victre_py.spec.draws import Key
from victre_py.spec.material import GLANDULAR_LABELS
from victre_py.volume.voxels import Volume
from victre_py.xray.cross_sections import MGY_PER_KEV_PER_GRAM
from victre_py.xray.machine import Machine
from victre_py.xray.scene import Scene
from victre_py.xray.survey import Survey, survey

SENSOR_FROM_CHEST_WALL_MM = 10


@dataclass(frozen=True)
class Exposure:
    kvp: int
    mas: float
    photons: float  # emitted into the field
    dose_mgy: float | None  # mean glandular dose, where there is gland
    air_kerma_mgy: float  # at the top of the breast, without backscatter
    half_value_layer_mm: float  # of aluminium, there

    def times(self, factor: float) -> "Exposure":
        return replace(
            self,
            mas=self.mas * factor,
            photons=self.photons * factor,
            dose_mgy=self.dose_mgy and self.dose_mgy * factor,
            air_kerma_mgy=self.air_kerma_mgy * factor,
        )


@dataclass(frozen=True)
class PreExposure:
    survey: Survey
    one_mas: Exposure
    sensor_gev_per_mm2_mas: float

    def set(self, spec: ExposureSpec, machine: Machine, key: Key) -> Exposure:
        if spec.mas is not None:
            return self.one_mas.times((key / "mas").amount(spec.mas))
        if spec.dose_mgy is None:
            control = machine.system.automatic_exposure
            wanted_mas = control.target_gev_per_mm2 / max(self.sensor_gev_per_mm2_mas, 1e-9)
            return self.one_mas.times(min(wanted_mas, control.most_mas))
        if not self.one_mas.dose_mgy:
            raise VictreError("the volume has no gland to take a glandular dose; give mAs instead")
        return self.one_mas.times((key / "dose").amount(spec.dose_mgy) / self.one_mas.dose_mgy)


def choose_kvp(spec: ExposureSpec, machine: Machine, thickness_mm: float, key: Key) -> int:
    if spec.kvp is None:
        return machine.system.automatic_exposure.kvp(thickness_mm)
    return (key / "kvp").count(spec.kvp)


def pre_expose(
    machine: Machine, scene: Scene, volume: Volume, photons: int, key: Key, device: Device
) -> PreExposure:
    surveyed = survey(scene, volume, photons, key, device)
    spectrum, top_mm = scene.source.spectrum, volume.lattice.high_mm[2]
    photons_per_mas = spectrum.photons.sum() * scene.source.solid_angle
    mgy_per_photon = glandular_dose_mgy(scene, volume, surveyed.deposited_ev)
    for layer in scene.layers():
        above_mm = layer.top_mm - max(layer.bottom_mm, top_mm)
        spectrum = spectrum.behind(layer.material, max(above_mm, 0))
    one_mas = Exposure(
        kvp=round(spectrum.edges_kev[-1]),
        mas=1,
        photons=float(photons_per_mas),
        dose_mgy=mgy_per_photon and float(mgy_per_photon * photons_per_mas),
        air_kerma_mgy=spectrum.air_kerma_mgy(machine.source_z_mm - top_mm),
        half_value_layer_mm=spectrum.half_value_layer_mm(),
    )
    sensor_gev_per_mm2 = _sensor_ev_per_mm2(surveyed, machine) * photons_per_mas / 1e9
    return PreExposure(surveyed, one_mas, float(sensor_gev_per_mm2))


def glandular_dose_mgy(
    scene: Scene, volume: Volume, deposited_ev: dict[int, float]
) -> float | None:
    mm3 = {label: mm3 for label, mm3 in volume.mm3_by_label().items() if label in GLANDULAR_LABELS}
    grams = sum(scene.materials[label].density_g_cm3 * mm3[label] / 1000 for label in mm3)
    kev = sum(deposited_ev[label] for label in mm3) / 1000
    return kev / grams * MGY_PER_KEV_PER_GRAM if mm3 else None


def _sensor_ev_per_mm2(surveyed: Survey, machine: Machine) -> float:
    """The primary signal behind dense tissue."""
    watched = surveyed.pixels.centres_mm(0) > min(
        SENSOR_FROM_CHEST_WALL_MM, surveyed.pixels.centres_mm(0).mean()
    )
    depth, primary = surveyed.optical_depth[:, watched], surveyed.primary_ev_per_mm2[:, watched]
    shadowed = depth[depth >= min(0.1, depth.max())]
    thick = depth >= 0.55 * np.percentile(shadowed, 90)
    return np.percentile(primary[thick], machine.system.automatic_exposure.sensor_percentile)

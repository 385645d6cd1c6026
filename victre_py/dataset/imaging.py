"""Images one view of a case and of its twins. What they share is computed once."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, partial

from victre_py.dataset.variants import Variant
from victre_py.device import Device
from victre_py.spec import Spec
from victre_py.spec.draws import Key
from victre_py.spec.job import VOXEL_MM, Quality
from victre_py.spec.material import tissues
from victre_py.volume import codes
from victre_py.volume.phantom import Phantom
from victre_py.xray.display import Window
from victre_py.xray.estimators import estimator
from victre_py.xray.exposure import PreExposure, choose_kvp, pre_expose
from victre_py.xray.machine import Machine
from victre_py.xray.primary import PrimaryBeam, Signal
from victre_py.xray.radiograph import SURVEY_PHOTONS, Radiograph, develop, open_field_ev
from victre_py.xray.scene import Scene

SURVEY_VOXEL_MM: dict[Quality, float] = {"draft": 2.4, "standard": 1.6, "fine": 1.6}


@dataclass(frozen=True, eq=False)
class Shot:
    """A phantom on a machine. Twins that differ in dose alone share one."""

    phantom: Phantom
    machine: Machine
    scene: Scene


def image_variants(
    spec: Spec, phantoms: dict[Variant, Phantom], key: Key, device: Device
) -> Iterator[tuple[Variant, Scene, Radiograph]]:
    """The first variant is the case itself, whose exposure and window its twins keep."""
    base = next(iter(phantoms))
    tissue, voxel_mm = phantoms[base].tissue, VOXEL_MM[spec.quality]
    thickness_mm, side = tissue.deformation.thickness_mm, tissue.breast.plan.laterality

    scenes: dict[int, Scene] = {}
    for machine in (variant.machine for variant in phantoms):
        machine.require_in_field(tissue.deformation.breast_mm)
        kvp = choose_kvp(spec.exposure, machine, thickness_mm, key)
        scenes.setdefault(id(machine), machine.scene(kvp, tissues(), thickness_mm))
    shots: dict[tuple[int, Phantom], tuple[Shot, list[Variant]]] = {}
    for variant, phantom in phantoms.items():
        shot = Shot(phantom, variant.machine, scenes[id(variant.machine)])
        shots.setdefault((id(variant.machine), phantom), (shot, []))[1].append(variant)

    @cache
    def pre_exposure(shot: Shot) -> PreExposure:
        coarse = shot.phantom.volume(SURVEY_VOXEL_MM[spec.quality], device)
        photons = SURVEY_PHOTONS[spec.quality]
        return pre_expose(shot.machine, shot.scene, coarse, photons, key / "survey", device)

    beams = cache(partial(_integrate, [shot for shot, _ in shots.values()], voxel_mm, device))

    def primary(shot: Shot) -> Signal:
        beam, changes = beams().pop(shot)
        return beam.signal(changes)

    window: Window | None = None
    for shot, variants in shots.values():
        setting = shots[id(shot.machine), phantoms[base]][0]
        mas = pre_exposure(setting).set(spec.exposure, shot.machine, key).mas
        sources = partial(primary, shot), partial(shot.phantom.volume, voxel_mm, device)
        absorbed_ev = estimator(spec.mode, shot.scene, pre_exposure(shot).survey, *sources, device)
        open_ev = cache(partial(open_field_ev, shot.scene, device))
        for variant in variants:
            exposure = pre_exposure(shot).one_mas.times(mas * variant.dose_factor)
            signal_ev = absorbed_ev(exposure.photons, key / "quanta")
            shared = window if shot.machine is base.machine else None
            image = develop(shot.machine, signal_ev, open_ev, exposure, side, key / "read", shared)
            window = window or image.window
            yield variant, shot.scene, image
        del absorbed_ev  # and analog's volume with it, before the next is made


def _integrate(
    shots: list[Shot], voxel_mm: float, device: Device
) -> dict[Shot, tuple[PrimaryBeam, PrimaryBeam | None]]:
    """For each shot: the beam through the case itself, and what a twin's masses change in it."""
    base = shots[0].phantom
    beams = {
        scene: PrimaryBeam(scene, codes.PALETTE, codes.LABELS, device)
        for scene in dict.fromkeys(shot.scene for shot in shots)
    }
    branches = {shot: beams[shot.scene].branch() for shot in shots if shot.phantom is not base}
    for block in base.blocks(base.tissue.lattice(voxel_mm), device):
        for beam in beams.values():
            beam.add(block)
        for shot, branch in branches.items():
            if unlike := shot.phantom.part_unlike(base, block.lattice):
                branch.add(shot.phantom.sample(unlike, device))
                branch.add(block.part(unlike), sign=-1)
    return {shot: (beams[shot.scene], branches.get(shot)) for shot in shots}

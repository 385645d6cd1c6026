"""Glandular dose: against Dance's factors, and under automatic exposure."""

import numpy as np

import victre_py
from physics import PUBLISHED
from victre_py.device import Device, DeviceName
from victre_py.spec import Label
from victre_py.spec.draws import Key
from victre_py.spec.material import named_material, tissues
from victre_py.spec.system import system_of
from victre_py.volume.voxels import Palette, Volume
from victre_py.xray.exposure import pre_expose
from victre_py.xray.machine import Machine

DANCE_TISSUES = tissues() | {Label.FAT: named_material("adipose")}  # Hammerstein's, as he used
AVERAGE_BREAST = {"volume_cm3": 700, "density_percent": 15}


def dance_breast(thickness_mm: int) -> Volume:
    """A half cylinder of 80 mm radius: 5 mm of fat around a core that is half gland by mass."""
    y, x = np.ogrid[-79.5:80, 0.5:80]
    voxels = np.tile(np.hypot(x, y) < 80, (thickness_mm, 1, 1)).astype(np.uint16)
    voxels[5:-5, np.hypot(x, y) < 75] = 2
    fat_g_cm3, gland_g_cm3 = (
        DANCE_TISSUES[label].density_g_cm3 for label in (Label.FAT, Label.GLAND)
    )
    gland = fat_g_cm3 / (fat_g_cm3 + gland_g_cm3)
    labels = np.tile(np.array([Label.AIR, Label.FAT, Label.GLAND], np.uint8), (3, 1))
    shares = np.array([[1, 0, 0], [0, 1, 0], [0, 1 - gland, gland]], np.float32)
    return Volume.of(voxels, 1, palette=Palette(labels, shares))


def dance_ratios(photons: int, device: Device) -> np.ndarray:
    """Our dose over K g s, from the air kerma and the half-value layer that we report."""
    machine, dance, ratios = Machine(system_of("inspiration")), PUBLISHED["dance"], []
    for thickness, factors in dance["g"].items():
        thickness_mm = int(thickness)
        scene = machine.scene(
            machine.system.automatic_exposure.kvp(thickness_mm), DANCE_TISSUES, thickness_mm
        )
        ours = pre_expose(
            machine, scene, dance_breast(thickness_mm), photons, Key(0), device
        ).one_mas
        g = np.interp(ours.half_value_layer_mm, dance["half_value_layers_mm"], factors)
        ratios.append(ours.dose_mgy / (ours.air_kerma_mgy * g * dance["s_tungsten_rhodium"]))
    return np.array(ratios)


def automatic_doses_mgy(device: DeviceName) -> list[float]:
    spec = {"quality": "draft", "breast": AVERAGE_BREAST, "compression": {"thickness_mm": 55}}
    images = victre_py.generate(spec, device=device)[0].record.images
    return [image.acquisition.dose_mgy or 0 for image in images if image.acquisition]

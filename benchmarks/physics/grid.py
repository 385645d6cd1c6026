"""The grid's transmission, against the formula of Day and Dance (Phys Med Biol 28:1429, 1983)."""

import numpy as np

from victre_py.device import Device
from victre_py.spec.draws import Key
from victre_py.spec.system import Grid, system_of
from victre_py.volume.voxels import Volume
from victre_py.xray.analog import transport
from victre_py.xray.cross_sections import attenuation_per_mm
from victre_py.xray.scene import VACUUM, Panel, Pixels, Scene, Source
from victre_py.xray.spectrum import Spectrum

ENERGIES_KEV = (15, 20, 30)
ANGLES_DEG = (0.1, 2, 5, 8, 11, 15, 25)
LEAST_TRANSMISSION = 0.01  # below it, too few photons pass to measure to 5 %


def day_dance(grid: Grid, energy_kev: float, angle: float) -> float:
    """For a ray at `angle` to the strips, in the plane across them."""
    strip, interspace = (
        attenuation_per_mm(material, np.array([energy_kev]))[0]
        for material in (grid.strip, grid.interspace)
    )
    lead_mm, gap_mm = grid.strip_mm, grid.period_mm - grid.strip_mm
    periods, rest_mm = divmod(grid.height_mm * np.tan(angle), grid.period_mm)
    decay_mm = np.sin(angle) / (strip - interspace)
    whole = np.exp(-interspace * grid.height_mm / np.cos(angle) - periods * lead_mm / decay_mm)
    least = (abs(rest_mm - gap_mm) + 2 * decay_mm) * np.exp(-max(rest_mm - gap_mm, 0) / decay_mm)
    most = (abs(lead_mm - rest_mm) - 2 * decay_mm) * np.exp(-min(rest_mm, lead_mm) / decay_mm)
    return whole * (least + most) / grid.period_mm


def transmission_ratios(photons: int, device: Device) -> np.ndarray:
    grid, pixels = system_of("inspiration").grid, Pixels(0, -0.05, 0, 0.1, 1, 1)
    assert grid
    panel = Panel(pixels, grid, grid_focus_mm=(0, 0, 650))
    nothing, ratios = Volume.of(np.zeros((1, 1, 1), np.uint8), 1, (10, 0, 10)), []
    for energy_kev in ENERGIES_KEV:
        for angle in np.radians(ANGLES_DEG):
            if (theirs := day_dance(grid, energy_kev, angle)) > LEAST_TRANSMISSION:
                position_mm = 20 * np.array([0, np.sin(angle), np.cos(angle)])
                source = Source.collimated_to(pixels, Spectrum.line(energy_kev), position_mm)
                tally = transport(
                    Scene(source, panel, {0: VACUUM}), nothing, photons, Key(0), device
                )
                ratios.append(tally.primary_ev.sum() / (1000 * energy_kev * photons) / theirs)
    return np.array(ratios)

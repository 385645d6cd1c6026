"""What a panel does to a photon: tables for the analog kernel, and their means for `hybrid`."""

from dataclasses import asdict, dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import xraylib
from scipy import special

from victre_py.device import Device
from victre_py.spec import Material
from victre_py.spec.draws import even_shares
from victre_py.spec.material import named_material
from victre_py.spec.system import Grid, Sheet
from victre_py.xray.cross_sections import (
    attenuation_per_mm,
    energy_absorption_cm2_per_g,
    processes_per_mm,
    table_energies_kev,
)
from victre_py.xray.scene import Panel

K_FILTER_PIXELS = 5


@dataclass(frozen=True)
class Absorption:
    """Photoelectric absorption, and the K fluorescence of the absorber's heaviest element."""

    per_mm: np.ndarray
    k_probability: np.ndarray
    k_energy_kev: float
    k_per_mm: float


def absorption(material: Material, energies_kev: np.ndarray) -> Absorption:
    number, share = max(material.elements())
    per_mm = processes_per_mm(material, energies_kev)[0]
    if number < 12:  # its K photons are below 1 keV, and go nowhere
        return Absorption(per_mm, np.zeros_like(per_mm), 1, 1)
    element = named_material(xraylib.AtomicNumberToSymbol(number))
    partial_density = share * material.density_g_cm3 / element.density_g_cm3
    in_element = processes_per_mm(element, energies_kev)[0] * partial_density / per_mm
    shell = xraylib.K_SHELL
    in_shell = 1 - 1 / xraylib.JumpFactor(number, shell)
    above_edge = energies_kev > xraylib.EdgeEnergy(number, shell)
    probability = above_edge * in_element * in_shell * xraylib.FluorYield(number, shell)
    lines = (xraylib.KA_LINE, xraylib.KB_LINE) if number > 12 else (xraylib.KA_LINE,)
    rates = [xraylib.RadRate(number, line) for line in lines]
    k_kev = np.average([xraylib.LineEnergy(number, line) for line in lines], weights=rates)
    k_per_mm = processes_per_mm(material, np.array([k_kev]))[0, 0]
    return Absorption(per_mm, probability, float(k_kev), float(k_per_mm))


def _ideal_ev_per_kev(panel: Panel, energies_kev: np.ndarray) -> np.ndarray:
    if panel.scores_kerma:
        # Scaled up, since tallies are whole numbers.
        return 1e6 * energy_absorption_cm2_per_g(named_material("air"), energies_kev)
    return np.full(len(energies_kev), 1000.0)


def detector_fields(panel: Panel, top_kev: int, device: Device) -> dict[str, Any]:
    """The kernels' `Detector`."""
    energies_kev = table_energies_kev(top_kev)
    response = np.zeros((len(energies_kev), 5), np.float32)
    response[:, 0] = _ideal_ev_per_kev(panel, energies_kev)
    fields: dict[str, Any] = {"pixels": asdict(panel.pixels)}
    if grid := panel.grid:
        response[:, 1] = attenuation_per_mm(grid.strip, energies_kev)
        response[:, 2] = attenuation_per_mm(grid.interspace, energies_kev)
        fields["grid"] = [grid.height_mm, grid.period_mm, grid.strip_mm, panel.grid_focus_mm]
    if panel.absorber:
        absorbed = absorption(panel.absorber.material, energies_kev)
        response[:, 3], response[:, 4] = absorbed.per_mm, absorbed.k_probability
        fields |= {
            "absorber_mm": panel.absorber.thickness_mm,
            "k_energy_kev": absorbed.k_energy_kev,
            "k_absorber_per_mm": absorbed.k_per_mm,
            "gain_sigma": np.sqrt(1 / panel.swank_factor - 1),
        }
    return fields | {"response": device.put(response)}


@dataclass(frozen=True)
class Moments:
    """Of the signal from one photon that comes straight from the source. [secant][energy]"""

    mean_ev: np.ndarray
    squares_ev2: np.ndarray  # of each of its deposits, summed
    k_mean_ev: np.ndarray  # the part of the mean that a reabsorbed K photon carries
    k_product_ev2: np.ndarray  # of that deposit and the first


def moments(panel: Panel, energies_kev: np.ndarray, secants: np.ndarray) -> Moments:
    passing = np.ones((len(secants), len(energies_kev)))
    if panel.grid:
        passing = _primary_transmission(panel.grid, energies_kev, secants)
    if not panel.absorber:
        ev = energies_kev * _ideal_ev_per_kev(panel, energies_kev)
        return Moments(passing * ev, passing * ev**2, 0 * passing, 0 * passing)

    thickness_mm = panel.absorber.thickness_mm
    absorbed = absorption(panel.absorber.material, energies_kev)
    slant_per_mm = np.outer(secants, absorbed.per_mm)[..., None]
    stopped = -np.expm1(-slant_per_mm * thickness_mm)
    # Equally likely depths of absorption, and the chance that a K photon from each stays inside.
    depths_mm = -np.log1p(-stopped * (np.arange(24) + 0.5) / 24) / slant_per_mm
    nodes_mm = np.linspace(0, thickness_mm, 257)
    upward = special.expn(2, absorbed.k_per_mm * nodes_mm) / 2
    staying = np.interp(depths_mm, nodes_mm, 1 - upward - upward[::-1]).mean(axis=-1)
    reabsorbed = absorbed.k_probability * staying

    whole_ev, k_ev = 1000 * energies_kev, 1000 * absorbed.k_energy_kev
    rest_ev, fluoresces = whole_ev - k_ev, absorbed.k_probability
    counted = passing * stopped[..., 0]
    squares = (1 - fluoresces) * whole_ev**2 + fluoresces * rest_ev**2 + reabsorbed * k_ev**2
    return Moments(
        counted * (whole_ev - (fluoresces - reabsorbed) * k_ev),
        counted * squares / panel.swank_factor,
        counted * reabsorbed * k_ev,
        counted * reabsorbed * k_ev * rest_ev / panel.swank_factor,
    )


def _primary_transmission(grid: Grid, energies_kev: np.ndarray, secants: np.ndarray) -> np.ndarray:
    strip, interspace = (
        np.exp(-grid.height_mm * np.outer(secants, attenuation_per_mm(material, energies_kev)))
        for material in (grid.strip, grid.interspace)
    )
    return interspace + (strip - interspace) * grid.strip_mm / grid.period_mm


@lru_cache(maxsize=16)
def k_transfer(absorber: Sheet, pitch_mm: float, energy_kev: int) -> tuple[np.ndarray, np.ndarray]:
    """Fourier transforms of how far a reabsorbed K photon goes: exactly, and in whole pixels.

    The first blurs the signal. The second says which pixels share a photon, and so their noise.
    """
    absorbed = absorption(absorber.material, np.array([energy_kev]))
    depth, path, polar, azimuth, *start = even_shares(1 << 15, 6).T
    stopped = -np.expm1(-absorbed.per_mm * absorber.thickness_mm)
    path_mm, cosine = -np.log1p(-path) / absorbed.k_per_mm, 2 * polar - 1
    end_mm = -np.log1p(-stopped * depth) / absorbed.per_mm + path_mm * cosine
    across = path_mm * np.sqrt(1 - cosine**2) / pitch_mm
    steps = across * [np.cos(2 * np.pi * azimuth), np.sin(2 * np.pi * azimuth)]
    inside = (end_mm > 0) & (end_mm < absorber.thickness_mm)
    phases = 2 * np.pi * np.fft.fftfreq(K_FILTER_PIXELS)[:, None]
    exact, whole = (
        np.cos(phases * x[inside]) @ np.cos(phases * y[inside]).T / inside.sum()
        for x, y in (steps, np.floor(start + steps))
    )
    return exact, whole

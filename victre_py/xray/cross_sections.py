"""How a material attenuates and scatters, from xraylib's data for its elements."""

import math
from functools import cache, lru_cache

import numpy as np
import xraylib
import xraylib_np

from victre_py.device.kernels import CONSTANTS
from victre_py.spec import Material

LOWEST_KEV = 1.0
ELECTRON_KEV = 510.999
KEV_ANGSTROM = 12.39842
MGY_PER_KEV_PER_GRAM = 1.602177e-10

# Closer together at small angles, where Rayleigh scattering peaks.
_ANGLES = np.pi * np.linspace(0, 1, 385) ** 2


def _cm2_per_g(material: Material, cross_section: str, energies_kev: np.ndarray) -> np.ndarray:
    numbers, shares = map(np.array, zip(*material.elements(), strict=True))
    energies = np.maximum(energies_kev, LOWEST_KEV, dtype=float)
    return shares @ getattr(xraylib_np, cross_section)(numbers, energies)


def processes_per_mm(material: Material, energies_kev: np.ndarray) -> np.ndarray:
    """[photoelectric, Compton, Rayleigh][energy]"""
    parts = [
        _cm2_per_g(material, name, energies_kev) for name in ("CS_Photo", "CS_Compt", "CS_Rayl")
    ]
    return np.array(parts) * material.density_g_cm3 / 10


def attenuation_per_mm(material: Material, energies_kev: np.ndarray) -> np.ndarray:
    return processes_per_mm(material, energies_kev).sum(axis=0)


def energy_absorption_cm2_per_g(material: Material, energies_kev: np.ndarray) -> np.ndarray:
    """For light materials, which radiate next to nothing back.

    xraylib's own CS_Energy is not used: for oxygen at 20 keV it is below the photoelectric part.
    """
    top_kev = 10 * math.ceil(energies_kev.max() / 10)
    nodes_kev = table_energies_kev(top_kev, CONSTANTS["ANGLE_STEPS_PER_KEV"])
    kept = 1 / (1 + nodes_kev[:, None] / ELECTRON_KEV * (1 - cosine_table(material, top_kev)[:, 0]))
    given = np.interp(energies_kev, nodes_kev, 1 - np.trapezoid(kept) / (kept.shape[1] - 1))
    photo, compton = (_cm2_per_g(material, name, energies_kev) for name in ("CS_Photo", "CS_Compt"))
    return photo + given * compton


def table_energies_kev(top_kev: int, steps_per_kev: int = CONSTANTS["STEPS_PER_KEV"]) -> np.ndarray:
    """The energies of a kernel's table, which starts at 0 so that an energy is its own index."""
    return np.maximum(np.arange(top_kev * steps_per_kev + 2) / steps_per_kev, LOWEST_KEV)


@lru_cache(maxsize=512)
def attenuation_table(material: Material, top_kev: int) -> np.ndarray:
    """[energy][3]: the running sums of the three processes."""
    return processes_per_mm(material, table_energies_kev(top_kev)).cumsum(axis=0).T


@lru_cache(maxsize=512)
def cosine_table(material: Material, top_kev: int) -> np.ndarray:
    """[energy][Compton, Rayleigh][quantile] of the cosine of the scattering angle."""
    density = sum(share * _per_angle(number, top_kev) for number, share in material.elements())
    cosines = np.cos(_ANGLES)
    steps = (np.asarray(density)[..., 1:] + np.asarray(density)[..., :-1]) * -np.diff(cosines)
    cumulative = np.pad(steps.cumsum(axis=-1), [(0, 0), (0, 0), (1, 0)])
    cumulative /= cumulative[..., -1:]
    quantiles = np.linspace(0, 1, CONSTANTS["ANGLE_QUANTILES"] + 1)
    return np.array([[np.interp(quantiles, c, cosines) for c in pair] for pair in cumulative])


@cache
def _per_angle(atomic_number: int, top_kev: int) -> np.ndarray:
    """[energy][Compton, Rayleigh][angle]: cross sections per gram and steradian, up to a factor."""
    energy_kev = table_energies_kev(top_kev, CONSTANTS["ANGLE_STEPS_PER_KEV"])[:, None]
    transfer = energy_kev / KEV_ANGSTROM * np.sin(_ANGLES / 2)
    nodes, element = np.geomspace(1e-3, 20, 600), np.array([atomic_number])
    incoherent = np.interp(transfer, nodes, xraylib_np.SF_Compt(element, nodes)[0])
    form_factor = np.interp(transfer, nodes, xraylib_np.FF_Rayl(element, nodes)[0])
    kept = 1 / (1 + energy_kev / ELECTRON_KEV * (1 - np.cos(_ANGLES)))
    klein_nishina = kept**2 * (kept + 1 / kept - np.sin(_ANGLES) ** 2)
    thomson = 1 + np.cos(_ANGLES) ** 2
    both = np.stack([klein_nishina * incoherent, thomson * form_factor**2], axis=1)
    return both / xraylib.AtomicWeight(atomic_number)

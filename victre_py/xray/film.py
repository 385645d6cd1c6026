"""Develops a film, and digitises it."""

import math

import numpy as np

from victre_py.device import device_of
from victre_py.spec.draws import Amount, Key
from victre_py.spec.system import Film
from victre_py.xray.machine import Machine
from victre_py.xray.noise import normal_like

LEVELS_PER_DENSITY = 1000
SHOWN_DENSITIES = (0.05, 3.0)  # white and black, as in CBIS-DDSM (Lee et al., 2017)
PENUMBRA_MM = 0.25
ROWS_AT_ONCE = 64  # so that the working arrays stay in a CPU's cache


def digitised_film(machine: Machine, film: Film, signal_ev: np.ndarray, key: Key) -> np.ndarray:
    """From the energy that the screen absorbed to optical density, in thousandths."""
    pitch_mm, span = machine.pixels.pitch_mm, film.most_density - film.least_density
    target_ev = machine.system.automatic_exposure.target_gev_per_mm2 * 1e9 * pitch_mm**2
    # The characteristic curve is logistic in the logarithm of exposure (De Almeida et al., 1999).
    power = 4 * (key / "gradient").amount(film.gradient) / (span * math.log(10))
    odds = span / ((key / "density").amount(film.target_density) - film.least_density) - 1

    device, light_ev = device_of(signal_ev), machine.spread(signal_ev)
    grain = normal_like(light_ev, key / "grain")
    lit_rows, lit_columns = (
        device.put(_lit_shares(light_ev.shape[axis], pitch_mm, clear_mm, key / "edges" / axis))
        for axis, clear_mm in enumerate((film.clear_end_mm, film.clear_edge_mm))
    )
    levels = device.zeros(light_ev.shape, np.uint16)
    at_once = len(levels) if device.is_gpu else ROWS_AT_ONCE
    for start in range(0, len(levels), at_once):
        rows = slice(start, start + at_once)
        exposure = light_ev[rows] * lit_rows[rows, None] * (lit_columns / target_ev)
        density = film.least_density + span / (1 + odds * exposure.clip(1e-6) ** -power)
        # Grain grows with the silver. The digitiser's noise grows as less light gets through.
        digitiser = (
            film.digitiser_noise_mm / math.log(10) * np.exp(math.log(10) * density.clip(max=3))
        )
        sigma = np.sqrt(film.granularity_mm**2 * density + digitiser**2) / pitch_mm
        density += sigma * grain[rows]
        levels[rows] = (density * LEVELS_PER_DENSITY + 0.5).clip(0, 10 * LEVELS_PER_DENSITY)
    return levels


def _lit_shares(count: int, pitch_mm: float, clear_mm: Amount, key: Key) -> np.ndarray:
    """Along one axis, between the strips at its ends that the beam misses."""
    from_edge_mm = (np.arange(count) + 0.5) * pitch_mm
    first, last = (
        0.5 + 0.5 * np.tanh((from_edge_mm - strip_mm) / PENUMBRA_MM)
        if strip_mm > 0
        else np.ones(count)
        for strip_mm in ((key / end).amount(clear_mm) for end in (0, 1))
    )
    return (first * last[::-1]).astype(np.float32)


def grey_of_film(levels: np.ndarray) -> np.ndarray:
    """From 0 to 1, linear in density, with tissue bright."""
    white, black = (np.float32(LEVELS_PER_DENSITY * density) for density in SHOWN_DENSITIES)
    return ((black - levels.astype(np.float32)) / (black - white)).clip(0, 1)

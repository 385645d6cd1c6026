"""Reads a digital detector out."""

import numpy as np

from victre_py.spec.draws import Key
from victre_py.spec.system import Electronics
from victre_py.xray.machine import Machine
from victre_py.xray.noise import normal_like

MOST_LEVEL = 65535


def _levels_per_ev(machine: Machine, electronics: Electronics) -> float:
    """Binned pixels give the mean of their parts, so levels do not depend on binning."""
    return electronics.levels_per_charge / electronics.ev_per_charge / machine.binning**2


def read_out(
    machine: Machine, electronics: Electronics, signal_ev: np.ndarray, key: Key
) -> np.ndarray:
    """From absorbed energy to the raw 16-bit image."""
    levels = normal_like(signal_ev, key)
    levels *= electronics.noise_charges * electronics.ev_per_charge * machine.binning
    levels += machine.spread(signal_ev)
    levels *= _levels_per_ev(machine, electronics)
    levels += electronics.offset_levels + 0.5
    return levels.clip(0, MOST_LEVEL, out=levels).astype(np.uint16)


def optical_depth(
    machine: Machine, electronics: Electronics, raw: np.ndarray, open_ev: np.ndarray
) -> np.ndarray:
    """Of a raw image, against the open field at the same exposure."""
    levels = np.maximum(raw - np.float32(electronics.offset_levels), np.float32(0.5))
    depth = np.log(open_ev * np.float32(_levels_per_ev(machine, electronics)) / levels)
    depth *= raw < MOST_LEVEL
    return depth

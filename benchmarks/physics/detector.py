"""Sharpness and noise of the Inspiration, on a patch of its detector, in either mode."""

import numpy as np

from victre_py.device import Device
from victre_py.spec.draws import Key
from victre_py.spec.job import Mode
from victre_py.spec.material import named_material
from victre_py.spec.system import System, system_of
from victre_py.volume.voxels import Volume
from victre_py.xray.analog import absorbed_ev
from victre_py.xray.electronics import read_out
from victre_py.xray.hybrid import expected_image
from victre_py.xray.machine import Machine
from victre_py.xray.primary import primary_of
from victre_py.xray.survey import survey

KVP = 28
FREQUENCIES_PER_MM = np.array([1, 2, 3, 4, 4.6, 5.4])
BAR_MM = 0.3  # of aluminium; `hybrid` is meant for such contrasts, not for opaque edges
FILTER_MM = 1.0
NOISE_BANDS = 5
MARGIN = 4  # pixels that the patch's own edge affects
GAIN = 20  # so that rounding to whole levels adds no noise at the low doses that analog can afford


def _patch(side: int) -> Machine:
    system = system_of("inspiration").model_dump()
    system["detector"] |= {"rows": side, "columns": side}
    system["electronics"]["levels_per_charge"] *= GAIN
    return Machine(System(**system))


def _levels(
    machine: Machine, volume: Volume, mode: Mode, photons: float, key: Key, device: Device
) -> np.ndarray:
    materials = {0: named_material("air"), 1: named_material("Al")}
    scene = machine.scene(KVP, materials, volume.lattice.high_mm[2])
    if mode == "analog":
        signal_ev = absorbed_ev(scene, volume, photons, key, device)
    else:
        surveyed = survey(scene, volume, 1_000_000, Key(0), device)
        signal_ev = expected_image(scene, primary_of(scene, volume, device), surveyed).draw(
            photons, key
        )
    assert machine.system.electronics
    raw = device.get(read_out(machine, machine.system.electronics, signal_ev, key / "read"))
    return raw[MARGIN:-MARGIN, MARGIN:-MARGIN] - float(machine.system.electronics.offset_levels)


def _sheet(labels: np.ndarray, step_mm: float, thickness_mm: float) -> Volume:
    """Strips of these labels, along the chest wall, lying on the support."""
    voxels = labels.astype(np.uint8).reshape(1, -1, 1)
    return Volume.of(
        voxels, np.array([100, step_mm, thickness_mm]), (-10, -len(labels) * step_mm / 2, 0)
    )


def mtf(mode: Mode, photons: float, device: Device) -> np.ndarray:
    """At FREQUENCIES_PER_MM, from the fundamental of bar patterns."""
    machine = _patch(160)
    magnification = machine.system.source_to_detector_mm / (machine.source_z_mm - BAR_MM / 2)
    clear, covered = (
        _levels(
            machine, _sheet(np.array([label]), 100, BAR_MM), mode, photons, Key(1), device
        ).mean()
        for label in (0, 1)
    )
    amplitudes = []
    for per_mm in FREQUENCIES_PER_MM:
        bars = _sheet(np.arange(400) % 2, 0.5 / per_mm / magnification, BAR_MM)
        profile = _levels(machine, bars, mode, photons, Key(1), device).mean(axis=1)
        window = np.hanning(len(profile))
        wave = np.exp(2j * np.pi * per_mm * machine.pixels.pitch_mm * np.arange(len(profile)))
        amplitudes.append(2 * abs(np.average((profile - profile.mean()) * wave, weights=window)))
    return np.array(amplitudes) / (2 / np.pi * (clear - covered))


def half_frequency_per_mm(values: np.ndarray) -> float:
    return float(np.interp(-0.5, -values, FREQUENCIES_PER_MM, right=np.inf))


def _noise(mode: Mode, photons: float, key: Key, device: Device) -> np.ndarray:
    """The difference of two flat fields, scaled to the noise of one."""
    machine, sheet = _patch(1000), _sheet(np.ones(1), 100, FILTER_MM)
    first, second = (_levels(machine, sheet, mode, photons, key / n, device) for n in (0, 1))
    return (first - second) / np.sqrt(2)


def noise_power(mode: Mode, photons: float, device: Device) -> np.ndarray:
    """In rings of equal width up to the Nyquist frequency."""
    noise = _noise(mode, photons, Key(2), device)
    along = np.fft.fftfreq(len(noise))
    rings = (2 * NOISE_BANDS * np.hypot.outer(along, along)).astype(int).ravel()
    power = np.abs(np.fft.fft2(noise)).ravel() ** 2 / noise.size
    return (np.bincount(rings, power) / np.bincount(rings))[:NOISE_BANDS]


def variance_ratios(mode: Mode, most_photons: float, device: Device) -> np.ndarray:
    """The variance at four doses, each half the next, over the straight line that fits them."""
    doses = 0.5 ** np.arange(4)
    variances = np.array(
        [
            _noise(mode, dose * most_photons, Key(3) / n, device).var()
            for n, dose in enumerate(doses)
        ]
    )
    return variances / np.polyval(np.polyfit(doses, variances, 1, w=1 / variances), doses)

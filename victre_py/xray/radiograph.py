"""From the energy that a detector absorbed to the finished images."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from victre_py.device import Device, device_of, to_host
from victre_py.errors import VictreError
from victre_py.spec.draws import Key
from victre_py.spec.job import Quality, Side
from victre_py.volume.voxels import PLAIN_LABELS
from victre_py.xray.display import Window, present
from victre_py.xray.electronics import MOST_LEVEL, optical_depth, read_out
from victre_py.xray.exposure import Exposure
from victre_py.xray.film import digitised_film, grey_of_film
from victre_py.xray.machine import Machine
from victre_py.xray.primary import PrimaryBeam
from victre_py.xray.resampling import unbinned
from victre_py.xray.scene import Scene

SURVEY_PHOTONS: dict[Quality, int] = {
    "draft": 1_200_000,
    "standard": 8_000_000,
    "fine": 16_000_000,
}
OPEN_FIELD_PIXEL_MM = 1.36


@dataclass(frozen=True, eq=False)
class Radiograph:
    """Both images are 16-bit, and hung as `hang` does."""

    raw: np.ndarray
    presentation: np.ndarray
    window: Window | None  # film has none
    exposure: Exposure
    machine: Machine


def hang(image: np.ndarray, side: Side) -> np.ndarray:
    """From [y][x] to the host, armpit on top, with the chest wall on the left for a left breast."""
    return to_host(device_of(image).put(image[::-1] if side == "L" else image[:, ::-1]))


def open_field_ev(scene: Scene, device: Device) -> np.ndarray:
    """The primary signal for each photon emitted, with nothing between paddle and support."""
    pixels = scene.panel.pixels
    side = max(round(OPEN_FIELD_PIXEL_MM / pixels.pitch_mm), 1)
    beam = PrimaryBeam(scene.with_pixels(pixels.binned(side)), PLAIN_LABELS, [], device)
    return unbinned(device.get(beam.signal().mean_ev) / side**2, side, pixels.shape, device)


def develop(
    machine: Machine,
    signal_ev: np.ndarray,
    open_ev: Callable[[], np.ndarray],
    exposure: Exposure,
    side: Side,
    key: Key,
    window: Window | None = None,
) -> Radiograph:
    """`open_ev` gives the open field's signal for each photon emitted. Film has no use for it."""
    film, electronics = machine.system.film, machine.system.electronics
    if electronics:
        raw = read_out(machine, electronics, signal_ev, key)
        depth = optical_depth(machine, electronics, raw, open_ev() * np.float32(exposure.photons))
        grey, window = present(depth, machine.pixels.pitch_mm, window)
    else:
        assert film
        raw = digitised_film(machine, film, signal_ev, key)
        grey = grey_of_film(raw)
    raw, presentation = hang(raw, side), hang((grey * MOST_LEVEL + 0.5).astype(np.uint16), side)
    if not presentation.max() or np.ptp(raw) == 0:
        raise VictreError(f"the image is blank at {exposure.kvp} kVp and {exposure.mas:.3g} mAs")
    return Radiograph(raw, presentation, window, exposure, machine)

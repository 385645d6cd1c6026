"""An imaging system set up for one exposure: its field and its scene."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from victre_py.device import device_of
from victre_py.errors import VictreError
from victre_py.spec import Material, System
from victre_py.spec.job import Quality, binning_of
from victre_py.spec.material import named_material
from victre_py.xray.scene import Panel, Pixels, Scene, Slab, Source
from victre_py.xray.spectrum import tube_spectrum

SIGMAS_PER_FWHM = 2.3548
LIGHT_REACH = 0.8  # times the period at which the MTF is halved: five decay lengths


@dataclass(frozen=True)
class Machine:
    """The origin is on the support, under the source, at the middle of the chest-wall edge."""

    system: System
    binning: int = 1
    small_field: bool = False

    @classmethod
    def at_quality(cls, system: System, quality: Quality) -> "Machine":
        return cls(system, binning_of(system, quality))

    @property
    def source_z_mm(self) -> float:
        return self.system.source_to_detector_mm - self.system.air_gap_mm

    @property
    def pixels(self) -> Pixels:
        detector = self.system.detector
        field = (self.small_field and detector.small_field) or (detector.rows, detector.columns)
        rows, columns = (count // self.binning for count in field)
        pitch_mm = round(detector.pitch_mm * self.binning, 9)
        return Pixels(0, -rows * pitch_mm / 2, -self.system.air_gap_mm, pitch_mm, columns, rows)

    @property
    def half_field_mm(self) -> float:
        """Along the chest wall, on the support."""
        return -self.pixels.low_y_mm * self.source_z_mm / self.system.source_to_detector_mm

    def shadows_mm(self, points_mm: np.ndarray) -> np.ndarray:
        """[point, 2] on the detector."""
        magnification = self.system.source_to_detector_mm / (self.source_z_mm - points_mm[:, 2:])
        return points_mm[:, :2] * magnification

    def with_small_field(self) -> "Machine":
        return replace(self, small_field=True)

    @property
    def field_mm(self) -> np.ndarray:
        """Along the chest wall, and away from it."""
        return np.multiply(self.pixels.shape, self.pixels.pitch_mm)

    def needed_field_mm(self, points_mm: np.ndarray) -> np.ndarray:
        return np.abs(self.shadows_mm(points_mm)).max(axis=0)[::-1] * [2, 1]

    def require_in_field(self, points_mm: np.ndarray) -> None:
        needed_mm, field_mm = self.needed_field_mm(points_mm), self.field_mm
        if (needed_mm > field_mm).any():
            raise VictreError(
                f"the breast needs a field of {needed_mm[0]:.0f} x {needed_mm[1]:.0f} mm, "
                f"and that of {self.system.name} is {field_mm[0]:.0f} x {field_mm[1]:.0f} mm"
            )

    def scene(
        self, kvp: int, materials: Mapping[int, Material], paddle_z_mm: float | None
    ) -> Scene:
        """With no `paddle_z_mm`, the volume brings its own paddle and support."""
        system, pixels = self.system, self.pixels
        focus_mm = (0, 0, self.source_z_mm)
        source = Source.collimated_to(
            pixels,
            tube_spectrum(system.tube, kvp),
            np.array(focus_mm),
            system.tube.spot_fwhm_mm / SIGMAS_PER_FWHM,
        )
        cover, paddle, support = system.detector.cover, system.paddle, system.support
        slabs = [Slab(cover.material, pixels.z_mm, pixels.z_mm + cover.thickness_mm)]
        if paddle_z_mm is not None:
            slabs.append(Slab(paddle.material, paddle_z_mm, paddle_z_mm + paddle.thickness_mm))
            slabs.append(Slab(support.material, -support.thickness_mm, 0))
        panel = Panel(
            pixels, system.grid, system.detector.absorber, system.detector.swank_factor, focus_mm
        )
        return Scene(source, panel, materials, tuple(slabs), named_material("air"))

    def spread(self, signal_ev: np.ndarray) -> np.ndarray:
        """Charge or light that reaches neighbouring pixels."""
        detector = self.system.detector
        share = detector.crosstalk / self.binning
        taps = np.array([share, 1 - 2 * share, share])
        if half_per_mm := detector.light_half_mtf_per_mm:
            pitch_mm = self.pixels.pitch_mm
            count = 2 * math.ceil(LIGHT_REACH / (half_per_mm * pitch_mm)) + 1
            mtf = 1 / (1 + (np.fft.rfftfreq(count, pitch_mm) / half_per_mm) ** 2)
            taps = np.convolve(np.trim_zeros(taps), np.fft.fftshift(np.fft.irfft(mtf, count)))
        device = device_of(signal_ev)
        taps = device.put(taps)
        for axis in (0, 1):
            signal_ev = device.ndimage.correlate1d(
                signal_ev, taps, axis, np.float32, mode="nearest"
            )
        return signal_ev

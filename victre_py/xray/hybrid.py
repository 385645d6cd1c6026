"""The default estimator: exact primary, denoised scatter, and the noise of the full count."""

from dataclasses import dataclass

import numpy as np

from victre_py.device import device_of
from victre_py.spec.draws import Key
from victre_py.spec.material import named_material
from victre_py.xray.noise import normal_like
from victre_py.xray.panel import k_transfer, moments
from victre_py.xray.primary import Signal
from victre_py.xray.scene import Scene
from victre_py.xray.survey import Survey

TYPICAL_WATER_MM = 30  # hardens the beam about as a breast does
TRACE_EV = 1e-25


@dataclass(frozen=True)
class ExpectedImage:
    """For each photon emitted."""

    mean_ev: np.ndarray
    sigma_ev: np.ndarray
    noise_filter: np.ndarray

    def draw(self, photons: float, key: Key) -> np.ndarray:
        device, noise = device_of(self.mean_ev), normal_like(self.mean_ev, key)
        noise *= self.sigma_ev
        noise = device.ndimage.correlate(
            noise, device.put(self.noise_filter * np.sqrt(photons)), mode="wrap"
        )
        noise += self.mean_ev * np.float32(photons)
        return noise


def expected_image(scene: Scene, primary: Signal, surveyed: Survey) -> ExpectedImage:
    device = device_of(primary.mean_ev)
    mean_ev = primary.mean_ev + surveyed.scatter_ev(scene.panel.pixels, device)
    # Scatter is given the primary's noise for its signal: their spectra are close. Where there is
    # no primary, a trace of one with the energy of the beam stands in.
    beam_ev = 1000 * scene.source.spectrum.quantiles_kev(1).item()
    variance_per_ev = (primary.variance_ev2 + TRACE_EV * beam_ev) / (primary.mean_ev + TRACE_EV)
    signal_filter, noise_filter = _fluorescence_filters(scene)
    blurred_ev = device.ndimage.correlate(mean_ev, device.put(signal_filter), mode="nearest")
    return ExpectedImage(blurred_ev, np.sqrt(mean_ev * variance_per_ev), noise_filter)


def _fluorescence_filters(scene: Scene) -> tuple[np.ndarray, np.ndarray]:
    """A K photon moves a part of the signal, and ties the noise of two pixels together."""
    panel = scene.panel
    if not panel.absorber:
        return np.ones((1, 1)), np.ones((1, 1))
    spectrum = scene.source.spectrum.behind(named_material("water"), TYPICAL_WATER_MM)
    energies_kev, shares = spectrum.nodes()
    response = moments(panel, energies_kev, np.ones(1))
    blur, pairing = k_transfer(panel.absorber, panel.pixels.pitch_mm, round(energies_kev @ shares))
    moved = (response.k_mean_ev @ shares / (response.mean_ev @ shares)).item()
    tied = (response.k_product_ev2 @ shares / (response.squares_ev2 @ shares)).item()
    signal_filter, noise_filter = (
        np.fft.fftshift(np.fft.ifft2(transfer).real)
        for transfer in (1 - moved + moved * blur, np.sqrt(1 + 2 * tied * pairing))
    )
    return signal_filter, noise_filter

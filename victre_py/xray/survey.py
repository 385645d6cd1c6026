"""A coarse look at a volume: scatter and dose from a short Monte Carlo run, and the primary."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage
from scipy.linalg import toeplitz
from scipy.optimize import nnls

from victre_py.device import Device
from victre_py.spec.draws import Key
from victre_py.volume.voxels import Volume
from victre_py.xray.analog import transport
from victre_py.xray.primary import PrimaryBeam
from victre_py.xray.resampling import interpolated
from victre_py.xray.scene import Pixels, Scene

PIXEL_MM = 2.0
KERNEL_SIGMAS_MM = (1, 3, 8, 20, 50)
CORRECTION_SIGMA_MM = 7
CORRECTION_PRIOR_COUNTS = 60  # of whole photons; each takes several weighted ones


@dataclass(frozen=True)
class Survey:
    """For each photon emitted."""

    pixels: Pixels
    primary_ev_per_mm2: np.ndarray
    optical_depth: np.ndarray
    scatter_ev_per_mm2: np.ndarray
    deposited_ev: dict[int, float]  # by label

    def scatter_ev(self, pixels: Pixels, device: Device) -> np.ndarray:
        columns, rows = (
            (pixels.centres_mm(axis) - self.pixels.centres_mm(axis)[0]) / self.pixels.pitch_mm
            for axis in (0, 1)
        )
        return interpolated(self.scatter_ev_per_mm2 * pixels.pitch_mm**2, rows, columns, device)


def survey(scene: Scene, volume: Volume, photons: int, key: Key, device: Device) -> Survey:
    fine = scene.panel.pixels
    rows, columns = (max(round(n * fine.pitch_mm / PIXEL_MM), 1) for n in fine.shape)
    pitch_mm = min(fine.rows / rows, fine.columns / columns) * fine.pitch_mm
    scene = scene.with_pixels(replace(fine, pitch_mm=pitch_mm, rows=rows, columns=columns))

    beam = PrimaryBeam(scene, volume.palette, list(volume.mm3_by_label()), device)
    open_ev = beam.signal().mean_ev
    beam.add_volume(volume)
    open_ev, primary_ev = device.get(open_ev), device.get(beam.signal().mean_ev).astype(float)
    depth = np.log((open_ev + 1e-30) / (primary_ev + 1e-30)).clip(0)

    point = replace(scene, source=replace(scene.source, spot_sigma_mm=0))
    tally = transport(point, volume, photons, key, device, weighted=True)
    count_ev = 1000 * scene.source.spectrum.quantiles_kev(1).item()
    scatter_ev = _denoise(tally.scatter_ev / count_ev, primary_ev, depth, pitch_mm) * count_ev
    return Survey(
        scene.panel.pixels,
        primary_ev / pitch_mm**2,
        depth,
        scatter_ev / (photons * pitch_mm**2),
        {label: ev / photons for label, ev in tally.deposited_ev.items()},
    )


def _denoise(
    counts: np.ndarray, primary: np.ndarray, depth: np.ndarray, pitch_mm: float
) -> np.ndarray:
    """Fits blurred copies of the primary to the counts, and corrects the fit where they are many.

    Smoothing the counts themselves would bleed the open field's bright scatter under the breast.
    """
    if not counts.any():
        return counts
    sources = np.array([s for s in (primary, primary * depth, primary * depth**2) if s.any()])
    shapes = np.concatenate([_blurred(sources, mm / pitch_mm) for mm in KERNEL_SIGMAS_MM])
    # What arrives from afar has partly passed through the tissue overhead.
    shapes = np.concatenate([shapes, shapes * np.exp(-0.6 * depth), [np.ones_like(counts), counts]])
    terms = shapes.reshape(len(shapes), -1)
    terms /= terms.mean(axis=1, keepdims=True)
    fitted = ndimage.gaussian_filter(counts, 10 / pitch_mm).ravel() / counts.mean()
    for _ in range(4):  # towards the most likely fit, for Poisson noise
        fitted = _fit_last(terms / np.sqrt(fitted + 1e-4)) @ terms[:-1]
    fitted *= counts.mean()
    fitted, sigma = fitted.reshape(counts.shape), CORRECTION_SIGMA_MM / pitch_mm
    prior = CORRECTION_PRIOR_COUNTS / (4 * np.pi * sigma**2)
    # Each pixel's say is capped, or the open field would outvote the breast beside it.
    say = 1 / (fitted + prior)
    missed = ndimage.gaussian_filter((counts - fitted) * say, sigma)
    return (fitted * (1 + missed)).clip(0)


def _fit_last(terms: np.ndarray) -> np.ndarray:
    """How much of each other row, and never less than none, comes nearest to the last."""
    # A root of the normal equations poses the same problem, with no row for each pixel.
    squares, axes = np.linalg.eigh(terms @ terms.T)
    root = (axes * np.sqrt(squares.clip(0))).T
    return nnls(root[:, :-1], root[:, -1], maxiter=1000)[0]


def _blurred(images: np.ndarray, sigma: float) -> np.ndarray:
    """Up to a factor, and with nothing beyond the field."""
    along_y, along_x = (
        toeplitz(np.exp(-((steps / sigma) ** 2) / 2) * (steps <= 4 * sigma + 0.5))
        for steps in map(np.arange, images.shape[1:])
    )
    return along_y @ images @ along_x

"""Turns a raw image into one for presentation, with tissue bright.

It works on optical depth. The breast's thinning edge is lifted towards the level of its middle,
detail is strengthened, and a sigmoid maps the result to grey.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import ndimage

from victre_py.device import device_of
from victre_py.xray.resampling import binned, unbinned

COARSE_MM = 0.68
TISSUE_DEPTH = (0.02, 0.12)  # from open air to surely tissue
EDGE_SIGMA_MM = 2.0
EDGE_KEPT = 0.13  # the share of the edge's fall that stays
BROAD_SIGMA_MM = 9.0
HIGHLIGHT_KEPT = 0.35  # the share that stays of a broad rise, such as the muscle's
DETAIL_SIGMA_MM = 2.5
DETAIL_GAIN = 0.3


@dataclass(frozen=True)
class Window:
    """In optical depth."""

    fat: float  # of the fattiest tissue at full thickness
    centre: float
    width: float


def present(
    depth: np.ndarray, pixel_mm: float, window: Window | None = None
) -> tuple[np.ndarray, Window]:
    """Grey levels from 0 to 1, and the window: the one given, or one chosen for the image."""
    side = max(round(COARSE_MM / pixel_mm), 1)
    coarse, coarse_mm = binned(depth, side), side * pixel_mm
    inside = coarse > TISSUE_DEPTH[0] * 3
    window = window or _choose_window(coarse, inside, coarse_mm)

    base = _smooth_within(coarse, inside, EDGE_SIGMA_MM / coarse_mm)
    lift = (1 - EDGE_KEPT) * _softplus(window.fat - base)
    broad = _smooth_within(coarse, inside, BROAD_SIGMA_MM / coarse_mm)
    lift -= (1 - HIGHLIGHT_KEPT) * _softplus(broad - window.centre - 0.15 * window.width)
    local = _smooth_within(coarse + lift, inside, DETAIL_SIGMA_MM / coarse_mm)
    shift = (1 + DETAIL_GAIN) * lift - DETAIL_GAIN * local - window.centre
    grey = (
        unbinned(shift, side, depth.shape, device_of(depth)) + np.float32(1 + DETAIL_GAIN) * depth
    )
    grey = 0.5 + 0.5 * np.tanh(grey * np.float32(2 / window.width))
    low, high = TISSUE_DEPTH
    grey *= ((depth - low) / (high - low)).clip(0, 1)
    return grey, window


def _choose_window(coarse: np.ndarray, inside: np.ndarray, coarse_mm: float) -> Window:
    if not inside.any():
        return Window(0, 0.5, 1)
    # The image's borders are not skin.
    from_skin_mm = (
        ndimage.distance_transform_edt(np.pad(inside, [(0, 0), (0, 1)]))[:, :-1] * coarse_mm
    )
    middle = from_skin_mm > min(18, 0.5 * from_skin_mm.max())
    fat = float(np.percentile(coarse[middle], 12))
    # The front of it has the gland without the muscle.
    columns = np.nonzero(middle)[1]
    dense = float(np.percentile(coarse[middle][columns >= 0.45 * columns.max()], 97))
    width = max(1.15 * (dense - fat) + 0.35, 0.7)
    return Window(fat, fat + 0.25 * width, width)


def _softplus(depth: np.ndarray) -> np.ndarray:
    return 0.08 * np.logaddexp(0, depth / 0.08)


def _smooth_within(image: np.ndarray, inside: np.ndarray, sigma: float) -> np.ndarray:
    # As matrix products, which is several times as fast as SciPy's filter for such wide kernels.
    along_y, along_x = (_gaussian_matrix(count, sigma) for count in image.shape)
    sums, weights = along_y @ np.array([image * inside, inside], np.float32) @ along_x.T
    return sums / np.maximum(weights, 1e-3)


@lru_cache(maxsize=24)
def _gaussian_matrix(count: int, sigma: float) -> np.ndarray:
    return ndimage.gaussian_filter1d(np.eye(count, dtype=np.float32), sigma, axis=0)

"""Smooth random fields: periodic tiles of filtered noise, read at any point."""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import fft

from victre_py.jit import Point, as_point, floor, int32, loop, pointwise, single
from victre_py.spec.draws import Key

TILE = 64
ROW, SLICE = TILE + 1, (TILE + 1) ** 2
STEPS_PER_WAVELENGTH = 7.0

DETAIL_TILE = 128
DETAIL_STEP_MM = 0.1
DETAIL_WAVELENGTHS_MM = (0.22, 1.8)
DETAIL_POWER = 1.5  # of the frequency, in amplitude
DETAIL_BLUR = 1.5  # fitted, so that coarse voxels give the power spectrum of fine ones
DETAIL_LEVELS_PER_SIGMA = 42
STROMA_FROM_SIGMAS = 0.3  # fibrous tissue lies along its crests


def _frequencies(side: int) -> np.ndarray:
    full, half = (f(side).astype(np.float32) ** 2 for f in (fft.fftfreq, fft.rfftfreq))
    return np.sqrt(full[:, None, None] + full[:, None] + half)


def make_tiles(key: Key) -> np.ndarray:
    """Three fields of unit variance, each about one octave wide, as [z][y][x] flattened.

    Each axis ends with its first point again, so that a point's neighbours lie at fixed offsets.
    """
    octaves = np.log2(np.maximum(_frequencies(TILE) * STEPS_PER_WAVELENGTH, 1e-3))
    white = key.generator().standard_normal((3, TILE, TILE, TILE), np.float32)
    band = np.exp(-((octaves + 0.25) ** 2) / 0.5)
    tiles = fft.irfftn(fft.rfftn(white, axes=(1, 2, 3)) * band, axes=(1, 2, 3))
    return np.pad(tiles / tiles.std(), [(0, 0), *[(0, 1)] * 3], "wrap").reshape(3, -1)


class Detail(NamedTuple):
    """The finest texture, as far as voxels of some size resolve it."""

    levels: np.ndarray  # [z][y][x] int8, flattened; empty if too little is left
    stroma_per_sigma: float  # above STROMA_FROM_SIGMAS, for a mean of 1
    unresolved_variance: float


@cache
def detail_tile(voxel_mm: float) -> Detail:
    """All breasts read the same tile, each at places of its own."""
    shortest_mm, longest_mm = DETAIL_WAVELENGTHS_MM
    if voxel_mm > longest_mm / 4:
        return Detail(np.zeros(0, np.int8), 0.0, 1.0)
    per_mm = _frequencies(DETAIL_TILE) / DETAIL_STEP_MM
    in_band = (per_mm > 1 / longest_mm) & (per_mm < 1 / shortest_mm)
    white = Key(0).generator().standard_normal((DETAIL_TILE,) * 3, np.float32)
    spectrum = fft.rfftn(white) * in_band * np.maximum(per_mm, 1e-3) ** -DETAIL_POWER
    resolved = fft.irfftn(spectrum * np.exp(-DETAIL_BLUR * (per_mm * voxel_mm) ** 2)).ravel()
    resolved /= fft.irfftn(spectrum).std()
    levels = np.rint(resolved * DETAIL_LEVELS_PER_SIGMA).clip(-127, 127).astype(np.int8)
    crests = (levels / DETAIL_LEVELS_PER_SIGMA - STROMA_FROM_SIGMAS).clip(0)
    return Detail(levels, float(1 / crests.mean()), 1 - float(resolved.var()))


@pointwise
def detail_index(x: float, y: float, z: float) -> int:
    """Of the point at or below these steps along the tile. None may be negative."""
    wrap = DETAIL_TILE - 1
    return (int32(z) & wrap) * DETAIL_TILE**2 + (int32(y) & wrap) * DETAIL_TILE + (int32(x) & wrap)


@pointwise
def _along_row(tile: np.ndarray, first: int, share: float) -> float:
    low = tile[np.uint64(first)]
    return low + share * (tile[np.uint64(first + 1)] - low)


@pointwise
def read_tile(tile: np.ndarray, x: float, y: float, z: float) -> float:
    """Trilinear, in steps of the tile."""
    i, j, k, wrap = floor(x), floor(y), floor(z), TILE - 1
    u, v, w = x - single(i), y - single(j), z - single(k)
    first = (k & wrap) * SLICE + (j & wrap) * ROW + (i & wrap)
    a, b = _along_row(tile, first, u), _along_row(tile, first + ROW, u)
    c, d = _along_row(tile, first + SLICE, u), _along_row(tile, first + SLICE + ROW, u)
    near = a + v * (b - a)
    return near + w * (c + v * (d - c) - near)


@pointwise
def turned(p: Point, scale: float) -> Point:
    """Askew to the tile, so that its period lines up with no beam."""
    x, y, z, scale = single(p[0]), single(p[1]), single(p[2]), single(scale)
    return (
        scale * (single(0.788) * x - single(0.483) * y + single(0.382) * z),
        scale * (single(0.609) * x + single(0.703) * y - single(0.367) * z),
        scale * (single(-0.091) * x + single(0.522) * y + single(0.848) * z),
    )


@pointwise
def noise(tile: np.ndarray, p: Point, wavelength: float) -> float:
    x, y, z = turned(p, STEPS_PER_WAVELENGTH / wavelength)
    return read_tile(tile, x, y, z)


@pointwise
def wandered(tiles: np.ndarray, p: Point, wavelength: float, amplitude: float) -> Point:
    return (
        p[0] + amplitude * noise(tiles[0], p, wavelength),
        p[1] + amplitude * noise(tiles[1], p, wavelength),
        p[2] + amplitude * noise(tiles[2], p, wavelength),
    )


@loop
def wander(tiles: np.ndarray, points: np.ndarray, wavelength: float, amplitude: float) -> None:
    """Moves points in place. Those that coincide stay together, so curves stay whole."""
    for p in points:
        p[0], p[1], p[2] = wandered(tiles, as_point(p), wavelength, amplitude)

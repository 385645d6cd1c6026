"""A field inside a cell, from its values at the corners. All is in single precision."""

import numpy as np

from victre_py.jit import Point, pointwise, single

# The coefficients of 1, x, y, xy, z, xz, yz and xyz, where each runs from 0 to 1.
Trilinear = tuple[float, float, float, float, float, float, float, float]

HALF = single(0.5)


@pointwise
def field(corners: np.ndarray, which: int) -> Trilinear:
    a, b = corners[0, 0, 0, which], corners[0, 0, 1, which]
    c, d = corners[0, 1, 0, which], corners[0, 1, 1, which]
    e, f = corners[1, 0, 0, which] - a, corners[1, 0, 1, which] - b
    g, h = corners[1, 1, 0, which] - c, corners[1, 1, 1, which] - d
    return a, b - a, c - a, d - c - b + a, e, f - e, g - e, h - g - f + e


@pointwise
def at(f: Trilinear, places: np.ndarray, n: int) -> float:
    """`places` is [axis][voxel]."""
    x, y, z = places[0, n], places[1, n], places[2, n]
    return (f[0] + y * f[2] + z * (f[4] + y * f[6])) + x * (f[1] + y * f[3] + z * (f[5] + y * f[7]))


@pointwise
def middle(f: Trilinear) -> float:
    return f[0] + HALF * (f[1] + f[2] + f[4] + HALF * (f[3] + f[5] + f[6] + HALF * f[7]))


@pointwise
def extremes(corners: np.ndarray, which: int) -> tuple[float, float]:
    low = high = corners[0, 0, 0, which]
    for corner in range(1, 8):
        value = corners[corner >> 2, corner >> 1 & 1, corner & 1, which]
        low, high = min(low, value), max(high, value)
    return low, high


@pointwise
def step(f: Trilinear, side: int) -> float:
    """The most that it changes from one voxel to the next, at the cell's middle."""
    x = f[1] + HALF * (f[3] + f[5] + HALF * f[7])
    y = f[2] + HALF * (f[3] + f[6] + HALF * f[7])
    z = f[4] + HALF * (f[5] + f[6] + HALF * f[7])
    return max(abs(x), abs(y), abs(z), single(1e-6)) / single(side)


@pointwise
def mixed(
    fields: tuple[Trilinear, Trilinear, Trilinear], weights: Point, offset: float
) -> Trilinear:
    f, g, h = fields
    x, y, z = single(weights[0]), single(weights[1]), single(weights[2])
    return (
        x * f[0] + y * g[0] + z * h[0] + single(offset),
        x * f[1] + y * g[1] + z * h[1],
        x * f[2] + y * g[2] + z * h[2],
        x * f[3] + y * g[3] + z * h[3],
        x * f[4] + y * g[4] + z * h[4],
        x * f[5] + y * g[5] + z * h[5],
        x * f[6] + y * g[6] + z * h[6],
        x * f[7] + y * g[7] + z * h[7],
    )

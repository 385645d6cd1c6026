"""Fat lobules: the cells of a periodic Voronoi pattern, with one seed in each unit cube."""

import math
from itertools import product
from typing import Any

import numpy as np

from victre_py.jit import Point, floor, pointwise, single, uint32

SEED_TILE = 16
NEIGHBOURS = 32


def seed_table(places: np.ndarray) -> np.ndarray:
    """[cube][axis][neighbour], from where each cube's seed lies in it, as [z][y][x][axis].

    Each cube lists the 27 seeds around it, padded with far ones to a whole number of vectors.
    """
    table = np.full((SEED_TILE**3, 3, NEIGHBOURS), 4, np.float32)
    for number, step in enumerate(product((-1, 0, 1), repeat=3)):
        around = np.roll(places, np.negative(step), (2, 1, 0)) + step
        table[:, :, number] = around.reshape(-1, 3)
    return table


@pointwise
def nearest_seeds(seeds: np.ndarray, q: Point, keys: np.ndarray) -> tuple[Point, Point, Point]:
    """The three lobule centres nearest to `q`, nearest first. `keys` is room for NEIGHBOURS."""
    i, j, k, wrap = floor(q[0]), floor(q[1]), floor(q[2]), SEED_TILE - 1
    around = seeds[np.uint64(((k & wrap) * SEED_TILE + (j & wrap)) * SEED_TILE + (i & wrap))]
    cube = single(i), single(j), single(k)
    u, v, w = single(q[0] - cube[0]), single(q[1] - cube[1]), single(q[2] - cube[2])
    # A key is a squared distance with the seed's number in its low bits. These loops vectorise.
    keys, first = keys[: around.shape[1]], uint32(2**32 - 1)
    for n in range(len(keys)):
        x, y, z = around[0, n] - u, around[1, n] - v, around[2, n] - w
        bits: Any = np.float32(x * x + y * y + z * z).view(np.uint32)
        key = uint32(bits & ~(NEIGHBOURS - 1) | n)
        keys[n], first = key, min(first, key)
    second = _next_key(keys, first)
    third = _next_key(keys, second)
    return _seed(around, cube, first), _seed(around, cube, second), _seed(around, cube, third)


@pointwise
def _next_key(keys: np.ndarray, after: int) -> int:
    least = uint32(2**32 - 1)
    for n in range(len(keys)):
        least = min(least, uint32(keys[n] - after - 1))  # earlier keys wrap round to the top
    return uint32(least + after + 1)


@pointwise
def _seed(around: np.ndarray, cube: Point, key: int) -> Point:
    n = np.uint64(key & NEIGHBOURS - 1)
    return cube[0] + around[0, n], cube[1] + around[1, n], cube[2] + around[2, n]


@pointwise
def wall_between(a: Point, b: Point) -> tuple[float, float, float, float]:
    """The plane halfway between two seeds: its unit normal towards `a`, and its offset."""
    x, y, z = a[0] - b[0], a[1] - b[1], a[2] - b[2]
    inverse = single(1) / math.sqrt(x * x + y * y + z * z)
    offset = -(x * (a[0] + b[0]) + y * (a[1] + b[1]) + z * (a[2] + b[2])) / single(2)
    return x * inverse, y * inverse, z * inverse, offset * inverse


@pointwise
def from_wall(wall: tuple[float, float, float, float], q: Point) -> float:
    return wall[0] * q[0] + wall[1] * q[1] + wall[2] * q[2] + wall[3]

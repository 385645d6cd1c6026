"""Fat, gland and Cooper's ligaments, as smooth fields of position.

Fat lobules are the cells of a Voronoi pattern, and ligaments are their walls. Gland lies where a
potential is above 0: in a cone behind the nipple, in patches, and along those walls.
"""

import math
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from victre_py.anatomy.noise import noise, wandered
from victre_py.anatomy.outline import (
    Outline,
    muscle_depth_mm,
    skin_depths_mm,
    tail_frame,
    to_nipple_mm,
)
from victre_py.device import device_of
from victre_py.jit import Point, Sweep, Task, floor, loop, pointwise, unit_clamp

SEED_TILE = 16
NEIGHBOURS = 32
DETAIL_SIGMA = 0.55  # what the finest texture adds to the potential

NIPPLE_LEAD_MM = 7.0  # the lines of flow meet this far in front of the skin

# The fields at a point. FLOW is three coordinates, in lobules.
DEPTH, UNDER_SKIN, TO_NIPPLE, MUSCLE, MUSCLE_SHARE, POTENTIAL, STROMA = range(7)
TO_WALL, HALF_WALL, FLOW = range(7, 10)
FIELDS = FLOW + 3
OUTSIDE_MM = 4.0  # further out than this, only the depths are filled in


class Traits(NamedTuple):
    """What makes a parenchymal pattern."""

    centring: float  # how strongly gland gathers behind the nipple
    # What each kind of texture adds to the potential, from the coarsest to the finest.
    patches: float
    clumps: float
    tufts: float
    nodules: float
    fibres: float
    along_walls: float
    softness: float  # the span of potential over which fat gives way to gland
    elongation: float  # of lobules and clumps, along the lines of flow


class Tissue(NamedTuple):
    outline: Outline
    tiles: np.ndarray
    seeds: np.ndarray  # the lobules' centres, as a `seed_table`
    lobule_mm: float
    half_wall_mm: float
    subcutaneous_mm: float
    retromammary_mm: float
    traits: Traits
    tail_bias: float  # how strongly gland gathers towards the armpit
    stroma: float  # the share of fibrous tissue in fat
    convergence: float  # the power of the distance behind the nipple at which flow lines part
    waviness: float
    threshold: float


@pointwise
def _meridians_mm(tissue: Tissue, p: Point) -> Point:
    """Only the first of these changes along a line from the chest wall to the nipple."""
    apex = tissue.outline.apex_mm
    behind = max(apex[0] - p[0], 0.0) + NIPPLE_LEAD_MM
    scale = (0.6 * apex[0] / behind) ** tissue.convergence
    straight = p[0], (p[1] - apex[1]) * scale, (p[2] - apex[2]) * scale
    bent = wandered(tissue.tiles, straight, 46.0, 2.8 * tissue.waviness)
    return wandered(tissue.tiles, bent, 13.0, 0.7 * tissue.waviness)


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
def nearest_seeds(seeds: np.ndarray, q: Point) -> tuple[Point, Point, Point]:
    """The three lobule centres nearest to `q`, nearest first."""
    i, j, k, wrap = floor(q[0]), floor(q[1]), floor(q[2]), SEED_TILE - 1
    around = seeds[np.uint64(((k & wrap) * SEED_TILE + (j & wrap)) * SEED_TILE + (i & wrap))]
    within = np.float32(q[0] - i), np.float32(q[1] - j), np.float32(q[2] - k)
    first = _next_key(around, within, np.int32(-1))
    second = _next_key(around, within, first)
    third = _next_key(around, within, second)
    cube = i, j, k
    return _seed(around, cube, first), _seed(around, cube, second), _seed(around, cube, third)


@pointwise
def _next_key(around: np.ndarray, at: Any, after: Any) -> Any:
    """A key is a squared distance with the seed's number in its low bits. The loop vectorises."""
    least = np.uint32(2**32 - 1)
    for n in range(around.shape[1]):
        x, y, z = around[0, n] - at[0], around[1, n] - at[1], around[2, n] - at[2]
        key = np.int32(np.int32((x * x + y * y + z * z) * np.float32(2**20)) << 5 | n)
        least = min(least, np.uint32(key - after - 1))  # earlier keys wrap round to the top
    return np.int32(least + after + 1)


@pointwise
def _seed(around: np.ndarray, cube: tuple[int, int, int], key: Any) -> Point:
    n = np.uint64(key & NEIGHBOURS - 1)
    return cube[0] + around[0, n], cube[1] + around[1, n], cube[2] + around[2, n]


@pointwise
def wall_between(a: Point, b: Point) -> tuple[float, float, float, float]:
    """The plane halfway between two seeds: its unit normal towards `a`, and its offset."""
    x, y, z = a[0] - b[0], a[1] - b[1], a[2] - b[2]
    inverse = 1 / math.sqrt(x * x + y * y + z * z)
    offset = -(x * (a[0] + b[0]) + y * (a[1] + b[1]) + z * (a[2] + b[2])) / 2
    return x * inverse, y * inverse, z * inverse, offset * inverse


@pointwise
def from_wall(wall: tuple[float, float, float, float], q: Point) -> float:
    return wall[0] * q[0] + wall[1] * q[1] + wall[2] * q[2] + wall[3]


@pointwise
def _envelope(tissue: Tissue, p: Point, depth_mm: float) -> float:
    """Where gland tends to be: clear of the skin and the chest wall, but up to the nipple."""
    outline = tissue.outline
    distance_mm = to_nipple_mm(outline, p)
    along = tail_frame(outline, p)[0] / outline.radius_mm
    fat_mm = tissue.subcutaneous_mm * min(0.15 + distance_mm / 45, 1.2)
    subcutaneous = unit_clamp(1 - depth_mm / (1.8 * fat_mm))
    retromammary = unit_clamp(
        1 - (p[0] + 6 + 12 * max(along, 0.0)) / (2.5 * tissue.retromammary_mm)
    )
    gathering = (
        tissue.tail_bias * min(along, 0.8)
        - tissue.traits.centring * distance_mm / outline.radius_mm
    )
    return gathering - 4.5 * subcutaneous**2 - 2.6 * retromammary**2 - 3 * max(along - 1.0, 0.0)


@Sweep
def _fill_fields(task: Task, tissue: Tissue, points: np.ndarray, all_fields: np.ndarray) -> None:
    outline, tiles, traits, n = tissue.outline, tissue.tiles, tissue.traits, task.number
    p, fields = (points[n, 0], points[n, 1], points[n, 2]), all_fields[n]
    depth_mm, under_skin_mm = skin_depths_mm(outline, p)
    fields[DEPTH], fields[UNDER_SKIN] = depth_mm, under_skin_mm
    if depth_mm < -OUTSIDE_MM:
        return
    fields[TO_NIPPLE] = to_nipple_mm(outline, p)
    fields[MUSCLE] = muscle_depth_mm(outline, p, under_skin_mm)
    fields[MUSCLE_SHARE] = 1
    if fields[MUSCLE] > -OUTSIDE_MM:
        along_mm, across_mm = tail_frame(outline, p)
        bundles = noise(tiles[0], (p[0] + 0.08 * along_mm, 0.08 * along_mm, across_mm), 4.0)
        fields[MUSCLE_SHARE] = unit_clamp(0.8 + 0.14 * bundles)

    lines = _meridians_mm(tissue, p)
    flow = lines[0] / traits.elongation, lines[1], lines[2]
    q = flow[0] / tissue.lobule_mm, flow[1] / tissue.lobule_mm, flow[2] / tissue.lobule_mm
    fields[FLOW], fields[FLOW + 1], fields[FLOW + 2] = q
    a, b, c = nearest_seeds(tissue.seeds, q)
    to_wall = min(from_wall(wall_between(a, b), q), from_wall(wall_between(a, c), q))
    to_wall_mm = fields[TO_WALL] = to_wall * tissue.lobule_mm
    patches, clumps = noise(tiles[0], p, 52.0), noise(tiles[1], flow, 19.0)
    tufts, nodules = noise(tiles[2], flow, 7.0), noise(tiles[1], p, 3.2)
    fibres = noise(tiles[0], (0.45 * flow[0], flow[1], flow[2]), 2.2)
    fields[HALF_WALL] = tissue.half_wall_mm * (
        0.45 + 0.55 * max(0.8 + 0.45 * clumps + 0.3 * tufts, 0.0) ** 2
    )
    fields[STROMA] = tissue.stroma * max(1 + 0.45 * fibres + 0.2 * tufts, 0.0)
    texture = traits.patches * patches + traits.clumps * clumps + traits.tufts * tufts
    texture += traits.nodules * nodules + traits.fibres * fibres
    texture += traits.along_walls / (1 + (to_wall_mm / 0.9) ** 2)
    fields[POTENTIAL] = _envelope(tissue, p, depth_mm) + texture - tissue.threshold


def fields_at(tissue: Tissue, points: np.ndarray) -> np.ndarray:
    """[..., field] for points [..., 3]."""
    device = device_of(points)
    flat = device.put(points.astype(float, copy=False)).reshape(-1, 3)
    fields = device.zeros((len(flat), FIELDS), np.float32)
    device.sweep(_fill_fields, len(flat), tissue, flat, fields)
    return fields.reshape(*points.shape[:-1], FIELDS)


@loop
def gland_edge(softness: float, unresolved_variance: float) -> float:
    """Detail that is not resolved widens the edge instead, which keeps the amount of gland."""
    return math.sqrt(softness**2 + 12 * DETAIL_SIGMA**2 * unresolved_variance)

"""Fat, gland and Cooper's ligaments, as smooth fields of position.

Ligaments are the walls of the fat lobules. Gland lies where a potential is above 0: in a cone
behind the nipple, in patches, and along those walls.
"""

import math
from typing import NamedTuple

import numpy as np

from victre_py.anatomy.lobules import NEIGHBOURS, from_wall, nearest_seeds, wall_between
from victre_py.anatomy.noise import noise, wandered
from victre_py.anatomy.outline import (
    Outline,
    muscle_depth_mm,
    skin_depths_mm,
    tail_frame,
    to_nipple_mm,
)
from victre_py.device import device_of
from victre_py.jit import Point, Sweep, Task, as_point, loop, pointwise, single, unit_clamp

DETAIL_SIGMA = 0.55  # what the finest texture adds to the potential

NIPPLE_LEAD_MM = 7.0  # the lines of flow meet this far in front of the skin
BENDS_MM = (46.0, 2.8), (13.0, 0.7)  # their wavelengths and amplitudes

# The fields at a point. FLOW is three coordinates, in lobules.
DEPTH, UNDER_SKIN, TO_NIPPLE, MUSCLE, MUSCLE_SHARE, POTENTIAL, STROMA = range(7)
TO_WALL, HALF_WALL, FLOW = range(7, 10)
FIELDS = FLOW + 3
OUTSIDE_MM = 4.0  # further out than this, only the depths are filled in
CPU_RUN_POINTS = 128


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


@pointwise
def _add_layout(tissue: Tissue, p: Point, fields: np.ndarray) -> None:
    outline = tissue.outline
    fields[TO_NIPPLE] = to_nipple_mm(outline, p)
    fields[POTENTIAL] = _envelope(tissue, p, fields[DEPTH]) - tissue.threshold
    fields[MUSCLE], fields[MUSCLE_SHARE] = muscle_depth_mm(outline, p, fields[UNDER_SKIN]), 1
    if fields[MUSCLE] > -OUTSIDE_MM:
        along_mm, across_mm = tail_frame(outline, p)
        bundles = noise(tissue.tiles[0], (p[0] + 0.08 * along_mm, 0.08 * along_mm, across_mm), 4.0)
        fields[MUSCLE_SHARE] = unit_clamp(0.8 + 0.14 * bundles)
    # Only the first of these changes along a line from the chest wall to the nipple.
    apex = outline.apex_mm
    behind_mm = max(apex[0] - p[0], 0.0) + NIPPLE_LEAD_MM
    scale = single(0.6 * apex[0] / behind_mm) ** single(tissue.convergence)
    _set_flow(fields, (p[0], (p[1] - apex[1]) * scale, (p[2] - apex[2]) * scale))


@pointwise
def _add_texture(tissue: Tissue, p: Point, fields: np.ndarray) -> None:
    """Takes the flow in mm, and leaves it in lobules."""
    tiles, traits, (x, y, z) = tissue.tiles, tissue.traits, _flow(fields)
    x /= single(traits.elongation)
    patches, clumps = noise(tiles[0], p, 52.0), noise(tiles[1], (x, y, z), 19.0)
    tufts, nodules = noise(tiles[2], (x, y, z), 7.0), noise(tiles[1], p, 3.2)
    fibres = noise(tiles[0], (single(0.45) * x, y, z), 2.2)
    fields[HALF_WALL] = tissue.half_wall_mm * (
        0.45 + 0.55 * max(0.8 + 0.45 * clumps + 0.3 * tufts, 0.0) ** 2
    )
    fields[STROMA] = tissue.stroma * max(1 + 0.45 * fibres + 0.2 * tufts, 0.0)
    texture = traits.patches * patches + traits.clumps * clumps + traits.tufts * tufts
    fields[POTENTIAL] += texture + traits.nodules * nodules + traits.fibres * fibres
    _set_flow(fields, (x / tissue.lobule_mm, y / tissue.lobule_mm, z / tissue.lobule_mm))


@pointwise
def _add_walls(tissue: Tissue, fields: np.ndarray, room: np.ndarray) -> None:
    q = _flow(fields)
    a, b, c = nearest_seeds(tissue.seeds, q, room)
    to_wall = min(from_wall(wall_between(a, b), q), from_wall(wall_between(a, c), q))
    to_wall_mm = fields[TO_WALL] = to_wall * tissue.lobule_mm
    fields[POTENTIAL] += tissue.traits.along_walls / (1 + (to_wall_mm / 0.9) ** 2)


@pointwise
def _flow(fields: np.ndarray) -> Point:
    return as_point(fields[FLOW:])


@pointwise
def _set_flow(fields: np.ndarray, flow: Point) -> None:
    fields[FLOW], fields[FLOW + 1], fields[FLOW + 2] = flow


@Sweep
def _fill_fields(
    task: Task, tissue: Tissue, points: np.ndarray, fields: np.ndarray, run: int
) -> None:
    """A run of points takes each step together, since a CPU overlaps only short loops."""
    near, count = task.room[NEIGHBOURS:], 0
    for n in range(task.number * run, min((task.number + 1) * run, len(points))):
        fields[n, DEPTH], fields[n, UNDER_SKIN] = skin_depths_mm(
            tissue.outline, as_point(points[n])
        )
        near[count] = n
        count += fields[n, DEPTH] >= -OUTSIDE_MM
    for n in near[:count]:
        _add_layout(tissue, as_point(points[n]), fields[n])
    for wavelength_mm, amplitude_mm in BENDS_MM:
        bend_mm = single(amplitude_mm * tissue.waviness)
        for n in near[:count]:
            _set_flow(fields[n], wandered(tissue.tiles, _flow(fields[n]), wavelength_mm, bend_mm))
    for n in near[:count]:
        _add_texture(tissue, as_point(points[n]), fields[n])
    for n in near[:count]:
        _add_walls(tissue, fields[n], task.room)


def fields_at(tissue: Tissue, points: np.ndarray) -> np.ndarray:
    """[..., field] for points [..., 3]."""
    device = device_of(points)
    flat = device.put(points.astype(float, copy=False)).reshape(-1, 3)
    fields = device.zeros((len(flat), FIELDS), np.float32)
    run = 1 if device.is_gpu else CPU_RUN_POINTS
    device.sweep(_fill_fields, -(-len(flat) // run), tissue, flat, fields, run)
    return fields.reshape(*points.shape[:-1], FIELDS)


@loop
def gland_edge(softness: float, unresolved_variance: float) -> float:
    """Detail that is not resolved widens the edge instead, which keeps the amount of gland."""
    return math.sqrt(softness**2 + 12 * DETAIL_SIGMA**2 * unresolved_variance)

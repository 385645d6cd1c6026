"""Fills voxels from the tissue's fields, which are known at the corners of small cells.

The cells are the same at every quality, so finer voxels show the same breast. Each edge is given
the width of one voxel, which is what keeps thin sheets from vanishing or flickering.
A cell, or on a GPU a part of one, is worked on as one flat row of voxels, so that loops vectorise.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from victre_py.anatomy.lobules import NEIGHBOURS, nearest_seeds, wall_between
from victre_py.anatomy.noise import (
    DETAIL_LEVELS_PER_SIGMA,
    DETAIL_STEP_MM,
    STROMA_FROM_SIGMAS,
    Detail,
    detail_index,
    turned,
)
from victre_py.anatomy.tissue import (
    DEPTH,
    DETAIL_SIGMA,
    FLOW,
    HALF_WALL,
    MUSCLE,
    MUSCLE_SHARE,
    POTENTIAL,
    STROMA,
    TO_NIPPLE,
    TO_WALL,
    UNDER_SKIN,
    Tissue,
    gland_edge,
)
from victre_py.device import device_of
from victre_py.jit import Point, Sweep, Task, coverage, pointwise, single, unit_clamp, unravelled
from victre_py.volume import codes
from victre_py.volume.trilinear import Trilinear, at, extremes, field, middle, mixed, step

Flow = tuple[Trilinear, Trilinear, Trilinear]

FAR_STEPS = 8192.0  # keeps the detail tile's coordinates positive


class Cell(NamedTuple):
    """The voxels of a cell that one task fills."""

    side: int
    places: np.ndarray  # [axis][voxel], from 0 to 1
    codes: np.ndarray


def fill_cells(voxels: np.ndarray, fields: np.ndarray, tissue: Tissue, detail: Detail) -> None:
    """`voxels` start as air. `fields` is [z][y][x][field], at the corners of their cells."""
    device, side = device_of(voxels), len(voxels) // (len(fields) - 1)
    places = _places(side, min(side**3, device.room - NEIGHBOURS))
    tasks = voxels.size // places.shape[2]
    device.sweep(_fill_cell, tasks, voxels, fields, tissue, detail, side, places)


@cache
def _places(side: int, voxels_per_part: int) -> np.ndarray:
    """[part][axis][voxel]"""
    places = (np.indices((side,) * 3)[::-1].reshape(3, -1, voxels_per_part) + 0.5) / side
    return np.ascontiguousarray(places.swapaxes(0, 1), np.float32)


@pointwise
def _flow(corners: np.ndarray) -> Flow:
    return field(corners, FLOW), field(corners, FLOW + 1), field(corners, FLOW + 2)


@pointwise
def _read_detail(cell: Cell, corners: np.ndarray, lobule_mm: float, detail: Detail) -> None:
    """Leaves its levels in the place of the codes."""
    flow, scale = _flow(corners), lobule_mm / DETAIL_STEP_MM
    a, b, c = turned((1, 0, 0), scale), turned((0, 1, 0), scale), turned((0, 0, 1), scale)
    u = mixed(flow, (a[0], b[0], c[0]), FAR_STEPS)
    v = mixed(flow, (a[1], b[1], c[1]), FAR_STEPS)
    w = mixed(flow, (a[2], b[2], c[2]), FAR_STEPS)
    places, indices = cell.places, cell.codes
    for n in range(len(indices)):
        indices[n] = detail_index(at(u, places, n), at(v, places, n), at(w, places, n))
    for n in range(len(indices)):
        cell.codes[n] = detail.levels[np.uint32(indices[n])]


@pointwise
def _fill_background(cell: Cell, corners: np.ndarray, tissue: Tissue, detail: Detail) -> None:
    potential, stroma = field(corners, POTENTIAL), field(corners, STROMA)
    own_edge = gland_edge(tissue.traits.softness, detail.unresolved_variance)
    edge = single(math.sqrt(own_edge**2 + step(potential, cell.side) ** 2))
    # The stroma's factor is linear in the level, and 1 without detail, so the loop has no branch.
    slope, offset = single(0), single(1)
    if len(detail.levels):
        _read_detail(cell, corners, tissue.lobule_mm, detail)
        slope = single(detail.stroma_per_sigma / DETAIL_LEVELS_PER_SIGMA)
        offset = single(-detail.stroma_per_sigma * STROMA_FROM_SIGMAS)
    else:
        cell.codes[:] = 0
    per_level = single(DETAIL_SIGMA / DETAIL_LEVELS_PER_SIGMA)
    for n in range(len(cell.codes)):
        level = single(cell.codes[n])
        value = at(potential, cell.places, n) + per_level * level
        fibrous = at(stroma, cell.places, n) * (offset + slope * level)
        gland = coverage(value, edge)
        cell.codes[n] = codes.background(gland + (single(1) - gland) * unit_clamp(fibrous))


@pointwise
def _across_wall(flow: Flow, a: Point, b: Point, lobule_mm: float) -> Trilinear:
    """The distance in mm from the wall between two lobules, positive on the side of `a`."""
    x, y, z, offset = wall_between(a, b)
    return mixed(flow, (x * lobule_mm, y * lobule_mm, z * lobule_mm), offset * lobule_mm)


@pointwise
def _add_ligaments(cell: Cell, corners: np.ndarray, tissue: Tissue, room: np.ndarray) -> None:
    side, places, flow, lobule_mm = cell.side, cell.places, _flow(corners), single(tissue.lobule_mm)
    centre = middle(flow[0]), middle(flow[1]), middle(flow[2])
    a, b, c = nearest_seeds(tissue.seeds, centre, room)
    ab, ac = _across_wall(flow, a, b, lobule_mm), _across_wall(flow, a, c, lobule_mm)
    bc, half_wall = _across_wall(flow, b, c, lobule_mm), field(corners, HALF_WALL)
    ab_step, ac_step, bc_step = step(ab, side), step(ac, side), step(bc, side)
    for n in range(len(cell.codes)):
        to_ab, to_ac, to_bc = at(ab, places, n), at(ac, places, n), at(bc, places, n)
        # The wall that counts is the one between the two nearest lobules.
        if min(to_ac, to_bc) > single(0):
            distance_mm, step_mm = to_ab, ab_step
        elif to_ab > single(0):
            distance_mm, step_mm = to_ac, ac_step
        else:
            distance_mm, step_mm = to_bc, bc_step
        half_mm = at(half_wall, places, n)
        share = coverage(half_mm - distance_mm, step_mm) - coverage(-half_mm - distance_mm, step_mm)
        cell.codes[n] = codes.with_first_structure(cell.codes[n], codes.LIGAMENT, share)


@pointwise
def _add_muscle(cell: Cell, corners: np.ndarray) -> None:
    depth, lean, places = field(corners, MUSCLE), field(corners, MUSCLE_SHARE), cell.places
    step_mm = step(depth, cell.side)
    for n in range(len(cell.codes)):
        inside = coverage(at(depth, places, n), step_mm)
        around = codes.FAT if inside == single(1) else cell.codes[n]
        cell.codes[n] = codes.with_structure(around, codes.MUSCLE, inside * at(lean, places, n))


@pointwise
def _add_skin(cell: Cell, corners: np.ndarray, structure: int) -> None:
    outer, inner = field(corners, DEPTH), field(corners, UNDER_SKIN)
    outer_step, inner_step = step(outer, cell.side), step(inner, cell.side)
    for n in range(len(cell.codes)):
        body = coverage(at(outer, cell.places, n), outer_step)
        interior = coverage(at(inner, cell.places, n), inner_step)
        code = cell.codes[n]
        rest = code & codes.FULL if interior > single(1) - body else codes.AIR
        covered = codes.with_structure(rest, structure, max(body - interior, single(0)))
        cell.codes[n] = covered if interior < single(1) else code


@Sweep
def _fill_cell(
    task: Task,
    voxels: np.ndarray,
    fields: np.ndarray,
    tissue: Tissue,
    detail: Detail,
    side: int,
    places: np.ndarray,
) -> None:
    # Neighbouring tasks take the same part of neighbouring cells.
    layer, j, i = unravelled(task.number, fields.shape[1] - 1, fields.shape[2] - 1)
    _, k, part = unravelled(layer, len(fields), len(places))
    corners = fields[k : k + 2, j : j + 2, i : i + 2]
    if extremes(corners, DEPTH)[1] < 0:
        return
    cell = Cell(side, places[part], task.room[NEIGHBOURS : NEIGHBOURS + places.shape[2]])
    _fill_background(cell, corners, tissue, detail)
    nearest_mm, farthest_mm = extremes(corners, TO_WALL)
    # A wall that crosses the cell is nearer to some corner than the corners differ.
    if nearest_mm < extremes(corners, HALF_WALL)[1] + farthest_mm - nearest_mm:
        _add_ligaments(cell, corners, tissue, task.room)
    if extremes(corners, MUSCLE)[1] > 0:
        _add_muscle(cell, corners)
    if extremes(corners, UNDER_SKIN)[0] < 0:
        on_nipple = corners[0, 0, 0, TO_NIPPLE] < 1.3 * tissue.outline.nipple_radius_mm
        _add_skin(cell, corners, codes.NIPPLE if on_nipple else codes.SKIN)
    z, y = divmod(part * len(cell.codes) // side, side)
    for first in range(0, len(cell.codes), side):
        # Unsigned indices spare Numba its test for negative ones.
        row = voxels[np.uint64(k * side + z), np.uint64(j * side + y)]
        for x in range(side):
            row[np.uint64(i * side + x)] = cell.codes[np.uint64(first + x)]
        z, y = (z, y + 1) if y + 1 < side else (z + 1, 0)

"""The skin and the pectoral muscle.

The frame is that of a left breast, lifted as it is for imaging: x points forward from the chest
wall, y to the side and z up. The breast proper is the dome in front of x = 0. Behind it a ridge,
the fold of the armpit with the muscle inside, runs up and out along the tail. At its other end it
comes out below the inframammary fold, as the top of the belly.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq

from victre_py.anatomy.plan import BreastPlan
from victre_py.jit import Point, as_point, loop, pointwise
from victre_py.spec.draws import Key, even_shares

RIDGE_BEHIND = 0.08  # how far its crest lies behind the chest wall, in radii
EXACT_WITHIN_MM = 4.5  # of the skin; further off, a depth is only a rough one


class Outline(NamedTuple):
    radius_mm: float  # of the base; the unit of the ridge and the muscle
    projection_mm: float
    half_width_mm: float
    half_height_mm: float
    tail_stretch: float
    fold_tuck: float
    lean_y: float  # of the axis, for each mm forward
    lean_z: float
    roundness: float  # from a paraboloid to an ellipsoid
    pointedness: float  # towards a cone
    tail_y: float  # a unit vector
    tail_z: float
    blend_mm: float
    ridge_curvature: float
    ridge_fall: float  # backwards, for each mm towards the armpit
    muscle_cover_mm: float  # of fat, in the armpit
    muscle_behind_mm: float  # the chest wall, at the breast's middle
    muscle_curvature: float
    muscle_bow: float
    apex_mm: Point
    nipple_radius_mm: float
    nipple_height_mm: float
    skin_mm: float


def make_outline(plan: BreastPlan, tail_angle_deg: float, key: Key) -> Outline:
    rng = key.generator()
    tail = math.radians(tail_angle_deg)
    tail_stretch, fold_tuck, blend = rng.uniform((0.05, 0.03, 0.3), (0.3, 0.16, 0.55)).tolist()
    cover, behind, bow = rng.uniform((0.28, 0.02, -0.06), (0.55, 0.2, 0.06)).tolist()
    ridge_curvature, ridge_fall, muscle_curvature = rng.uniform(
        (0.9, 0.15, 1.3), (1.4, 0.38, 2.8)
    ).tolist()
    lean_y, lean_z = rng.normal((0.03, -0.04), 0.06).clip(-0.16, 0.16).tolist()
    nipple_radius_mm, nipple_height_mm = rng.uniform((4, 1), (6, 4.5)).tolist()
    pointedness = 0.3 * (1 - plan.fullness) ** 2

    def of_radius(radius_mm: float) -> Outline:
        projection_mm = radius_mm * plan.projection_ratio
        outline = Outline(
            radius_mm=radius_mm,
            projection_mm=projection_mm,
            half_width_mm=radius_mm * plan.width_ratio**0.5,
            half_height_mm=radius_mm / plan.width_ratio**0.5,
            tail_stretch=tail_stretch,
            fold_tuck=fold_tuck,
            lean_y=lean_y,
            lean_z=lean_z,
            roundness=0.1 + 0.75 * plan.fullness,
            pointedness=pointedness,
            tail_y=math.cos(tail),
            tail_z=math.sin(tail),
            blend_mm=radius_mm * blend,
            muscle_cover_mm=radius_mm * cover,
            muscle_behind_mm=radius_mm * behind,
            muscle_curvature=muscle_curvature,
            ridge_curvature=ridge_curvature,
            ridge_fall=ridge_fall,
            muscle_bow=bow,
            apex_mm=(0.0, 0.0, 0.0),
            nipple_radius_mm=nipple_radius_mm,
            nipple_height_mm=nipple_height_mm,
            skin_mm=plan.skin_mm,
        )
        axis = np.array([[1, lean_y, lean_z]])
        apex_mm = brentq(lambda x: body_depths_mm(outline, x * axis)[0], 1, 2 * projection_mm)
        return outline._replace(apex_mm=tuple((apex_mm * axis[0]).tolist()))

    trial = of_radius(60.0)
    _, trial_mm3 = points_inside(trial, 1 << 16)
    return of_radius(60 * (1000 * plan.volume_cm3 / trial_mm3) ** (1 / 3))


@pointwise
def _smooth_max(a: float, b: float, blend: float) -> float:
    return max(a, b) + max(blend - abs(a - b), 0.0) ** 3 / (6 * blend * blend)


@pointwise
def tail_frame(outline: Outline, p: Point) -> tuple[float, float]:
    """How far along the tail, and how far across it."""
    return (
        p[1] * outline.tail_y + p[2] * outline.tail_z,
        p[2] * outline.tail_y - p[1] * outline.tail_z,
    )


@pointwise
def _dome_size(o: Outline, p: Point) -> float:
    """The factor by which the dome must grow to pass through `p`."""
    x = p[0] / o.projection_mm
    y_mm, z_mm = p[1] - o.lean_y * p[0], p[2] - o.lean_z * p[0]
    # Towards its base the dome is drawn out along the tail, and tucked in at the fold opposite.
    along_mm, base = tail_frame(o, (0.0, y_mm, z_mm))[0], min(max(1 - x, 0.0), 1.3) ** 2
    stretch = o.tail_stretch * base if along_mm > 0 else -o.fold_tuck * base * base
    shift_mm = along_mm**3 / (along_mm**2 + (0.4 * o.radius_mm) ** 2) * stretch / (1 + stretch)
    y = (y_mm - shift_mm * o.tail_y) / o.half_width_mm
    z = (z_mm - shift_mm * o.tail_z) / o.half_height_mm
    linear = (1 - o.roundness) * x + o.pointedness * math.sqrt(y * y + z * z + 0.04 * x * x)
    square = (1 - o.pointedness) * (y * y + z * z) + o.roundness * x * x
    return (linear + math.sqrt(linear * linear + 4 * square)) / 2


@pointwise
def _body_level_mm(o: Outline, p: Point) -> float:
    """0 on the skin, and very roughly the depth below it."""
    along_mm, across_mm = tail_frame(o, p)
    along, across = along_mm / o.radius_mm, across_mm / o.radius_mm
    crest = RIDGE_BEHIND + 0.6 * min(along + 1.15, 0.0) ** 2
    crest += o.ridge_fall * _smooth_max(along - 1.15, 0.0, 0.4)
    ridge_mm = -p[0] - o.radius_mm * (crest + o.ridge_curvature * across**2)
    ridge_mm /= math.sqrt(1 + (2 * o.ridge_curvature * across) ** 2)
    blend_mm = o.blend_mm * min(max(0.6 + 0.5 * along, 0.2), 1.0)  # the fold below is sharp
    return _smooth_max((1 - _dome_size(o, p)) * o.radius_mm, ridge_mm, blend_mm)


@pointwise
def body_depth_mm(outline: Outline, p: Point) -> float:
    """Below the skin's surface, the nipple aside. Exact near the surface; negative outside."""
    (x, y, z), level_mm, step_mm = p, _body_level_mm(outline, p), 0.05
    exactness = min(2 - abs(level_mm) / EXACT_WITHIN_MM, 1.0)
    if exactness <= 0:
        return level_mm
    dx = _body_level_mm(outline, (x + step_mm, y, z)) - level_mm
    dy = _body_level_mm(outline, (x, y + step_mm, z)) - level_mm
    dz = _body_level_mm(outline, (x, y, z + step_mm)) - level_mm
    slope = max(math.sqrt(dx * dx + dy * dy + dz * dz) / step_mm, 0.5)
    return level_mm * (1 + exactness * (1 / slope - 1))


@pointwise
def to_nipple_mm(outline: Outline, p: Point) -> float:
    apex = outline.apex_mm
    return math.sqrt((p[0] - apex[0]) ** 2 + (p[1] - apex[1]) ** 2 + (p[2] - apex[2]) ** 2)


@pointwise
def skin_depths_mm(outline: Outline, p: Point) -> tuple[float, float]:
    """Below the outer and the inner face of the skin, which swells into areola and nipple."""
    depth_mm, distance_mm = body_depth_mm(outline, p), to_nipple_mm(outline, p)
    areola = max(1 - (distance_mm / 20) ** 2, 0.0) ** 2
    apex, radius_mm = outline.apex_mm, outline.nipple_radius_mm
    forward = (p[0] - apex[0] - outline.nipple_height_mm) / radius_mm + 1
    sideways = ((p[1] - apex[1]) ** 2 + (p[2] - apex[2]) ** 2) / radius_mm**2
    nipple_mm = radius_mm * (1 - math.sqrt(math.sqrt(sideways**2 + forward**4)))
    return _smooth_max(depth_mm, nipple_mm, 3.0), depth_mm - outline.skin_mm * (1 + 0.6 * areola)


@pointwise
def muscle_depth_mm(outline: Outline, p: Point, under_skin_mm: float) -> float:
    along_mm, across_mm = tail_frame(outline, p)
    along, across = along_mm / outline.radius_mm, across_mm / outline.radius_mm
    back = outline.muscle_curvature * across**2 + outline.muscle_bow * along * (along - 2)
    back += 0.6 * min(along, 0.0) ** 2
    # It lies right behind the breast, and under a cover of fat in the armpit.
    upper = 0.5 + 0.5 * (along - 0.7) / math.sqrt(0.5 + (along - 0.7) ** 2)
    armpit_mm = outline.muscle_cover_mm + RIDGE_BEHIND * outline.radius_mm
    cover_mm = upper * armpit_mm + (1 - upper) * (outline.muscle_behind_mm - 0.15 * armpit_mm)
    front_mm = -cover_mm - outline.radius_mm * back - p[0]
    return -_smooth_max(-front_mm, 4 - under_skin_mm, 4.0)


@loop
def _fill_depths(outline: Outline, points: np.ndarray, depths_mm: np.ndarray) -> None:
    for index, p in enumerate(points):
        depths_mm[index] = body_depth_mm(outline, as_point(p))


def body_depths_mm(outline: Outline, points: np.ndarray) -> np.ndarray:
    depths_mm = np.empty(points.shape[:-1])
    _fill_depths(outline, np.ascontiguousarray(points, float).reshape(-1, 3), depths_mm.reshape(-1))
    return depths_mm


def points_inside(outline: Outline, tries: int) -> tuple[np.ndarray, float]:
    """Evenly spread points of the breast proper, and its volume."""
    low_mm = np.array([0, -1.6, -1.6]) * outline.radius_mm
    sides_mm = np.array([outline.apex_mm[0] + 5, *(-2 * low_mm[1:])])
    points = low_mm + even_shares(tries, 3) * sides_mm
    inside = body_depths_mm(outline, points) > 0
    return points[inside], float(inside.mean() * sides_mm.prod())

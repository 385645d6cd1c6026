"""How a mass pushes the tissue around it aside, or pulls it in."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from victre_py.anatomy.outline import Outline, body_depth_mm
from victre_py.device import device_of
from victre_py.jit import Point, Sweep, Task, as_point

REACH_RADII = 3.2
TABLE_STEPS = 200
HELD_DEPTH_MM = 2.5  # the skin stays where it is
MOST_SHARE_OF_DEPTH = 0.4  # that tissue below it moves


@dataclass(frozen=True, eq=False)
class Displacement:
    """Along the lines from the mass's centre. Far off it falls as in incompressible tissue."""

    outline: Outline
    centre_mm: np.ndarray
    radius_mm: float
    strain: float  # at the centre: above 0 for a push, and below for a pull

    @property
    def reach_mm(self) -> float:
        return REACH_RADII * self.radius_mm

    def undo(self, points_mm: np.ndarray) -> None:
        """Moves contiguous points, in place, to where their tissue was before the mass grew."""
        self._move(points_mm, self._steps_mm[0])

    def apply(self, points_mm: np.ndarray) -> None:
        self._move(points_mm, self._steps_mm[1])

    @cached_property
    def _steps_mm(self) -> tuple[np.ndarray, np.ndarray]:
        """At even distances from the centre: how far tissue moves back, and how far it moved."""
        radii = np.linspace(0, REACH_RADII, TABLE_STEPS)
        strains = self.strain * (1 - (radii / REACH_RADII) ** 2) ** 2 / (1 + radii**3 / 2)
        after_mm, moved_mm = self.radius_mm * radii, self.radius_mm * radii * strains
        even_mm = np.linspace(0, self.reach_mm, TABLE_STEPS + 1)
        return np.interp(even_mm, after_mm, -moved_mm), np.interp(
            even_mm, after_mm - moved_mm, moved_mm
        )

    def _move(self, points_mm: np.ndarray, steps_mm: np.ndarray) -> None:
        flat_mm, centre_mm = points_mm.reshape(-1, 3), tuple(self.centre_mm)
        device_of(flat_mm).sweep(
            _move, len(flat_mm), self.outline, centre_mm, self.reach_mm, steps_mm, flat_mm
        )


@Sweep
def _move(
    task: Task,
    outline: Outline,
    centre_mm: Point,
    reach_mm: float,
    steps_mm: np.ndarray,
    points: np.ndarray,
) -> None:
    p = points[task.number]
    x, y, z = p[0] - centre_mm[0], p[1] - centre_mm[1], p[2] - centre_mm[2]
    if not 0 < x * x + y * y + z * z < 0.999 * reach_mm**2:
        return
    distance_mm = math.sqrt(x * x + y * y + z * z)
    place = distance_mm / reach_mm * TABLE_STEPS
    below = int(place)
    step_mm = steps_mm[below] + (place - below) * (steps_mm[below + 1] - steps_mm[below])
    depth_mm = max(body_depth_mm(outline, as_point(p)) - HELD_DEPTH_MM, 1e-6)
    scale = step_mm / math.sqrt(1 + (step_mm / (MOST_SHARE_OF_DEPTH * depth_mm)) ** 2) / distance_mm
    p[0], p[1], p[2] = p[0] + scale * x, p[1] + scale * y, p[2] + scale * z

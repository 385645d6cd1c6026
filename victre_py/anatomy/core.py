"""The core of a mass, as a function of position."""

import math
from typing import NamedTuple

import numpy as np

from victre_py.anatomy.noise import noise
from victre_py.jit import Point, as_point, loop, pointwise

MOST_RELIEF = 0.55  # of the radius
MOST_FRAYING = 2.0  # in standard deviations


class Core(NamedTuple):
    """In the mass's own frame: a unit sphere with relief."""

    tiles: np.ndarray
    place: Point  # in the tiles
    lopsidedness: float
    lobulation: float
    microlobulation: float
    edge_mm: float  # over which it fades into the tissue
    fraying_mm: float  # how far it and the tissue reach into each other
    inset_mm: float  # how far below the outline its substance starts
    solidity: float  # its share of the tissue inside it


def rim_mm(core: Core) -> float:
    """How far it may reach beyond its outline."""
    return core.edge_mm / 2 + MOST_FRAYING * core.fraying_mm


@pointwise
def _placed(core: Core, p: Point) -> Point:
    return p[0] + core.place[0], p[1] + core.place[1], p[2] + core.place[2]


@pointwise
def core_radius(core: Core, direction: Point) -> float:
    at = _placed(core, direction)
    relief = core.lopsidedness * noise(core.tiles[0], at, 2.0)
    # Taking the size of the noise makes round lobes with sharp creases between them.
    relief += core.lobulation * (abs(noise(core.tiles[1], at, 1.9)) - 0.75)
    relief += core.microlobulation * (abs(noise(core.tiles[2], at, 0.7)) - 0.75)
    return 1 + relief / math.sqrt(1 + (relief / MOST_RELIEF) ** 2)


@pointwise
def frayed_mm(core: Core, p: Point) -> float:
    at = _placed(core, p)
    sigmas = 0.8 * noise(core.tiles[0], at, 0.7) + 0.6 * noise(core.tiles[1], at, 0.28)
    return core.fraying_mm * min(max(sigmas, -MOST_FRAYING), MOST_FRAYING)


@loop
def move_to_surface(core: Core, directions: np.ndarray) -> None:
    for d in directions:
        radius = core_radius(core, as_point(d))
        d[0], d[1], d[2] = radius * d[0], radius * d[1], radius * d[2]

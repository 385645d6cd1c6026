"""Masses of each BI-RADS shape and margin: a core, spicules, and a push or a pull on the tissue."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import pdist
from scipy.spatial.transform import Rotation

from victre_py.anatomy.breast import Breast
from victre_py.anatomy.core import Core, move_to_surface
from victre_py.anatomy.displacement import Displacement
from victre_py.anatomy.outline import body_depths_mm
from victre_py.anatomy.plan import MassPlan
from victre_py.anatomy.tubes import Tubes, bent_lines, random_directions, unit
from victre_py.spec import Label
from victre_py.spec.draws import Key
from victre_py.spec.job import Margin, Shape

SPREAD = (0.45, 1.6)  # of each figure below, from mass to mass
SOLIDITY = (0.7, 1.6)  # most are solid, and the others enclose some of the tissue


class Form(NamedTuple):
    flattening: float  # how much shorter the other axes are than the longest
    lopsidedness: float
    lobulation: float
    inset: float  # in diameters


class Rim(NamedTuple):
    microlobulation: float
    edge: float  # in diameters
    fraying: float  # in diameters
    spicules: int
    strain: float  # see `Displacement`


FORMS: dict[Shape, Form] = {
    "round": Form(0.08, 0.03, 0.02, 0),
    "oval": Form(0.28, 0.06, 0.04, 0),
    "lobulated": Form(0.22, 0.07, 0.22, 0),
    "irregular": Form(0.28, 0.23, 0.2, 0),
    "architectural_distortion": Form(0.15, 0.12, 0.1, 0.1),
}
RIMS: dict[Margin, Rim] = {
    "circumscribed": Rim(0.015, 0.04, 0.008, 0, 0.35),
    "obscured": Rim(0.02, 0.12, 0.03, 0, 0.25),
    "microlobulated": Rim(0.13, 0.04, 0.015, 0, 0.3),
    "ill_defined": Rim(0.05, 0.2, 0.085, 12, -0.2),
    "spiculated": Rim(0.08, 0.1, 0.05, 55, -0.8),
}
DISTORTION = Rim(0.08, 0.25, 0.1, 60, -1.3)  # whatever the margin


@dataclass(frozen=True, eq=False)
class Mass:
    plan: MassPlan
    centre_mm: np.ndarray
    axes_mm: np.ndarray  # takes the core's frame to offsets from the centre
    core: Core
    spicules: Tubes  # as offsets from the centre
    displacement: Displacement


def make_mass(plan: MassPlan, breast: Breast, centre_mm: np.ndarray, key: Key) -> Mass:
    rng, size_mm, form = key.generator(), plan.size_mm, FORMS[plan.shape]
    rim = DISTORTION if plan.shape == "architectural_distortion" else RIMS[plan.margin]

    def about(value: float) -> float:
        return value * rng.uniform(*SPREAD)

    core = Core(
        breast.tissue.tiles,
        tuple(rng.uniform(0, 50, 3).tolist()),
        lopsidedness=about(form.lopsidedness),
        lobulation=about(form.lobulation),
        microlobulation=about(rim.microlobulation),
        edge_mm=size_mm * about(rim.edge),
        fraying_mm=size_mm * about(rim.fraying),
        inset_mm=size_mm * about(form.inset),
        solidity=min(rng.uniform(*SOLIDITY), 1.0),
    )
    # A mass tends to grow along its duct.
    long = unit(unit(breast.outline.apex_mm - centre_mm) + 0.9 * random_directions(rng))
    turn = Rotation.align_vectors([long, random_directions(rng)], np.eye(3)[:2], [np.inf, 1])[0]
    axes = turn.as_matrix() * [1, 1 - about(form.flattening), 1 - about(form.flattening)]
    surface = random_directions(rng, 1500)
    move_to_surface(core, surface)
    axes_mm = axes * size_mm / pdist(surface @ axes.T).max()

    roots_mm = surface[: round(about(rim.spicules))] @ axes_mm.T
    spicules = _spicules(roots_mm * (0.8 - 3 * form.inset), size_mm, rng)
    depths_mm = body_depths_mm(breast.outline, centre_mm + spicules.ends_mm).min(axis=1)
    spicules = spicules[depths_mm > 2 * breast.plan.skin_mm]
    moved = Displacement(breast.outline, centre_mm, size_mm / 2, plan.displacement * rim.strain)
    return Mass(plan, centre_mm, axes_mm, core, spicules, moved)


def _spicules(roots_mm: np.ndarray, size_mm: float, rng: np.random.Generator) -> Tubes:
    count, steps = len(roots_mm), np.linspace(0, 1, 7)
    directions = unit(unit(roots_mm) + 0.35 * random_directions(rng, count))
    lines = bent_lines(directions, steps, 0.25, rng)
    lengths_mm = (4 + 0.33 * size_mm) * rng.lognormal(0, 0.45, (count, 1, 1)).clip(max=2.2)
    paths_mm = roots_mm[:, None] + lengths_mm * lines
    base_radii_mm = (0.3 + 0.028 * size_mm) * rng.uniform(0.4, 1.6, (count, 1))
    return Tubes.along(paths_mm, 0.1 + base_radii_mm * (1 - steps) ** 1.2, Label.MASS)

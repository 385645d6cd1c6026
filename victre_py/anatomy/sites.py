"""Where masses grow."""

import numpy as np

from victre_py.anatomy.breast import Breast
from victre_py.anatomy.outline import body_depths_mm
from victre_py.anatomy.plan import MassPlan
from victre_py.anatomy.tissue import POTENTIAL, fields_at
from victre_py.anatomy.tubes import random_directions
from victre_py.errors import VictreError
from victre_py.spec.draws import Key

CANDIDATES = 60
PROBES = 40
LEAST_IN_VIEW_MM = 2  # of its centre; the edge of the image may cut the rest
CHEST_BIAS, TAIL_BIAS = 0.5, 1.0  # most masses are in the upper outer quadrant
# The share of gland where a mass grows. It shows only by the fat that it replaces.
GLAND_AT_OBSCURED, GLAND_AT_OTHERS = (0.2, 0.55), (0.0, 0.4)


def choose_sites(
    breast: Breast, in_view_mm: np.ndarray, plans: list[MassPlan], sizes_mm: list[float], key: Key
) -> list[np.ndarray]:
    """Duct ends with room for masses of these sizes, apart from each other and in both views.

    `in_view_mm` is how far each duct end lies from the nearer of the views' chest-wall edges.
    """
    ends_mm = breast.duct_ends_mm[in_view_mm > LEAST_IN_VIEW_MM]
    under_skin_mm = body_depths_mm(breast.outline, ends_mm) - breast.plan.skin_mm
    outline = breast.outline
    bias = -CHEST_BIAS, TAIL_BIAS * outline.tail_y, TAIL_BIAS * outline.tail_z
    odds = np.exp(ends_mm @ bias / outline.radius_mm)
    sites_mm: list[np.ndarray] = []
    for index, (plan, size_mm) in enumerate(zip(plans, sizes_mm, strict=True)):
        # Compression thins the fat over a stiff mass, so more room is better where it can be had.
        room_mm = under_skin_mm
        for other_mm, other_size_mm in zip(sites_mm, sizes_mm, strict=False):
            apart_mm = np.linalg.norm(ends_mm - other_mm, axis=1) - other_size_mm / 2
            room_mm = np.minimum(room_mm, apart_mm)
        if room_mm.max() < 0.35 * size_mm:
            raise VictreError(
                f"a breast of {breast.plan.volume_cm3:.0f} cm³ has no room for mass {index + 1}, "
                f"of {size_mm:.0f} mm; ask for fewer or smaller masses, or a larger breast"
            )
        rng = (key / index / "site").generator()
        order = np.argsort(rng.exponential(size=len(ends_mm)) / odds)
        wanted_mm = min(0.6 * size_mm + rng.uniform(2, 9), 0.9 * room_mm.max())
        roomy_mm = ends_mm[order[room_mm[order] >= wanted_mm][:CANDIDATES]]
        probes_mm = roomy_mm[:, None] + 0.3 * size_mm * random_directions(rng, PROBES)
        gland = (fields_at(breast.tissue, probes_mm)[..., POTENTIAL] > 0).mean(axis=1)
        wanted = GLAND_AT_OBSCURED if plan.margin == "obscured" else GLAND_AT_OTHERS
        sites_mm.append(roomy_mm[np.argmin(np.abs(gland - gland.clip(*wanted)))])
    return sites_mm

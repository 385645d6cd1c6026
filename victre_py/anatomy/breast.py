"""Puts a breast together, and meets its density."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq

from victre_py.anatomy import trees
from victre_py.anatomy.benign import benign_findings
from victre_py.anatomy.outline import Outline, body_depths_mm, make_outline, points_inside
from victre_py.anatomy.parenchyma import fibrous_scale, make_tissue
from victre_py.anatomy.plan import BreastPlan
from victre_py.anatomy.tissue import (
    HALF_WALL,
    MUSCLE,
    POTENTIAL,
    STROMA,
    TO_WALL,
    UNDER_SKIN,
    Tissue,
    fields_at,
    gland_edge,
)
from victre_py.anatomy.tubes import Tubes
from victre_py.spec import Label
from victre_py.spec.draws import Key

FIBROGLANDULAR_LABELS = (Label.GLAND, Label.LOBULE, Label.DUCT, Label.LIGAMENT)
STRANDS_PER_CM3 = (5, 14)
STRAY_UNITS = 0.4
SURVEY_POINTS = 1 << 18
# Voxels interpolate the potential, which evens it out about as far as this, and most along z.
SAMPLER_BLUR_MM = (0.24, 0.24, 0.7)


@dataclass(frozen=True, eq=False)
class Breast:
    """All but the masses, which leave it as it is."""

    plan: BreastPlan
    tissue: Tissue
    tubes: Tubes
    duct_ends_mm: np.ndarray

    @property
    def outline(self) -> Outline:
        return self.tissue.outline


def make_breast(plan: BreastPlan, tail_angle_deg: float, woman: Key, key: Key) -> Breast:
    """`woman` keys the traits that her two breasts share, and `key` the details of this one."""
    outline = make_outline(plan, tail_angle_deg, woman / "outline")
    tissue = make_tissue(plan, outline, woman / "tissue", key / "tissue")
    rng = (key / "trees").generator()
    points_mm, volume_mm3 = points_inside(outline, SURVEY_POINTS)
    fields = fields_at(tissue, points_mm)
    interior = (fields[:, UNDER_SKIN] > 0) & (fields[:, MUSCLE] < 0)
    points_mm, fields = points_mm[interior], fields[interior]

    share = plan.density_percent / 100
    # Lobular units crowd in the gland, and some are left in the fat that replaced it.
    in_gland = fields[:, POTENTIAL] > np.quantile(fields[:, POTENTIAL], 0.85 - share)
    in_gland |= (rng.random(len(fields)) < STRAY_UNITS) & (fields[:, UNDER_SKIN] > 3)
    units = round(plan.volume_cm3 * (0.6 + 3 * share)) + 200
    sites_mm = rng.permutation(points_mm[in_gland])[:units]
    ducts, duct_ends_mm = trees.ductal_tree(outline, sites_mm, tissue.tiles, rng)
    per_cm3 = (woman / "strands").amount(STRANDS_PER_CM3) * fibrous_scale(plan)
    strands = trees.strands(tissue, _spread_over_views(outline, per_cm3, rng), rng)
    vessels = trees.vessels(outline, points_mm, tissue.tiles, rng)
    benign = benign_findings(
        plan, tissue, points_mm, ducts, vessels, woman / "benign", key / "benign"
    )
    tubes = Tubes.joined([ducts, strands, vessels, benign])
    tubes = tubes[(body_depths_mm(outline, tubes.ends_mm) - tubes.radii_mm).min(axis=1) > 0]

    around = fields_at(tissue, points_mm + np.multiply.outer([[-1], [1]], SAMPLER_BLUR_MM))
    fields[:, POTENTIAL] = around[..., POTENTIAL].mean(axis=0)
    threshold = _threshold_for(share, tissue, fields, tubes, volume_mm3 * interior.mean())
    return Breast(plan, tissue._replace(threshold=threshold), tubes, duct_ends_mm)


def _spread_over_views(outline: Outline, per_cm3: float, rng: np.random.Generator) -> np.ndarray:
    """Random points of the body, up into the armpit."""
    low_mm = np.array([-0.9, -1.3, -1.3]) * outline.radius_mm
    high_mm = np.array([outline.apex_mm[0], 1.9 * outline.radius_mm, 1.9 * outline.radius_mm])
    count = round((high_mm - low_mm).prod() / 1000 * per_cm3)
    points_mm = rng.uniform(low_mm, high_mm, (count, 3))
    return points_mm[body_depths_mm(outline, points_mm) > 0]


def _threshold_for(
    share: float, tissue: Tissue, fields: np.ndarray, tubes: Tubes, interior_mm3: float
) -> float:
    """The potential above which gland, with ligaments and ducts, fills `share` of the interior."""
    tubes = tubes[tubes.ends_mm[:, :, 0].mean(axis=1) > 0]
    around_tubes = fields_at(tissue, tubes.ends_mm.mean(axis=1))
    fibrous = np.isin(tubes.labels, FIBROGLANDULAR_LABELS)
    in_wall = fields[:, TO_WALL] < fields[:, HALF_WALL]
    tube_shares, edge = tubes.volumes_mm3 / interior_mm3, gland_edge(tissue.traits.softness, 1.0)

    def excess(threshold: float) -> float:
        gland, displaced = (
            1 - (1 - at[:, STROMA]) * (0.5 - (at[:, POTENTIAL] - threshold) / edge).clip(0, 1)
            for at in (fields, around_tubes)
        )
        return (
            np.maximum(gland, in_wall).mean() + (tube_shares * (fibrous - displaced)).sum() - share
        )

    return brentq(excess, -15, 15, xtol=1e-3) if excess(15) < 0 else 15.0

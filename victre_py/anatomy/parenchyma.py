"""Draws the parameters of a breast's tissue, for its pattern."""

from victre_py.anatomy.lobules import SEED_TILE, seed_table
from victre_py.anatomy.noise import make_tiles
from victre_py.anatomy.outline import Outline
from victre_py.anatomy.plan import BreastPlan
from victre_py.anatomy.tissue import Tissue, Traits
from victre_py.spec.draws import Key
from victre_py.spec.job import Pattern

LOG_SIGMA = 0.25  # of each figure, among the women of one pattern


MEDIAN_TRAITS: dict[Pattern, Traits] = {
    "scalloped": Traits(1.3, 0.65, 0.7, 0.45, 0.2, 0.3, 1.9, 0.4, 1.6),
    "streaky": Traits(1.1, 0.6, 0.6, 0.55, 0.2, 0.45, 1.7, 0.5, 2.1),
    "ductal": Traits(2.0, 0.45, 0.55, 0.5, 0.2, 0.45, 1.4, 0.5, 2.1),
    "nodular": Traits(1.2, 0.6, 0.55, 0.5, 0.5, 0.3, 1.2, 0.4, 1.5),
    "homogeneous": Traits(1.5, 0.65, 0.55, 0.3, 0.2, 0.25, 1.1, 0.5, 1.8),
}


def fibrous_scale(plan: BreastPlan) -> float:
    """In the fattiest breasts, thinner ligaments and stroma leave some of the density to gland."""
    return min(plan.density_percent / 14, 1)


def make_tissue(plan: BreastPlan, outline: Outline, woman: Key, key: Key) -> Tissue:
    rng, size, fibrous = woman.generator(), outline.radius_mm / 60, fibrous_scale(plan)
    return Tissue(
        outline=outline,
        tiles=make_tiles(key / "tiles"),
        seeds=seed_table((key / "seeds").generator().uniform(0.05, 0.95, (*[SEED_TILE] * 3, 3))),
        lobule_mm=plan.lobule_mm,
        half_wall_mm=fibrous * rng.uniform(0.015, 0.04) * plan.lobule_mm / 5,
        subcutaneous_mm=size * rng.uniform(6, 14),
        retromammary_mm=size * rng.uniform(4, 18),
        tail_bias=rng.uniform(0.0, 1.0),
        stroma=fibrous * rng.uniform(0.055, 0.085),
        convergence=rng.uniform(0.4, 0.75),
        waviness=rng.uniform(0.5, 1.3),
        threshold=0.0,
        traits=Traits(*(m * rng.lognormal(0, LOG_SIGMA) for m in MEDIAN_TRAITS[plan.pattern])),
    )

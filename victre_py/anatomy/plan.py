"""Draws a case's properties from the spec."""

from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import get_args

import numpy as np

from victre_py.spec import ClusterSpec, MassSpec, Spec
from victre_py.spec.draws import Key
from victre_py.spec.job import DENSITY_PERCENT_OF_CLASS, Margin, Pattern, Shape, Side, View

# Class shares, and volumes that give their projected areas, are those of CBIS-DDSM's mass cases.
CLASS_WEIGHTS = {1: 21.0, 2: 43.0, 3: 27.0, 4: 9.0}
MEDIAN_CM3_OF_CLASS = {1: 1100, 2: 810, 3: 540, 4: 320}
LOG_VOLUME_SIGMA = 0.5
USUAL_CM3 = (150, 1600)
WIDEST_MM = 266  # so that each built-in system covers a breast of a default volume
PATTERN_WEIGHTS_OF_CLASS = {  # in the order of `Pattern`
    1: (1, 4, 4, 1, 0),
    2: (3, 3, 2, 2, 1),
    3: (4, 2, 0, 2, 2),
    4: (3, 1, 0, 1, 5),
}

# These give boxes of the sizes that CBIS-DDSM's have, for each margin and density class.
MEDIAN_MM_OF_MARGIN: dict[Margin, float] = {
    "circumscribed": 12.6,
    "obscured": 14.7,
    "microlobulated": 15.2,
    "ill_defined": 15.0,
    "spiculated": 18.0,
}
MASS_SCALE_OF_CLASS = {1: 0.88, 2: 1.0, 3: 1.05, 4: 1.1}  # small masses are found in fat
LOG_MASS_SIGMA, USUAL_MASS_MM = 0.37, (5, 40)
LARGEST_MASS_MM_PER_CM = 5.6  # of the side of a cube as large as the breast
# Masses of CBIS-DDSM, without the held-out patients. Each row is in the order of `Margin`.
MASSES_OF_SHAPE: dict[Shape, tuple[int, ...]] = {
    "round": (43, 18, 4, 16, 14),
    "oval": (80, 66, 30, 40, 23),
    "lobulated": (78, 55, 35, 34, 8),
    "irregular": (3, 7, 11, 93, 140),
    "architectural_distortion": (0, 0, 0, 18, 22),
}

# A breast of this volume is compressed to this thickness, which goes as this power of the volume.
MEDIAN_CM3, MEDIAN_THICKNESS_MM, THICKNESS_POWER = 700, 58, 0.36
MLO_THICKER = 1.1


@dataclass(frozen=True)
class BreastPlan:
    laterality: Side
    density_class: int
    density_percent: float
    pattern: Pattern
    volume_cm3: float
    projection_ratio: float
    width_ratio: float
    fullness: float
    skin_mm: float
    lobule_mm: float
    benign_findings: float


@dataclass(frozen=True)
class CompressionPlan:
    """To the force if there is one, and otherwise to each view's thickness."""

    thickness_mm: dict[View, float]
    force_n: float | None
    mlo_angle_deg: float


@dataclass(frozen=True)
class MassPlan:
    size_mm: float
    shape: Shape
    margin: Margin
    stiffness_ratio: float
    displacement: float


@dataclass(frozen=True)
class ClusterPlan:
    size_mm: float
    specks: int
    speck_mm: float


def plan_breast(job: Spec, key: Key) -> BreastPlan:
    spec = job.breast
    if spec.density_percent is None:
        density_class = (key / "class").count(spec.density_class or CLASS_WEIGHTS)
        percent = (key / "density").amount(DENSITY_PERCENT_OF_CLASS[density_class])
    else:
        percent = (key / "density").amount(spec.density_percent)
        starts = DENSITY_PERCENT_OF_CLASS.items()
        density_class = max((number for number, (low, _) in starts if low <= percent), default=1)
    if spec.volume_cm3 is not None:
        volume_cm3 = (key / "volume").amount(spec.volume_cm3)
    elif job.compression.thickness_mm is not None:
        thickness_mm = (key / "thickness").amount(job.compression.thickness_mm) / _spread(key)
        usual_cm3 = MEDIAN_CM3 * (thickness_mm / MEDIAN_THICKNESS_MM) ** (1 / THICKNESS_POWER)
        volume_cm3 = float(np.clip(usual_cm3, *USUAL_CM3))
    else:
        median_cm3 = MEDIAN_CM3_OF_CLASS[density_class]
        volume_cm3 = _log_normal(median_cm3, LOG_VOLUME_SIGMA, USUAL_CM3, key / "volume")
    patterns = dict(zip(get_args(Pattern), PATTERN_WEIGHTS_OF_CLASS[density_class], strict=True))
    rest = "projection_ratio", "width_ratio", "fullness", "skin_mm", "lobule_mm", "benign_findings"
    plan = BreastPlan(
        (key / "laterality").option(spec.laterality),
        density_class,
        percent,
        (key / "pattern").option(spec.pattern or patterns),
        volume_cm3,
        *((key / name).amount(getattr(spec, name)) for name in rest),
    )
    if spec.volume_cm3 is None and (excess := _width_mm(plan, key) / WIDEST_MM) > 1:
        return replace(plan, volume_cm3=volume_cm3 / excess**3)
    return plan


def _width_mm(plan: BreastPlan, key: Key) -> float:
    """Of its CC shadow: a fit to compressed breasts, which lie within about 5 % of it."""
    shape = (1 - 0.055 * plan.fullness) / (plan.projection_ratio**0.4 * _spread(key) ** 0.34)
    return 24.65 * plan.volume_cm3 ** (1 / 3) * shape


def _log_normal(median: float, sigma: float, limits: tuple[float, float], key: Key) -> float:
    logs = NormalDist(np.log(median), sigma)
    low, high = map(logs.cdf, np.log(limits))
    return float(np.exp(logs.inv_cdf(key.amount((low, high)))))


def _spread(key: Key) -> float:
    """How much thicker this breast stays than others of its size."""
    return float(np.exp(0.08 * np.clip((key / "firmness").generator().standard_normal(), -2, 2)))


def plan_compression(job: Spec, breast: BreastPlan, key: Key) -> CompressionPlan:
    spec = job.compression
    if spec.thickness_mm is None:
        usual_mm = MEDIAN_THICKNESS_MM * (breast.volume_cm3 / MEDIAN_CM3) ** THICKNESS_POWER
        cc_mm = round(usual_mm * _spread(key), 1)
        mlo_mm = round(cc_mm * MLO_THICKER, 1)
    else:
        cc_mm = mlo_mm = (key / "thickness").amount(spec.thickness_mm)
    force_n = None if spec.force_n is None else (key / "force").amount(spec.force_n)
    angle_deg = (key / "angle").amount(spec.mlo_angle_deg)
    return CompressionPlan({"CC": cc_mm, "MLO": mlo_mm}, force_n, angle_deg)


def plan_masses(
    spec: MassSpec, breast: BreastPlan, key: Key, count: int | None = None
) -> list[MassPlan]:
    count = (key / "count").count(spec.count) if count is None else count
    return [_plan_mass(spec, breast, key / index) for index in range(count)]


def _plan_mass(spec: MassSpec, breast: BreastPlan, key: Key) -> MassPlan:
    counts: dict[Shape, dict[Margin, float]] = {
        shape: dict(zip(get_args(Margin), row, strict=True))
        for shape, row in MASSES_OF_SHAPE.items()
    }
    shapes: dict[Shape, float] = {shape: sum(row.values()) for shape, row in counts.items()}
    if spec.margin:
        margin: Margin = (key / "margin").option(spec.margin)
        shapes = {shape: row[margin] for shape, row in counts.items()}
    shape: Shape = (key / "shape").option(spec.shape or shapes)
    if not spec.margin:
        margin = (key / "margin").option(counts[shape])
    if spec.size_mm is None:
        median_mm = MEDIAN_MM_OF_MARGIN[margin] * MASS_SCALE_OF_CLASS[breast.density_class]
        size_mm = _log_normal(median_mm, LOG_MASS_SIGMA, USUAL_MASS_MM, key / "size")
        size_mm = min(size_mm, LARGEST_MASS_MM_PER_CM * breast.volume_cm3 ** (1 / 3))
    else:
        size_mm = (key / "size").amount(spec.size_mm, logarithmic=True)
    return MassPlan(
        size_mm,
        shape,
        margin,
        (key / "stiffness").amount(spec.stiffness_ratio, logarithmic=True),
        (key / "displacement").amount(spec.displacement),
    )


def plan_clusters(spec: ClusterSpec, key: Key) -> list[ClusterPlan]:
    return [
        ClusterPlan(
            (key / index / "size").amount(spec.size_mm, logarithmic=True),
            (key / index / "specks").count(spec.specks),
            (key / index / "speck").amount(spec.speck_mm),
        )
        for index in range((key / "count").count(spec.count))
    ]

"""What a detector must learn to pass by: lymph nodes, islands of gland, benign calcifications."""

import numpy as np

from victre_py.anatomy.plan import BreastPlan
from victre_py.anatomy.tissue import MUSCLE, UNDER_SKIN, Tissue, fields_at
from victre_py.anatomy.tubes import Tubes, bent_lines, random_directions, unit
from victre_py.spec import Label
from victre_py.spec.draws import Key

# For a usual breast: how many it has on average, or the share of women who have any.
AXILLARY_NODES, INTRAMAMMARY_NODES, ISLANDS = 2.2, 0.12, 7.0
ROUND_CALCIFICATIONS_SHARE, CALCIFIED_ARTERIES_SHARE, CALCIFIED_DUCTS_SHARE = 0.6, 0.12, 0.04


def benign_findings(
    plan: BreastPlan,
    tissue: Tissue,
    points_mm: np.ndarray,
    ducts: Tubes,
    vessels: Tubes,
    woman: Key,
    key: Key,
) -> Tubes:
    """`points_mm` are spread through the breast."""
    rng, often = key.generator(), plan.benign_findings
    proneness = woman.generator().random(3)

    def anywhere(mean_count: float) -> np.ndarray:
        return points_mm[rng.integers(len(points_mm), size=rng.poisson(often * mean_count))]

    parts = [
        _nodes(_in_armpit(tissue, rng)[: rng.poisson(often * AXILLARY_NODES)], (6, 19), rng),
        _nodes(anywhere(INTRAMAMMARY_NODES), (3, 7), rng),
        _islands(anywhere(ISLANDS), np.array(tissue.outline.apex_mm), rng),
    ]
    if proneness[0] < often * ROUND_CALCIFICATIONS_SHARE:
        centres_mm = anywhere(rng.lognormal(np.log(5), 0.8))
        radii_mm = rng.lognormal(np.log(0.35), 0.65, len(centres_mm)).clip(max=2.5)
        parts.append(Tubes.balls(centres_mm, radii_mm, Label.CALCIFICATION))
    if proneness[1] < often * CALCIFIED_ARTERIES_SHARE:
        parts.append(_calcified_walls(vessels[vessels.labels == Label.ARTERY], rng))
    if proneness[2] < often * CALCIFIED_DUCTS_SHARE:
        long = ducts[ducts.lengths_mm > 1]
        rods = long[rng.integers(len(long.labels), size=rng.integers(10, 60))]
        parts.append(Tubes.of(rods.ends_mm, rods.radii_mm.clip(0.2, 0.45), Label.CALCIFICATION))
    return Tubes.joined(parts)


def _in_armpit(tissue: Tissue, rng: np.random.Generator) -> np.ndarray:
    """Points in the fat beside the muscle, whose shadows fall on the muscle's."""
    y, z = tissue.outline.tail_y, tissue.outline.tail_z
    places = rng.uniform((-0.95, 0.9, -0.7), (-0.45, 1.8, 0.7), (400, 3))
    points_mm = places @ np.array([[1, 0, 0], [0, y, z], [0, -z, y]]) * tissue.outline.radius_mm
    fields = fields_at(tissue, points_mm)
    return points_mm[(fields[:, UNDER_SKIN] > 5) & (fields[:, MUSCLE] < -3)]


def _nodes(
    centres_mm: np.ndarray, lengths_mm: tuple[float, float], rng: np.random.Generator
) -> Tubes:
    """Beans: a cortex bent around a hilum of fat."""
    count = len(centres_mm)
    sizes_mm = rng.uniform(*lengths_mm, (count, 1))
    long = random_directions(rng, count, 1)
    short = unit(np.cross(long, random_directions(rng, count, 1)))
    angles = (np.linspace(-1, 1, 7) * rng.uniform(1.2, 2.4, (count, 1)))[..., None]
    paths_mm = sizes_mm[..., None] * (0.3 * np.sin(angles) * long + 0.17 * np.cos(angles) * short)
    radii_mm = sizes_mm * rng.uniform(0.15, 0.24, (count, 1)) * np.ones(7)
    return Tubes.along(centres_mm[:, None] + paths_mm, radii_mm, Label.LYMPH_NODE)


def _islands(centres_mm: np.ndarray, apex_mm: np.ndarray, rng: np.random.Generator) -> Tubes:
    """Loose heaps of lobular units, strung on fibrous bands that cross without meeting."""
    count, bands, units, steps = len(centres_mm), 5, 8, np.linspace(-1, 1, 11)
    astray = rng.uniform(0.4, 1.5, (count, 1, 1)) * random_directions(rng, count, bands)
    directions = unit(unit(apex_mm - centres_mm)[:, None] + astray)
    spreads_mm = rng.uniform(1.5, 4, (count, 1, 1, 1))
    middles_mm = centres_mm[:, None, None] + spreads_mm * rng.standard_normal((count, bands, 1, 3))
    lines = bent_lines(directions, steps, 0.35, rng)
    paths_mm = middles_mm + rng.uniform(8, 22, (count, bands, 1, 1)) * lines
    radii_mm = rng.uniform(0.35, 0.9, (count * bands, 1)) * (1 - 0.85 * np.abs(steps))
    along_mm = spreads_mm * rng.standard_normal((count, bands, units, 1))
    units_mm = middles_mm + along_mm * directions[:, :, None]
    units_mm += rng.normal(0, 0.8, units_mm.shape)
    return Tubes.joined(
        [
            Tubes.along(paths_mm.reshape(-1, len(steps), 3), radii_mm, Label.LIGAMENT),
            Tubes.balls(units_mm, rng.uniform(0.4, 1.1, (count, bands, units)), Label.LOBULE),
        ]
    )


def _calcified_walls(arteries: Tubes, rng: np.random.Generator) -> Tubes:
    """Flakes around the wider arteries, in stretches. Seen from the side they make tram lines."""
    middles_mm = arteries.ends_mm.mean(axis=1)
    stretches = np.sin(middles_mm @ (random_directions(rng, 3).T / 9)).sum(axis=1)
    chosen = np.flatnonzero((stretches > rng.uniform(-0.5, 1)) & (arteries.radii_mm[:, 0] > 0.35))
    walls = arteries[chosen.repeat(6)]
    axes = np.diff(walls.ends_mm, axis=1)
    outward = unit(np.cross(axes, random_directions(rng, len(axes), 1)))
    radii_mm = rng.uniform(0.06, 0.14, len(axes)).repeat(2)
    return Tubes.of(
        walls.ends_mm + outward * walls.radii_mm[..., None], radii_mm, Label.CALCIFICATION
    )

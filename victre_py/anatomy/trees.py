"""Ducts with their lobular units, arteries, veins, and loose fibrous strands."""

import numpy as np
from scipy.cluster.vq import vq

from victre_py.anatomy.outline import Outline, body_depths_mm
from victre_py.anatomy.tissue import NIPPLE_LEAD_MM, Tissue
from victre_py.anatomy.tubes import Tubes, bent_lines, random_directions, unit
from victre_py.spec import Label

SEGMENT_MM = 2.5
TERMINAL_DUCT_RADIUS_MM = 0.11


def grow_trees(
    roots_mm: np.ndarray,
    sites_mm: np.ndarray,
    tree_of_site: np.ndarray,
    tip_radius_mm: float,
    label: Label,
    rng: np.random.Generator,
) -> Tubes:
    """Each branch heads for the middle of its sites, and halves them, until each has its own.

    Radii follow Murray's law: their cubes add up at a fork.
    """
    starts_mm, ends_mm, radii_mm = roots_mm[tree_of_site], [], []
    branch = tree_of_site
    while len(sites_mm):
        _, first, branch, counts = np.unique(branch, True, True, True)
        middles_mm = _sums(branch, sites_mm) / counts[:, None]
        reach = np.where(counts == 1, 1, rng.uniform(0.3, 0.55, len(counts)))[:, None]
        forks_mm = starts_mm[first] + reach * (middles_mm - starts_mm[first])
        ends_mm.append(np.stack([starts_mm[first], forks_mm], axis=1))
        radii_mm.append(tip_radius_mm * np.cbrt(counts[:, None] * [1.15, 0.85]))
        # A step of power iteration turns a random cut towards the sites' longest extent.
        offsets_mm = sites_mm - middles_mm[branch]
        guess = (offsets_mm * random_directions(rng, len(counts))[branch]).sum(
            axis=1, keepdims=True
        )
        side = (offsets_mm * _sums(branch, offsets_mm * guess)[branch]).sum(axis=1) > 0
        going_on = counts[branch] > 1
        starts_mm, sites_mm = forks_mm[branch][going_on], sites_mm[going_on]
        branch = (2 * branch + side)[going_on]
    return Tubes.of(np.concatenate(ends_mm), np.concatenate(radii_mm), label).cut(SEGMENT_MM)


def _sums(groups: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    return np.stack([np.bincount(groups, column) for column in vectors.T], axis=1)


def ductal_tree(
    outline: Outline, sites_mm: np.ndarray, tiles: np.ndarray, rng: np.random.Generator
) -> tuple[Tubes, np.ndarray]:
    """Ducts from the nipple to a lobular unit near each site, and where those ducts end."""
    directions = unit(sites_mm - outline.apex_mm)
    lobes = directions[: rng.integers(12, 20)]
    roots_mm = outline.apex_mm + lobes * [0, 1, 1] * outline.nipple_radius_mm
    lobe_of_site = vq(directions, lobes)[0]
    ducts = grow_trees(roots_mm, sites_mm, lobe_of_site, TERMINAL_DUCT_RADIUS_MM, Label.DUCT, rng)
    tips = Tubes.balls(sites_mm, np.zeros(len(sites_mm)), Label.DUCT)
    ducts, tips = (t.wandering(tiles, 24, 1.0).wandering(tiles, 9, 0.3) for t in (ducts, tips))
    acini_mm = tips.ends_mm[:, :1] + 0.6 * random_directions(rng, len(sites_mm), 3)
    radii_mm = rng.uniform(0.25, 0.55, 3 * len(sites_mm))
    return Tubes.joined([ducts, Tubes.balls(acini_mm, radii_mm, Label.LOBULE)]), tips.ends_mm[:, 0]


def vessels(
    outline: Outline, points_mm: np.ndarray, tiles: np.ndarray, rng: np.random.Generator
) -> Tubes:
    """Trees that enter from the armpit and from beside the breastbone. Veins keep near the skin."""
    along, across = np.array(
        [[0, outline.tail_y, outline.tail_z], [0, -outline.tail_z, outline.tail_y]]
    )
    entries = [2.2 * along - [0.65, 0, 0], 1.5 * along - 0.3 * across - [0.45, 0, 0]]
    entries += [np.array([-0.1, -0.75, height]) for height in (0.45, -0.2)]
    depths_mm = body_depths_mm(outline, points_mm)
    kinds = [(Label.ARTERY, 0.2, (6, 35), 26, 1.5), (Label.VEIN, 0.36, (5, 14), 38, 2.2)]
    trees = []
    for label, tip_radius_mm, (shallow_mm, deep_mm), wavelength_mm, amplitude_mm in kinds:
        sites_mm = rng.permutation(points_mm[(depths_mm > shallow_mm) & (depths_mm < deep_mm)])[:50]
        roots_mm = (entries + rng.normal(0, 0.06, (len(entries), 3))) * outline.radius_mm
        tree_of_site = vq(unit(sites_mm * [0, 1, 1]), unit(roots_mm * [0, 1, 1]))[0]
        radius_mm, winding = tip_radius_mm * rng.uniform(1.0, 1.9), rng.uniform(0.6, 1.6)
        tree = grow_trees(roots_mm, sites_mm, tree_of_site, radius_mm, label, rng).cut(1.5)
        tree = tree.wandering(tiles, wavelength_mm, winding * amplitude_mm)
        trees.append(tree.wandering(tiles, 11, 0.35 * winding))
    return Tubes.joined(trees)


def strands(tissue: Tissue, middles_mm: np.ndarray, rng: np.random.Generator) -> Tubes:
    """Fibrous threads through the fat. Most follow the lines of flow towards the nipple."""
    count, steps = len(middles_mm), np.linspace(-1, 1, 7)
    offsets_mm = tissue.outline.apex_mm - middles_mm
    behind_mm = offsets_mm[:, :1].clip(0) + NIPPLE_LEAD_MM
    lines = unit(np.hstack([behind_mm, tissue.convergence * offsets_mm[:, 1:]]))
    astray = rng.uniform(0.3, 1.0) * rng.exponential(1, (count, 1))
    directions = unit(lines + astray * random_directions(rng, count))
    bent = bent_lines(directions, steps, 0.25, rng)
    paths_mm = middles_mm[:, None] + rng.uniform(3, 12, (count, 1, 1)) * bent
    radii_mm = rng.lognormal(np.log(0.17), 0.35, (count, 1)) * (1 - 0.75 * steps**2)
    threads = Tubes.along(paths_mm, radii_mm, Label.LIGAMENT)
    return threads.wandering(tissue.tiles, 22, 0.9 * tissue.waviness)

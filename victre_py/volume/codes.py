"""The 16 bits of a sampled voxel: a structure, its share, and the background that fills the rest.

Bits 12 to 15 pick the structure and bits 6 to 11 its share. Bits 0 to 5 are 0 for air, and from
1 to 63 run from fat to gland.
"""

import numpy as np

from victre_py.jit import int32, int64, pointwise, single
from victre_py.spec import Label
from victre_py.volume.voxels import Palette

STRUCTURES = (
    Label.LIGAMENT,
    Label.MUSCLE,
    Label.DUCT,
    Label.LOBULE,
    Label.ARTERY,
    Label.VEIN,
    Label.LYMPH_NODE,
    Label.MASS,
    Label.CALCIFICATION,
    Label.SKIN,
    Label.NIPPLE,
)
LIGAMENT, MUSCLE, MASS, CALCIFICATION, SKIN, NIPPLE = (
    STRUCTURES.index(Label[name])
    for name in ("LIGAMENT", "MUSCLE", "MASS", "CALCIFICATION", "SKIN", "NIPPLE")
)
STRUCTURE_OF_LABEL = np.zeros(256, np.uint8)
STRUCTURE_OF_LABEL[list(STRUCTURES)] = range(len(STRUCTURES))
LABELS = sorted(map(int, (Label.AIR, Label.FAT, Label.GLAND, *STRUCTURES)))

FULL = 63
AIR = 0
FAT = 1


@pointwise
def background(gland_share: float) -> int:
    return int32(single(1.5) + gland_share * single(FULL - 1))


@pointwise
def _level(share: float) -> int:
    """In single precision, so that loops over it vectorise."""
    return int64(int32(single(share) * single(FULL) + single(0.5)))


@pointwise
def with_first_structure(code: int, structure: int, share: float) -> int:
    """For a voxel that has none yet. It has no branch, so that loops over it vectorise."""
    return structure << 12 | _level(share) << 6 | code


@pointwise
def with_structure(code: int, structure: int, share: float) -> int:
    """A voxel keeps one structure: skin, or else calcium, or else that with the larger share.

    All others attenuate about as gland does, so the one that loses counts as gland.
    """
    code, structure = int64(code), int64(structure)  # signed, whatever they came as
    level, other, held, rest = _level(share), code >> 12, code >> 6 & FULL, code & FULL
    if level == 0 or other >= SKIN:
        return code
    if structure == other:  # the pieces of one chain overlap
        return structure << 12 | max(level, held) << 6 | rest
    if other == CALCIFICATION or (level < held and structure != CALCIFICATION):
        structure, level, held = other, held, level
    as_gland = _level(single(int32((FULL - rest) * held)) * single(1 / FULL**2))
    return structure << 12 | level << 6 | rest + as_gland


@pointwise
def inserted(code: int, structure: int, share: float) -> int:
    """As `with_structure`, but only inside the body."""
    return with_structure(code, structure, share) if code & FULL else code


def _make_palette() -> Palette:
    codes = np.arange(len(STRUCTURES) << 12)
    share, level = (codes >> 6 & FULL) / FULL, codes & FULL
    gland_share = (level - 1).clip(0) / (FULL - 1)
    labels = (
        np.array(STRUCTURES)[codes >> 12],
        np.full(len(codes), Label.GLAND),
        np.where(level, Label.FAT, Label.AIR),
    )
    shares = share, (1 - share) * gland_share, (1 - share) * (1 - gland_share)
    return Palette(np.stack(labels, 1).astype(np.uint8), np.stack(shares, 1).astype(np.float32))


PALETTE = _make_palette()

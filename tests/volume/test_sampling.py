from collections import Counter

import numpy as np
import pytest
from scipy.spatial import ConvexHull
from scipy.spatial.distance import pdist

import victre_py
from victre_py.anatomy.breast import FIBROGLANDULAR_LABELS
from victre_py.anatomy.tubes import Tubes
from victre_py.spec import Label
from victre_py.volume import codes
from victre_py.volume.tubes import TubePainter
from victre_py.volume.voxels import Volume

NOT_COUNTED = (Label.AIR, Label.SKIN, Label.NIPPLE, Label.MUSCLE)


def phantoms(views="CC", seed=0, masses=None, **breast):
    spec = {"views": views, "seed": seed, "outputs": "mesh", "masses": masses or {"count": 0}}
    return [image.phantom for image in victre_py.generate(spec | {"breast": breast})[0].images]


def density_percent(mm3):
    counted = sum(amount for label, amount in mm3.items() if label not in NOT_COUNTED)
    return 100 * sum(mm3.get(label, 0) for label in FIBROGLANDULAR_LABELS) / counted


def in_front_of_chest_wall(volume):
    return volume.part(volume.lattice.around(np.array([1e-3, -1e3, 0]), np.full(3, 1e3)))


@pytest.mark.parametrize(
    ("percent", "volume_cm3"), [(3, 500), (6, 1200), (12, 150), (25, 600), (45, 350), (75, 300)]
)
def test_density_is_met_within_a_point(percent, volume_cm3, device):
    (phantom,) = phantoms(seed=percent, density_percent=percent, volume_cm3=volume_cm3)
    mm3 = in_front_of_chest_wall(phantom.volume(0.4, device)).mm3_by_label()
    assert density_percent(mm3) == pytest.approx(percent, abs=1)
    assert (sum(mm3.values()) - mm3[Label.AIR]) / 1000 == pytest.approx(volume_cm3, rel=0.03)


def test_every_tissue_is_there_and_the_muscle_is_in_the_mlo_view(device):
    both = phantoms("CC,MLO", masses={"count": 1}, volume_cm3=400, benign_findings=5)
    cc, mlo = (phantom.volume(0.4, device) for phantom in both)
    assert set(mlo.mm3_by_label()) == set(codes.LABELS)
    assert mlo.mm3_by_label()[Label.MUSCLE] > 10_000 > 5 * cc.mm3_by_label().get(Label.MUSCLE, 0)
    for label in (Label.MASS, Label.NIPPLE):
        assert cc.mm3_by_label()[label] == pytest.approx(mlo.mm3_by_label()[label], rel=0.25)
    for labels in (cc.labels(), mlo.labels()):
        assert not labels[:, :, -1].any(), "the nipple is cut off"
    assert not cc.labels()[:, [0, -1], 4:].any()


def test_finer_voxels_show_the_same_breast_with_more_detail(device):
    tissue = phantoms(volume_cm3=150, density_percent=25)[0].tissue
    coarse = tissue.lattice(0.4)
    low_mm = coarse.low_mm + coarse.spacing_mm * (coarse.counts // 4 * 2 - 12)
    inset_mm, dense_shares, amounts = coarse.spacing_mm / 16, [], []
    for voxel_mm in (0.4, 0.1, 0.05):
        fine = tissue.lattice(voxel_mm)
        block = tissue.sample(
            fine.around(low_mm + inset_mm, low_mm + 24 * coarse.spacing_mm - inset_mm), device
        ).on_host()
        fat = (codes.PALETTE.shares * (codes.PALETTE.labels == Label.FAT)).sum(axis=1)
        dense_shares.append(1 - fat[block.voxels])
        amounts.append(Counter(block.mm3_by_label()))

    def binned(shares, side):
        count = len(shares) // side
        return shares.reshape(count, side, count, side, count, side).mean(axis=(1, 3, 5))

    draft, standard, fine = dense_shares
    assert np.corrcoef(binned(standard, 8).ravel(), binned(draft, 2).ravel())[0, 1] > 0.97
    assert np.corrcoef(binned(fine, 2).ravel(), standard.ravel())[0, 1] > 0.97
    assert draft.var() < standard.var() < fine.var()
    for finer in amounts[1:]:
        assert finer[Label.FAT] == pytest.approx(amounts[0][Label.FAT], rel=0.02)
        assert finer[Label.LIGAMENT] == pytest.approx(amounts[0][Label.LIGAMENT], rel=0.15)


@pytest.mark.parametrize("radius_mm", [0.1, 0.25, 1.0])
def test_a_tube_keeps_its_volume_however_thin(radius_mm):
    tube = Tubes.of([[3, 3.1, 4], [57, 20, 11.3]], [radius_mm] * 2, Label.DUCT).cut(2.5)
    block = Volume.of(np.full((40, 60, 150), codes.FAT, np.uint16), 0.4, (0, 0, 0), codes.PALETTE)
    TubePainter(tube).paint(block)
    assert block.mm3_by_label()[Label.DUCT] == pytest.approx(tube.volumes_mm3.sum(), rel=0.06)


@pytest.mark.parametrize("radius_mm", [0.12, 0.3, 1.0])
def test_specks_keep_their_volume_even_inside_a_mass(radius_mm):
    centres_mm = np.indices((5, 5, 5)).reshape(3, -1).T * 3.07 + 2
    specks = Tubes.balls(centres_mm, np.full(125, radius_mm), Label.CALCIFICATION)
    solid = codes.MASS << 12 | codes.FULL << 6 | codes.FAT
    block = Volume.of(np.full((42, 42, 42), solid, np.uint16), 0.4, (0, 0, 0), codes.PALETTE)
    TubePainter(specks).paint(block)
    mm3 = block.mm3_by_label()
    assert mm3[Label.CALCIFICATION] == pytest.approx(specks.volumes_mm3.sum(), rel=0.1)
    assert Label.FAT not in mm3


@pytest.mark.parametrize("margin", ["circumscribed", "spiculated"])
def test_size_is_the_cores_largest_diameter(margin):
    masses = {"count": 1, "size_mm": 12, "margin": margin, "stiffness_ratio": 30}
    (phantom,) = phantoms(masses=masses, volume_cm3=900)
    (mass,) = phantom.masses
    part = mass.part_of(phantom.tissue.lattice(0.2))
    block = Volume(np.full(part.shape, codes.FAT, np.uint16), part, codes.PALETTE)
    mass.paint_outline(block)
    points_mm = np.argwhere(block.labels() == Label.MASS) * part.spacing_mm[::-1]
    assert pdist(points_mm[ConvexHull(points_mm).vertices]).max() == pytest.approx(12, rel=0.06)


def test_a_right_breast_is_the_mirror_image_of_a_left_one():
    left, right = (
        phantoms("MLO", laterality=side, volume_cm3=200)[0].tissue.deformation for side in "LR"
    )
    points_mm = np.array([[20, 5, -8], [35, -10, 10.0]])
    assert right.to_compressed(points_mm) == pytest.approx(
        left.to_compressed(points_mm) * [1, -1, 1], abs=0.5
    )

"""The integrals along rays, against the same sum written with dense matrices."""

import numpy as np
import pytest

from victre_py.device.cpu import Cpu
from victre_py.volume.voxels import Volume
from victre_py.xray.primary import CUT_SPOT_VARIANCE, RayIntegrals
from victre_py.xray.scene import Panel, Pixels, Scene, Source
from victre_py.xray.spectrum import Spectrum

SOURCE_MM, SPOT_SIGMA_MM = np.array([0, 0, 600.0]), 0.5


def scene_of(pitch_mm):
    pixels = Pixels(95, -18, -10, pitch_mm, round(40 / pitch_mm), round(30 / pitch_mm))
    source = Source.collimated_to(pixels, Spectrum.line(20), SOURCE_MM, SPOT_SIGMA_MM)
    return Scene(source, Panel(pixels), {})


def random_block(dtype=np.uint8):
    """It overhangs the field along y, and a part of it is empty."""
    rng = np.random.default_rng(0)
    voxels = rng.integers(0, 256, (9, 101, 130)).astype(dtype)
    voxels[:, 20:50, :90] = 0
    return Volume.of(voxels, np.array([0.2, 0.25, 0.3]), (94, -5, 30)), rng.random((256, 8))


def shares(pixels, lattice, axis, z_mm):
    """[pixel, voxel]"""
    scale, offsets_mm = (600 - z_mm) / 610, pixels.centres_mm(axis)[:, None]
    widths_mm = np.sqrt(
        (pixels.pitch_mm * scale) ** 2
        + 12 * CUT_SPOT_VARIANCE * (SPOT_SIGMA_MM * (1 - scale)) ** 2
        + (offsets_mm / 610 * lattice.spacing_mm[2]) ** 2
    )
    faces_mm = np.linspace(lattice.low_mm[axis], lattice.high_mm[axis], lattice.counts[axis] + 1)
    return np.diff(((faces_mm - offsets_mm * scale) / widths_mm).clip(-0.5, 0.5))


@pytest.mark.parametrize("dtype, zero_is_clear", [(np.uint8, True), (np.uint16, False)])
@pytest.mark.parametrize("pitch_mm", [0.08, 0.3, 1.3, 30])
def test_each_pixel_has_the_mean_of_its_footprints(pitch_mm, dtype, zero_is_clear, device):
    scene, (block, per_value) = scene_of(pitch_mm), random_block(dtype)
    per_value[0] *= not zero_is_clear
    rays = RayIntegrals(scene, per_value, device)
    rays.add(block)
    expected_mm = 0
    for z, voxels in enumerate(block.voxels):
        along_x, along_y = (
            shares(scene.panel.pixels, block.lattice, axis, 30.15 + 0.3 * z) for axis in (0, 1)
        )
        expected_mm += 0.3 * along_y @ per_value.T[:, voxels] @ along_x.T
    paths_mm = np.concatenate(np.moveaxis(device.get(rays.paths), -1, 1))
    assert np.abs(paths_mm - expected_mm).max() < 5e-4


def test_a_block_cancels_itself_and_threads_do_not_matter():
    block, per_value = random_block()
    one, three = (RayIntegrals(scene_of(0.08), per_value, Cpu(threads)) for threads in (1, 3))
    one.add(block)
    three.add(block)
    assert one.paths.any() and (one.paths == three.paths).all()
    one.add(block, sign=-1)
    assert not one.paths.any()

"""The kernels on scenes with known answers."""

from dataclasses import replace

import numpy as np
import pytest
import xraylib
from scipy import stats

from victre_py import VictreError
from victre_py.device.cpu import Cpu
from victre_py.spec import Material
from victre_py.spec.draws import Key
from victre_py.spec.material import named_material
from victre_py.spec.system import Sheet
from victre_py.volume.voxels import Volume
from victre_py.xray.analog import transport
from victre_py.xray.bounds import dense_shadows, find_bounds
from victre_py.xray.cross_sections import (
    attenuation_per_mm,
    cosine_table,
    energy_absorption_cm2_per_g,
)
from victre_py.xray.primary import primary_of
from victre_py.xray.scene import VACUUM, Panel, Pixels, Scene, Slab, Source
from victre_py.xray.spectrum import Spectrum

WATER, CALCIUM = named_material("water"), named_material("calcification")
PIXELS = Pixels(0, -8, -10, 0.5, 32, 32)
EMPTY = Volume.of(np.zeros((1, 1, 1), np.uint8), 1)


def scene_of(materials, energy_kev=20, pixels=PIXELS, spectrum=None):
    source = Source.collimated_to(
        pixels, spectrum or Spectrum.line(energy_kev), np.array([0, 0, 600.0])
    )
    return Scene(source, Panel(pixels), materials)


def per_mm(material, energy_kev):
    return attenuation_per_mm(material, np.array([energy_kev]))[0]


def assert_modes_agree(scene, volume, device, photons=2_000_000, split=8):
    """By chi-square, pixel for pixel."""
    pixels = scene.panel.pixels
    fine = primary_of(scene.with_pixels(pixels.split(split)), volume, device).on_host()
    mean, variance = (
        part.reshape(pixels.rows, split, -1, split).sum(axis=(1, 3)) * photons for part in fine
    )
    counted = transport(scene, volume, photons, Key(1), device).primary_ev
    assert stats.chi2.sf(((counted - mean) ** 2 / variance).sum(), mean.size) > 1e-3


@pytest.mark.parametrize("as_slab", [False, True])
def test_beer_lambert(as_slab, device):
    scene, volume = scene_of({0: WATER}), Volume.of(np.zeros((4, 5, 5), np.uint8), 5)
    if as_slab:
        scene, volume = replace(scene_of({0: VACUUM}), slabs=(Slab(WATER, 5, 25),)), EMPTY
    expected_ev = 20_000 * np.exp(-20 * per_mm(WATER, 20))
    assert transport(scene, volume, 10**6, Key(0), device).primary_ev.sum() / 1e6 == pytest.approx(
        expected_ev, rel=0.007
    )
    assert primary_of(scene, volume, device).on_host().mean_ev.sum() == pytest.approx(
        expected_ev, rel=0.001
    )


def test_energy_is_conserved_in_a_thick_block(device):
    scene = scene_of({0: WATER}, 30, Pixels(499, -1, -10, 2, 1, 1))
    scene = replace(
        scene,
        source=Source.collimated_to(
            scene.panel.pixels, Spectrum.line(30), np.array([500, 0, 1200.0])
        ),
    )
    block = Volume.of(np.zeros((1, 1, 1), np.uint8), 1000)
    analog, weighted = (
        transport(scene, block, 200_000, Key(0), device, weighted=w).deposited_ev[0] / 200_000
        for w in (False, True)
    )
    assert 0.88 < analog / 30_000 < 0.97  # all but the backscatter
    assert weighted == pytest.approx(analog, rel=0.003)


def test_the_source_is_even_in_solid_angle_with_no_line_down_the_middle(device):
    wide, narrow = Pixels(0, -300, 0, 20, 20, 30), Pixels(0, -100, 0, 0.1, 1, 2000)
    for pixels in (wide, narrow):
        assert_modes_agree(scene_of({0: VACUUM}, pixels=pixels), EMPTY, device, 10_000_000, 2)


def test_specks_get_a_bound_of_their_own_and_cast_the_right_shadow(device):
    labels = np.zeros((40, 80, 80), np.uint8)
    for z, y, x in np.random.default_rng(0).integers(0, (36, 76, 76), (7, 3)):
        labels[z : z + 4, y : y + 4, x : x + 4] = 1
    volume = Volume.of(labels, 0.25)
    bounds = find_bounds(volume, np.array([[per_mm(WATER, 20), per_mm(CALCIUM, 20)]]), 0)
    assert bounds.per_mm.tolist() == [[per_mm(WATER, 20), per_mm(CALCIUM, 20)]]
    assert_modes_agree(scene_of({0: WATER, 1: CALCIUM}), volume, device, 4_000_000)


@pytest.mark.parametrize("clear_voxels, tolerance", [(0, 0.04), (20, 0.12)])
def test_specks_take_the_same_dose_under_one_bound(clear_voxels, tolerance, device, monkeypatch):
    """Where the beam's path is kept clear of specks, only scattered photons reach them."""
    labels = np.zeros((30, 60, 60), np.uint8)
    labels.flat[np.random.default_rng(0).choice(labels.size, 150)] = 1
    labels[:, 30 - clear_voxels // 2 : 30 + clear_voxels // 2] = 0
    scene = scene_of({0: WATER, 1: CALCIUM}, 30, Pixels(105, -8, -10, 16, 1, 1))
    volume = Volume.of(labels, 1, (80, -30, 0))
    local = transport(scene, volume, 4_000_000, Key(0), device, weighted=True)
    monkeypatch.setattr("victre_py.xray.bounds.DENSE_FACTOR", np.inf)
    single = transport(scene, volume, 1_000_000, Key(1), device, weighted=True)
    assert local.deposited_ev[1] / 4 == pytest.approx(single.deposited_ev[1], rel=tolerance)


def test_every_ray_from_the_spot_through_a_speck_ends_in_its_shadow():
    rng, labels = np.random.default_rng(0), np.zeros((50, 60, 70), np.uint8)
    labels.flat[rng.choice(labels.size, 40)] = 1
    volume = Volume.of(labels, np.array([0.5, 0.6, 1.0]), (60, -30, 0))
    source = replace(scene_of({}).source, spot_sigma_mm=2)
    floor, shadows = dense_shadows(volume, np.arange(256) == 1, source)
    corners = np.argwhere(labels)[:, ::-1] + rng.integers(0, 2, (500, 1, 3))
    through_mm = volume.lattice.low_mm + corners * volume.lattice.spacing_mm
    from_mm = source.position_mm + rng.choice([-4, 4], corners.shape) * [1, 1, 0]
    ends_mm = from_mm + (through_mm - from_mm) * 600 / (600 - through_mm[..., 2:])
    places = (ends_mm[..., :2] - [floor.low_x_mm, floor.low_y_mm]) / floor.pitch_mm
    columns, rows = places.clip(0, [floor.columns - 1, floor.rows - 1]).astype(int).T
    assert shadows[rows, columns].all() and shadows.mean() < 0.1


def test_a_hundred_materials_of_any_composition_with_k_edges(device):
    rng, symbols = (
        np.random.default_rng(0),
        ["H", "C", "O", "Ca", "Fe", "Zr", "Mo", "Ag", "I", "Gd"],
    )
    materials = {}
    for label in range(100):
        heavy = rng.uniform(0, 0.03)
        fractions = {"N": 1 - heavy, symbols[label % 10]: heavy}
        materials[label] = Material(density_g_cm3=rng.uniform(0.5, 1.5), mass_fractions=fractions)
    volume = Volume.of(rng.permutation(100).astype(np.uint8).reshape(4, 5, 5), 4)
    spectrum = Spectrum(np.arange(14.0, 40.1, 0.25), np.ones(104))
    assert_modes_agree(scene_of(materials, spectrum=spectrum), volume, device)


def test_an_unmapped_label_is_named(device):
    with pytest.raises(VictreError, match="labels with no material: 7"):
        transport(
            scene_of({0: WATER}), Volume.of(np.full((1, 1, 1), 7, np.uint8), 1), 1, Key(0), device
        )


@pytest.mark.parametrize("process", [0, 1])
def test_scattering_angles_follow_xraylibs_cross_sections(process):
    angles = np.linspace(0.005, np.pi, 3000)
    per_steradian = [
        (xraylib.DCS_Compt_CP, xraylib.DCS_Rayl_CP)[process]("H2O", 20.0, a) for a in angles
    ]
    cumulative = np.cumsum(per_steradian * np.sin(angles))
    quantiles = cosine_table(WATER, 30)[40, process]
    reached = np.interp(np.arccos(quantiles), angles, cumulative / cumulative[-1])
    assert reached == pytest.approx(np.linspace(0, 1, len(quantiles)), abs=0.004)


def test_air_absorbs_as_tg195_tabulates():
    ours = energy_absorption_cm2_per_g(named_material("air"), np.array([10.25, 20.25, 50.25]))
    assert ours == pytest.approx([4.41067, 0.521128, 0.0406804], rel=0.015)


def test_selenium_absorbs_by_energy_across_its_k_edge(device):
    selenium, shares = Sheet(material="Se", thickness_mm=0.2), []
    for energy_kev in (10, 12.4, 13, 20, 35):
        scene = scene_of({0: VACUUM}, energy_kev, Pixels(0, -50, -10, 100, 1, 1))
        scene = replace(scene, panel=replace(scene.panel, absorber=selenium))
        analog_ev = transport(scene, EMPTY, 400_000, Key(0), device).primary_ev.sum() / 400_000
        fine = scene.with_pixels(scene.panel.pixels.split(20))
        assert primary_of(fine, EMPTY, device).on_host().mean_ev.sum() == pytest.approx(
            analog_ev, rel=0.006
        )
        shares.append(analog_ev / (1000 * energy_kev))
    # Below the edge it is Beer's law; just above, nearly all is stopped and K photons escape.
    assert shares[1] == pytest.approx(
        -np.expm1(-xraylib.CS_Photo(34, 12.4) * selenium.material.density_g_cm3 * 0.02), rel=0.01
    )
    assert shares[0] > shares[1] > shares[2] < shares[3] > shares[4]


def test_the_result_does_not_depend_on_threads_or_batches():
    scene, volume = scene_of({0: WATER}), Volume.of(np.zeros((4, 5, 5), np.uint8), 5)
    other = Cpu(3)
    other.photons_per_launch = 7001
    first, second = (transport(scene, volume, 50_000, Key(3), device) for device in (Cpu(1), other))
    assert (
        first.scatter_ev == second.scatter_ev
    ).all() and first.deposited_ev == second.deposited_ev


def test_tallies_do_not_saturate(device):
    scene = scene_of({0: VACUUM}, 100, Pixels(0, -1, -10, 2, 1, 1))
    assert transport(scene, EMPTY, 2_000_000, Key(0), device).primary_ev.sum() == pytest.approx(
        2e11, rel=1e-4
    )


def test_a_volume_of_more_than_2_to_the_31_voxels(device):
    labels = np.zeros((1400, 1250, 1250), np.uint8)  # untouched pages take no memory
    labels[-20:, :625] = 1
    assert labels[:-20].size > 2**31
    scene = scene_of({0: VACUUM, 1: CALCIUM}, pixels=Pixels(0, -50, -10, 50, 1, 2))
    half_ev = transport(scene, Volume.of(labels, 0.1), 200_000, Key(0), device).primary_ev.ravel()
    assert half_ev[0] / half_ev[1] == pytest.approx(np.exp(-2 * per_mm(CALCIUM, 20)), rel=0.03)

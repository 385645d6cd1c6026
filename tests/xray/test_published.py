"""The checks of docs/figures.md, with its tolerances and as many photons as CI can afford."""

import subprocess
import sys
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest
from physics import PUBLISHED, agreement, detector, dose, grid, tg195

from victre_py.spec.draws import Key
from victre_py.xray.analog import transport
from victre_py.xray.primary import primary_of
from victre_py.xray.reference_scene import read_reference_scene

MCGPU = Path(__file__).parents[3] / "shared" / "mcgpu"


def test_tg195_case_1(device):
    assert tg195.case1(1_000_000, device) == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("angle_deg", [0, 15])
def test_tg195_case_3(angle_deg, device):
    """By `hybrid`'s two halves, which need far fewer photons than `analog`."""
    (scene, volume), photons = tg195.case3_scene(angle_deg), 15_000_000
    theirs = PUBLISHED["tg195"]["case3"][str(angle_deg)]
    tally = transport(scene, volume, photons, Key(0), device, weighted=True)
    inside_ev = np.array(
        [ev for label, ev in tally.deposited_ev.items() if label >= tg195.INTERIOR]
    )
    assert inside_ev.sum() / photons == pytest.approx(theirs["breast"][0], rel=0.01)
    assert inside_ev[1:] / photons == pytest.approx(theirs["volumes"], rel=0.02)
    assert tg195.in_regions(tally.scatter_ev).sum() / photons == pytest.approx(
        sum(theirs["scatter"]), rel=0.04
    )
    fine_ev = (
        primary_of(scene.with_pixels(scene.panel.pixels.split(20)), volume, device)
        .on_host()
        .mean_ev
    )
    primary_ev = tg195.in_regions(fine_ev.reshape(26, 20, 14, 20).sum(axis=(1, 3)))
    assert primary_ev == pytest.approx(theirs["primary"], rel=0.02)


def test_dance(device):
    assert dose.dance_ratios(500_000, device) == pytest.approx(1, abs=0.1)


def test_automatic_exposure():
    doses_mgy = dose.automatic_doses_mgy("auto")
    assert len(doses_mgy) == 2 and all(0.8 <= mgy <= 1.5 for mgy in doses_mgy)


def test_grid(device):
    ratios = grid.transmission_ratios(500_000, device)
    assert len(ratios) > 12 and ratios == pytest.approx(1, abs=0.05)


def test_mtf_in_both_modes(device):
    analog, hybrid = detector.mtf("analog", 3e6, device), detector.mtf("hybrid", 3e7, device)
    assert hybrid == pytest.approx(analog, rel=0.05)
    for values in (analog, hybrid):
        assert detector.half_frequency_per_mm(values) == pytest.approx(4.3, rel=0.15)


def test_noise_power_in_both_modes(device):
    analog, hybrid = (detector.noise_power(mode, 1.5e7, device) for mode in ("analog", "hybrid"))
    assert hybrid == pytest.approx(analog, rel=0.05)


def test_variance_is_linear_in_dose(device):
    assert detector.variance_ratios("hybrid", 3e9, device) == pytest.approx(1, abs=0.02)


def test_mean_in_both_modes(device):
    ratios = agreement.hybrid_over_analog(40_000_000, device)
    assert (ratios[:-1].mean(), ratios[-1]) == pytest.approx((1, 1), abs=0.01)


@pytest.mark.skipif(not MCGPU.exists(), reason="MC-GPU's results are not at hand")
@pytest.mark.parametrize(
    "name", ["breast-w28", "breast-w28-tilt25", "glandular-40mm-20kev", "layered-60mm-w28"]
)
def test_mcgpu(name, tmp_path, device):
    scene = MCGPU / "scenes" / f"{name}.json"
    np.savez(
        tmp_path / "result.npz",
        **asdict(read_reference_scene(scene).image("hybrid", 8_000_000, device)),
    )
    assert (
        subprocess.run(
            [sys.executable, MCGPU / "compare.py", scene, tmp_path / "result.npz"]
        ).returncode
        == 0
    )

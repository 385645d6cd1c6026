import numpy as np
import pytest
from scipy import stats

from victre_py.spec.draws import Key
from victre_py.xray.noise import normal_like
from victre_py.xray.resampling import binned, unbinned


def test_noise_is_normal_white_and_keyed(device):
    image = device.zeros((501, 499), np.float32)
    first, again, other = (device.get(normal_like(image, Key(seed))) for seed in (0, 0, 1))
    assert (first == again).all() and first.all()
    assert stats.kstest(first.ravel(), "norm").pvalue > 0.001
    for neighbours in (other, np.roll(first, 1, 0), np.roll(first, 1, 1)):
        assert abs((first * neighbours).mean()) < 4 / first.size**0.5


def test_a_ramp_survives_binning_though_pixels_are_left_over(device):
    ramp = np.add.outer(2 * np.arange(43), np.arange(30)).astype(np.float32)
    coarse = binned(device.put(ramp), 4)
    assert coarse.shape == (10, 7)
    restored = device.get(unbinned(coarse, 4, ramp.shape, device))
    assert restored[2:38, 2:26] == pytest.approx(ramp[2:38, 2:26], abs=1e-4)
    assert restored[-1, -1] == coarse[-1, -1]

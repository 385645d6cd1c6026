import numpy as np
import pytest
from scipy.interpolate import NdBSpline

from victre_py.compression.splines import DEGREE, SplineBox


def test_a_spline_is_scipys_inside_its_box_and_beyond():
    rng = np.random.default_rng(0)
    box = SplineBox(np.array([0.0, -40, 5]), np.array([90.0, 70, 50]), (4, 6, 5))
    controls_mm = box.identity() + rng.normal(0, 3, (box.numbers.size, 3))
    points_mm = rng.uniform(box.low_mm - 5, box.high_mm + 5, (50, 10, 3))
    expected_mm = NdBSpline(tuple(box.knots), controls_mm[box.numbers], DEGREE)(points_mm)
    assert box.spline(controls_mm)(points_mm) == pytest.approx(expected_mm, abs=1e-9)

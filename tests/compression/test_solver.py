import meshio
import numpy as np
import pytest
from scipy.optimize import minimize_scalar

import victre_py
from victre_py import VictreError
from victre_py.compression.body import Body
from victre_py.compression.elasticity import BULK, LAME
from victre_py.compression.mesh import write_mesh
from victre_py.compression.solver import SHEAR_MODULUS_N_MM2, Solver
from victre_py.device import open_device

BLOCK = Body(
    lambda p: np.full(p.shape[:-1], 1e3), np.array([0, -40.0, -50]), np.array([60, 40.0, 50])
)
HALF_BALL = Body(
    lambda p: 60 - np.linalg.norm(p, axis=-1), np.array([0, -61.0, -61]), np.array([61, 61.0, 61])
)


def test_a_block_spreads_evenly_with_the_force_of_the_closed_form():
    state = Solver(BLOCK, (2, 2, 2), spread_stiffness=1e-6).to_thickness(50)
    points_mm = BLOCK.lattice_mm(10).reshape(-1, 3)
    moved_mm = state.box.spline(state.controls_mm)(points_mm)
    squeeze = np.ptp(moved_mm[:, 2]) / 100

    def energy(side, squeeze):
        j = side**2 * squeeze
        return (
            side**2
            + squeeze**2 / 2
            - np.log(j)
            + LAME / 2 * np.log(j) ** 2
            + BULK / 2 * (j - 1) ** 2
        )

    side = minimize_scalar(energy, bounds=(1, 2), args=(squeeze,), options={"xatol": 1e-10}).x
    stress = (energy(side, squeeze - 1e-6) - energy(side, squeeze + 1e-6)) / 2e-6
    assert squeeze == pytest.approx(0.5, abs=0.003)
    assert moved_mm == pytest.approx(points_mm * [side, side, squeeze] + [0, 0, 25], abs=0.05)
    assert state.force_n == pytest.approx(SHEAR_MODULUS_N_MM2 * stress * 60 * 80, rel=0.005)
    # And so close to that of an incompressible solid.
    assert stress == pytest.approx(squeeze**-2 - squeeze, rel=0.02)


def test_refinement_converges():
    points_mm = HALF_BALL.lattice_mm(8).reshape(-1, 3)
    points_mm = points_mm[HALF_BALL.depth_mm(points_mm) > 0]
    states = [
        Solver(HALF_BALL, cells).to_thickness(60)
        for cells in [(1, 2, 2), (2, 3, 3), (4, 5, 5), (6, 9, 9)]
    ]
    *coarse, finest = (state.box.spline(state.controls_mm)(points_mm) for state in states)
    errors_mm = [np.sqrt(((moved - finest) ** 2).sum(axis=1).mean()) for moved in coarse]
    assert errors_mm[0] > 1.4 * errors_mm[1] > 1.4**2 * errors_mm[2]
    assert errors_mm[2] < 1
    assert states[2].force_n == pytest.approx(states[3].force_n, rel=0.05)


def test_force_and_thickness_are_two_ways_to_one_state():
    solver = Solver(HALF_BALL, (3, 4, 4))
    # Beyond about 120 N the ball has two more states: it rolls over, to either side.
    light, firm = solver.to_force(50), solver.to_force(100)
    assert (light.force_n, firm.force_n) == pytest.approx((50, 100), rel=0.011)
    assert firm.thickness_mm < light.thickness_mm
    assert solver.to_thickness(firm.thickness_mm).force_n == pytest.approx(100, rel=0.02)


@pytest.mark.parametrize("thickness_mm", [15, 125])
def test_an_impossible_thickness_is_refused(thickness_mm):
    with pytest.raises(VictreError, match=f"120 mm thick.* not to {thickness_mm} mm"):
        Solver(HALF_BALL, (2, 2, 2)).to_thickness(thickness_mm)


@pytest.mark.parametrize("side", ["L", "R"])
def test_inverse_map_and_mesh(tmp_path, side):
    spec = {"views": "MLO", "outputs": "mesh", "breast": {"laterality": side}}
    deformation = victre_py.generate(spec)[0].images[0].phantom.tissue.deformation
    middle_mm = deformation.breast_mm.mean(axis=0)
    axes_mm = [centre + np.linspace(-15, 15, 5) for centre in middle_mm]
    lattice_mm = np.stack(np.meshgrid(*axes_mm[::-1], indexing="ij")[::-1], axis=-1)
    assert deformation.to_compressed(
        deformation.to_breast(*axes_mm, open_device("cpu"))
    ) == pytest.approx(lattice_mm, abs=0.05)

    write_mesh(tmp_path / "mesh.vtu", deformation)
    mesh = meshio.read(tmp_path / "mesh.vtu")
    assert mesh.cell_data["jacobian"][0] == pytest.approx(1, abs=0.25)
    corners_mm = mesh.points[mesh.cells_dict["hexahedron"]]
    assert np.linalg.det(corners_mm[:, [1, 3, 4]] - corners_mm[:, :1]).min() > 0

"""The map between a breast at rest and the same breast between the plates, both ways."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import solveh_banded

from victre_py.anatomy.outline import Outline
from victre_py.anatomy.plan import CompressionPlan
from victre_py.compression.bands import add_squares, as_band
from victre_py.compression.body import Body
from victre_py.compression.pose import Pose, posed_body
from victre_py.compression.solver import Solver
from victre_py.compression.splines import Spline, SplineBox
from victre_py.device import Device
from victre_py.jit import Sweep, Task, unravelled
from victre_py.spec.job import View

CELLS: dict[View, tuple[int, int, int]] = {"CC": (4, 5, 5), "MLO": (4, 6, 5)}
INVERSE_CELLS = (9, 13, 6)
INVERSE_SMOOTHING = 1e-3
SHELL_MM = 2.5  # the inverse is fitted this far beyond the skin
NIPPLE_ROOM_MM = 9
USABLE_FIELD = 0.86  # the rest is for magnification, and a margin
GRADIENT_STEP_MM = 0.01
IN_FIELD_FROM_MM = 10  # in front of the chest wall


@dataclass(frozen=True, eq=False)
class Deformation:
    """Compressed, x starts at the chest wall, y at the field's middle and z at the support."""

    pose: Pose
    body: Body
    forward: Spline  # from the posed body
    thickness_mm: float
    force_n: float
    tissue_mm: np.ndarray  # points all through the compressed tissue, and just outside it
    breast_mm: np.ndarray  # those that the field must cover
    cut_mm: np.ndarray  # those where the body is cut off, at the armpit
    inverse_box: SplineBox
    inverse_controls_mm: np.ndarray  # [x, y, z, 3], in the breast's frame

    def to_compressed(self, points_mm: np.ndarray) -> np.ndarray:
        return self.forward(self.pose.to_machine(points_mm))

    def gradient(self, points_mm: np.ndarray) -> np.ndarray:
        """[..., 3, 3]: the derivative of `to_compressed`."""
        ahead_mm, behind_mm = (
            self.to_compressed(points_mm[..., None, :] + step_mm * np.eye(3))
            for step_mm in (GRADIENT_STEP_MM, -GRADIENT_STEP_MM)
        )
        return (ahead_mm - behind_mm).mT / (2 * GRADIENT_STEP_MM)

    def placed(self, half_field_mm: float) -> "Deformation":
        """In the field's middle; for MLO, with its edge as far into the armpit as can be."""
        y_mm = self.breast_mm[:, 1]
        shift_mm = np.array([0, -(y_mm.min() + y_mm.max()) / 2, 0])
        if self.pose.armpit_y_mm is not None:
            outward = np.sign(self.pose.armpit_y_mm)
            cut_mm, lowest_mm = (outward * self.cut_mm[:, 1]).min(), (outward * y_mm).min()
            # A long breast goes further up, but no further than to the middle.
            least_mm = min(-USABLE_FIELD * half_field_mm - lowest_mm, outward * shift_mm[1])
            shift_mm[1] = outward * max(half_field_mm - cut_mm, least_mm)
        box = self.inverse_box
        return replace(
            self,
            forward=replace(self.forward, controls_mm=self.forward.controls_mm + shift_mm),
            tissue_mm=self.tissue_mm + shift_mm,
            breast_mm=self.breast_mm + shift_mm,
            cut_mm=self.cut_mm + shift_mm,
            inverse_box=SplineBox(box.low_mm + shift_mm, box.high_mm + shift_mm, INVERSE_CELLS),
        )

    def to_breast(
        self, x_mm: np.ndarray, y_mm: np.ndarray, z_mm: np.ndarray, device: Device
    ) -> np.ndarray:
        """[z, y, x, 3] for a regular lattice, on which the spline separates by axis."""
        along_x, along_y, along_z = map(self.inverse_box.along, range(3), (x_mm, y_mm, z_mm))
        by_z = np.tensordot(along_z, self.inverse_controls_mm, (1, 2))  # [z, x, y, 3]
        lines_mm = np.ascontiguousarray((along_y @ by_z).swapaxes(1, 2))
        points_mm = device.zeros((len(z_mm), len(y_mm), len(x_mm), 3), float)
        device.sweep(_along_lines, points_mm.size // 3, lines_mm, along_x, points_mm)
        return points_mm


@Sweep
def _along_lines(
    task: Task, lines_mm: np.ndarray, along_x: np.ndarray, points_mm: np.ndarray
) -> None:
    k, j, i = unravelled(task.number, points_mm.shape[1], points_mm.shape[2])
    controls_mm, weights = lines_mm[k, j], along_x[i]
    x = y = z = 0.0
    for n in range(len(weights)):
        x += weights[n] * controls_mm[n, 0]
        y += weights[n] * controls_mm[n, 1]
        z += weights[n] * controls_mm[n, 2]
    point_mm = points_mm[k, j, i]
    point_mm[0], point_mm[1], point_mm[2] = x, y, z


def compress(outline: Outline, pose: Pose, plan: CompressionPlan) -> Deformation:
    """The result is yet to be `placed` in a field."""
    body = posed_body(outline, pose)
    solver = Solver(body, CELLS[pose.view])
    if plan.force_n is None:
        state = solver.to_thickness(plan.thickness_mm[pose.view])
    else:
        state = solver.to_force(plan.force_n)

    posed_mm = body.lattice_mm(outline.radius_mm / 14).reshape(-1, 3)
    posed_mm = posed_mm[body.depth_mm(posed_mm) > -SHELL_MM]
    forward = state.box.spline(state.controls_mm)
    tissue_mm, rest_mm = forward(posed_mm), pose.to_breast(posed_mm)

    low_mm = np.array([0, tissue_mm[:, 1].min() - NIPPLE_ROOM_MM, -SHELL_MM])
    high_mm = np.array(
        [*(tissue_mm[:, :2].max(axis=0) + NIPPLE_ROOM_MM), state.thickness_mm + SHELL_MM]
    )
    box = SplineBox(low_mm, high_mm, INVERSE_CELLS)
    inverse_mm = _fit(box, tissue_mm, rest_mm)[box.numbers]
    return Deformation(
        pose,
        body,
        forward,
        float(state.thickness_mm),
        state.force_n,
        tissue_mm,
        tissue_mm[rest_mm[:, 0] > IN_FIELD_FROM_MM],
        tissue_mm[posed_mm[:, 1] == pose.armpit_y_mm],
        box,
        inverse_mm,
    )


def _fit(box: SplineBox, points_mm: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Least squares. The smoothing carries the map straight on where there are no points."""
    basis, count = box.basis(points_mm), box.numbers.size
    band = as_band(INVERSE_SMOOTHING * box.bending(), box.bandwidth)
    add_squares(band, basis.controls, basis.weights, np.ones(len(points_mm)))
    sums = np.stack([basis.spread(column, count) for column in values.T], axis=1)
    return solveh_banded(band.T, sums, lower=True)

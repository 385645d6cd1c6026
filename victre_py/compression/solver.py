"""Squeezes a body between two rigid, frictionless plates at z = 0 and z = thickness."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import LinAlgError, cho_solve_banded, cholesky_banded

from victre_py.compression.bands import add_squares, as_band
from victre_py.compression.body import Body
from victre_py.compression.elasticity import Elasticity, Strain
from victre_py.compression.splines import Basis, SplineBox
from victre_py.errors import VictreError

# Tissue and skin as one. It makes the median breast take about 115 N.
SHEAR_MODULUS_N_MM2 = 0.0068
CONTACT_STIFFNESS = 60.0  # pressure for each mm that skin sinks into a plate
BENDING = 0.01  # for each mm of cell size; without it, cells with little tissue fold
# Springs on the wall's midline, for each mm of it: against spreading, and against rolling.
SPREAD_STIFFNESS = 1.0
ROLL_STIFFNESS = 2.0
MIDLINE_POINTS = 32
MOST_HESSIANS = 120
STEPS_PER_HESSIAN = 15
LEAST_DAMPING = 1e-6  # of the Hessian's diagonal, which covers its rounding
ENERGY_TOLERANCE = 2e-6
FORCE_TOLERANCE = 0.01
THINNEST_SHARE = 0.24  # of the uncompressed thickness
THICKEST_SHARE = 0.95


@dataclass(frozen=True, eq=False)
class Equilibrium:
    box: SplineBox
    controls_mm: np.ndarray
    thickness_mm: float
    force_n: float


class _Springs(NamedTuple):
    """They pull points along one axis."""

    points: Basis
    axis: int
    stiffnesses: np.ndarray
    extensions_mm: np.ndarray
    taut: np.ndarray  # skin is not, unless it touches a plate


class _State(NamedTuple):
    controls_mm: np.ndarray
    energy: float
    gradient: np.ndarray
    strain: Strain
    springs: list[_Springs]


class Solver:
    """Tissue slides on the chest wall. Springs on the wall's midline stand for the skin."""

    def __init__(
        self, body: Body, cells: tuple[int, int, int], spread_stiffness: float = SPREAD_STIFFNESS
    ) -> None:
        self._box = box = SplineBox(body.low_mm, body.high_mm, cells)
        self._elasticity = Elasticity(body, box)
        skin_mm, areas_mm2 = body.skin(box)
        self._skin = box.basis(skin_mm)
        self._contact = CONTACT_STIFFNESS * areas_mm2
        self.free_thickness_mm = float(np.ptp(skin_mm[..., 2]))
        self._middle_mm = skin_mm[..., 2].min() + self.free_thickness_mm / 2
        wall_y_mm = skin_mm[skin_mm[:, 0] == 0, 1]
        y_mm, step_mm = np.linspace(wall_y_mm.min(), wall_y_mm.max(), MIDLINE_POINTS, retstep=True)
        midline_mm = np.outer(y_mm, [0, 1, 0]) + np.array([0, 0, self._middle_mm])
        self._midline, self._midline_y_mm = box.basis(midline_mm), midline_mm[:, 1]
        self._holds = np.outer([spread_stiffness, ROLL_STIFFNESS], np.full(MIDLINE_POINTS, step_mm))
        self._bending = BENDING * box.cell_mm.mean() * box.bending()
        # The Hessian only steers the steps, so single precision does for it.
        band = as_band(sparse.kron(self._bending, np.eye(3)), 3 * box.bandwidth)
        self._fixed_band = band.astype(np.float32)
        # A stiff spring on each of the wall's control points is a constraint, to rounding.
        self._on_wall = box.numbers[0].ravel()
        self._fixed_band[3 * self._on_wall, 0] += 1e12

    def to_thickness(self, thickness_mm: float, near: Equilibrium | None = None) -> Equilibrium:
        if not THINNEST_SHARE <= thickness_mm / self.free_thickness_mm <= THICKEST_SHARE:
            raise VictreError(
                f"this breast is {self.free_thickness_mm:.0f} mm thick, and can be compressed to "
                f"between {THINNEST_SHARE * self.free_thickness_mm:.0f} and "
                f"{THICKEST_SHARE * self.free_thickness_mm:.0f} mm, not to {thickness_mm:.0f} mm"
            )
        # Start from the squeeze that keeps the volume.
        if near is None:
            start_mm = self._box.identity() + np.array(
                [0, 0, self.free_thickness_mm / 2 - self._middle_mm]
            )
            squeeze = thickness_mm / self.free_thickness_mm
        else:
            start_mm, squeeze = near.controls_mm, thickness_mm / near.thickness_mm
        controls_mm = self._relax(start_mm * squeeze ** np.array([-0.5, -0.5, 1]), thickness_mm)
        sunk_mm = self._sunk_mm(controls_mm, thickness_mm)
        force_n = SHEAR_MODULUS_N_MM2 * (self._contact * np.abs(sunk_mm)).sum() / 2
        return Equilibrium(self._box, controls_mm, thickness_mm, float(force_n))

    def to_force(self, force_n: float) -> Equilibrium:
        """The secant method, on the logarithms of force and thickness."""
        limits_mm = (
            np.array([THINNEST_SHARE + 1e-6, THICKEST_SHARE - 1e-6]) * self.free_thickness_mm
        )
        state, slope = self.to_thickness(0.45 * self.free_thickness_mm), -3.0
        for _ in range(12):
            miss = np.log(force_n / state.force_n)
            if abs(miss) < FORCE_TOLERANCE:
                return state
            next_mm = float(np.clip(state.thickness_mm * np.exp(miss / slope), *limits_mm))
            if next_mm == state.thickness_mm:
                break
            before, state = state, self.to_thickness(next_mm, state)
            slope = np.log(state.force_n / before.force_n) / np.log(next_mm / before.thickness_mm)
        raise VictreError(
            f"this breast cannot be compressed with {force_n:.0f} N: "
            f"it reaches its limit of {state.thickness_mm:.0f} mm at {state.force_n:.0f} N"
        )

    def _sunk_mm(self, controls_mm: np.ndarray, thickness_mm: float) -> np.ndarray:
        z_mm = self._skin.at(controls_mm[:, 2])
        return z_mm - z_mm.clip(0, thickness_mm)

    def _springs(self, controls_mm: np.ndarray, thickness_mm: float) -> list[_Springs]:
        sunk_mm = self._sunk_mm(controls_mm, thickness_mm)
        springs = [_Springs(self._skin, 2, self._contact, sunk_mm, sunk_mm != 0)]
        targets_mm = self._midline_y_mm, thickness_mm / 2
        for axis, stiffnesses, target_mm in zip((1, 2), self._holds, targets_mm, strict=True):
            off_mm = self._midline.at(controls_mm[:, axis]) - target_mm
            springs.append(_Springs(self._midline, axis, stiffnesses, off_mm, stiffnesses > 0))
        return springs

    def _state(self, controls_mm: np.ndarray, thickness_mm: float) -> _State:
        strain, bending = self._elasticity.strain(controls_mm), self._bending @ controls_mm
        energy = strain.energy + np.vdot(controls_mm, bending) / 2
        gradient = strain.gradient + bending
        springs = self._springs(controls_mm, thickness_mm)
        for points, axis, stiffnesses, extensions_mm, _ in springs:
            forces = stiffnesses * extensions_mm
            energy += forces @ extensions_mm / 2
            gradient[:, axis] += points.spread(forces, len(gradient))
        gradient[self._on_wall, 0] = 0
        return _State(controls_mm, energy, gradient, strain, springs)

    def _factor(self, state: _State, exactness: float, damping: float) -> np.ndarray:
        """Cholesky's, of the Hessian."""
        band = self._fixed_band.copy()
        self._elasticity.add_hessian(state.strain, band, exactness)
        for points, axis, stiffnesses, _, taut in state.springs:
            controls, weights = points.of(taut)
            add_squares(band, 3 * controls + axis, weights, stiffnesses[taut])
        band[:, 0] *= 1 + damping
        return cholesky_banded(band.T, True, lower=True, check_finite=False)

    def _search(self, state: _State, step_mm: np.ndarray, thickness_mm: float) -> _State | None:
        """Shortens a step until it lowers the energy."""
        fall, length = -np.vdot(step_mm, state.gradient), 1.0
        while length > 1e-6:
            trial = self._state(state.controls_mm + length * step_mm, thickness_mm)
            if trial.energy < state.energy - 1e-4 * length * fall:
                return trial
            # To the least of a parabola, within limits.
            excess = trial.energy - state.energy + length * fall
            length *= 0.5 if np.isinf(excess) else np.clip(length * fall / (2 * excess), 0.1, 0.5)
        return None

    def _relax(self, controls_mm: np.ndarray, thickness_mm: float) -> np.ndarray:
        """Newton's method. A Hessian costs as much as ten steps, so L-BFGS makes each one last."""
        state, exactness, damping = self._state(controls_mm, thickness_mm), 0.0, LEAST_DAMPING
        for _ in range(MOST_HESSIANS):
            try:
                factor = self._factor(state, exactness, damping)
            except LinAlgError:
                if not exactness:  # then only rounding can have made it indefinite
                    damping *= 10
                exactness = max(exactness - 0.5, 0)
                continue
            start, secants = state, list[tuple[np.ndarray, np.ndarray]]()
            for _ in range(STEPS_PER_HESSIAN):
                step_mm = -_solve(factor, secants, state.gradient)
                if -np.vdot(step_mm, state.gradient) < ENERGY_TOLERANCE * state.energy:
                    if state is start:  # only a fresh Hessian is trusted to say so
                        return state.controls_mm
                    break
                if not (after := self._search(state, step_mm, thickness_mm)):
                    break
                moved_mm = after.controls_mm - state.controls_mm
                change = after.gradient - state.gradient
                if np.vdot(moved_mm, change) > 0:
                    secants.append((moved_mm, change))
                state = after
            if state is start:
                break
            exactness = min(exactness + 0.25, 1)
        raise VictreError(f"the compression to {thickness_mm:.0f} mm found no equilibrium")


def _solve(
    factor: np.ndarray, secants: list[tuple[np.ndarray, np.ndarray]], forces: np.ndarray
) -> np.ndarray:
    """With the factored Hessian, updated by BFGS for each step and its change in the gradient."""
    if not secants:
        flat = forces.ravel().astype(factor.dtype)
        flat_mm = cho_solve_banded((factor, True), flat, check_finite=False)
        return flat_mm.reshape(-1, 3).astype(float)
    moved_mm, change = secants[-1]
    curvature = np.vdot(moved_mm, change)
    along = np.vdot(moved_mm, forces) / curvature
    rest_mm = _solve(factor, secants[:-1], forces - along * change)
    return rest_mm + (along - np.vdot(change, rest_mm) / curvature) * moved_mm

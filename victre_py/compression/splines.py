"""Cubic B-splines on a box."""

import math
from dataclasses import dataclass
from functools import cache, cached_property, reduce
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.interpolate import BSpline

from victre_py.jit import compiled

DEGREE = 3
SUPPORT = (DEGREE + 1) ** 3


class Basis(NamedTuple):
    """For each point, the 64 control points that move it, in rising order, and their weights."""

    controls: np.ndarray
    weights: np.ndarray

    def at(self, values: np.ndarray) -> np.ndarray:
        """From one value for each control point, to one for each point."""
        return _gather(self.controls, self.weights, np.ascontiguousarray(values))

    def spread(self, amounts: np.ndarray, controls: int) -> np.ndarray:
        """The transpose of `at`."""
        return _scatter(self.controls, self.weights, np.ascontiguousarray(amounts), controls)

    def of(self, which: np.ndarray) -> "Basis":
        return Basis(self.controls[which], self.weights[which])


@dataclass(frozen=True, eq=False)
class SplineBox:
    """Clamped. Control points are numbered [y][x][z]: the longest axis first keeps bands narrow."""

    low_mm: np.ndarray
    high_mm: np.ndarray
    cells: tuple[int, int, int]

    @cached_property
    def knots(self) -> list[np.ndarray]:
        edges = map(np.linspace, self.low_mm, self.high_mm, np.add(self.cells, 1))
        return [np.pad(along, DEGREE, "edge") for along in edges]

    @cached_property
    def cell_mm(self) -> np.ndarray:
        return (self.high_mm - self.low_mm) / self.cells

    @cached_property
    def numbers(self) -> np.ndarray:
        """[x, y, z]"""
        x, y, z = np.add(self.cells, DEGREE)
        return np.arange(x * y * z).reshape(y, x, z).swapaxes(0, 1)

    @property
    def bandwidth(self) -> int:
        return int(self.numbers[DEGREE, DEGREE, DEGREE]) + 1

    def greville_mm(self, axis: int) -> np.ndarray:
        return np.convolve(self.knots[axis][1:-1], np.ones(DEGREE) / DEGREE, "valid")

    def identity(self) -> np.ndarray:
        """The control points of the map that moves nothing."""
        points_mm = np.empty((self.numbers.size, 3))
        points_mm[self.numbers] = lattice_points(*map(self.greville_mm, range(3)))
        return points_mm

    def along(self, axis: int, positions_mm: np.ndarray, derivative: bool = False) -> np.ndarray:
        """[position, control]: every basis function of one axis."""
        cell_mm = self.cell_mm[axis]
        places = (positions_mm - self.low_mm[axis]) / cell_mm
        return _functions(self.cells[axis])(places, int(derivative)) / cell_mm**derivative

    def basis(self, points_mm: np.ndarray, derivative_axis: int | None = None) -> Basis:
        cells = ((points_mm - self.low_mm) // self.cell_mm).clip(0, np.subtract(self.cells, 1))
        local = cells.astype(int)[..., None] + np.arange(DEGREE + 1)
        x, y, z = (
            np.take_along_axis(
                self.along(axis, points_mm[:, axis], axis == derivative_axis), local[:, axis], 1
            )
            for axis in range(3)
        )
        weights = (y[:, :, None] * x[:, None])[..., None] * z[:, None, None]
        offsets = np.sort(self.numbers[: DEGREE + 1, : DEGREE + 1, : DEGREE + 1], axis=None)
        firsts = self.numbers[tuple(local[..., 0].T)]
        return Basis(firsts[:, None] + offsets, weights.reshape(-1, SUPPORT))

    def spline(self, controls_mm: np.ndarray) -> "Spline":
        return Spline(self, controls_mm[self.numbers])

    def bending(self) -> sparse.csr_array:
        """The sum of squared second differences of control values. Affine maps cost nothing."""
        return _bending(self.cells)


@dataclass(frozen=True, eq=False)
class Spline:
    """A map from points to points. Beyond the box, the outermost cells' cubics carry on."""

    box: SplineBox
    controls_mm: np.ndarray  # [x, y, z, 3]

    def __call__(self, points_mm: np.ndarray) -> np.ndarray:
        """SciPy's NdBSpline gives the same, in ten times as long."""
        box, flat_mm = self.box, np.ascontiguousarray(points_mm, float).reshape(-1, 3)
        cubics = tuple(map(_cubics, box.cells))
        mapped_mm = _map(self.controls_mm, cubics, box.low_mm, 1 / box.cell_mm, flat_mm)
        return mapped_mm.reshape(points_mm.shape)


@cache
def _functions(cells: int) -> BSpline:
    """All the basis functions of an axis whose cells are 1 long."""
    return BSpline(np.pad(np.arange(cells + 1.0), DEGREE, "edge"), np.eye(cells + DEGREE), DEGREE)


@cache
def _cubics(cells: int) -> np.ndarray:
    """[cell][power][function]: the four that are not 0 in a cell, from its start."""
    starts, powers = np.arange(cells), range(DEGREE + 1)
    taylor = np.stack([_functions(cells)(starts, n) / math.factorial(n) for n in powers], axis=1)
    return np.array([taylor[cell, :, cell : cell + DEGREE + 1] for cell in starts])


@compiled
def _map(
    controls_mm: np.ndarray,
    cubics: tuple[np.ndarray, ...],
    low_mm: np.ndarray,
    cells_per_mm: np.ndarray,
    points_mm: np.ndarray,
) -> np.ndarray:
    mapped_mm, weights, cell = np.empty_like(points_mm), np.empty((3, 4)), np.empty(3, np.uint64)
    for point in range(len(points_mm)):
        for axis in range(3):
            place = (points_mm[point, axis] - low_mm[axis]) * cells_per_mm[axis]
            cell[axis] = min(max(int(place), 0), len(cubics[axis]) - 1)
            t, c = place - cell[axis], cubics[axis][cell[axis]]
            for a in range(4):
                weights[axis, a] = c[0, a] + t * (c[1, a] + t * (c[2, a] + t * c[3, a]))
        x = y = z = 0.0
        for a in range(4):
            for b in range(4):
                line_mm = controls_mm[cell[0] + np.uint64(a), cell[1] + np.uint64(b)]
                for n in range(4):
                    weight, k = (
                        weights[0, a] * weights[1, b] * weights[2, n],
                        cell[2] + np.uint64(n),
                    )
                    x, y, z = (
                        x + weight * line_mm[k, 0],
                        y + weight * line_mm[k, 1],
                        z + weight * line_mm[k, 2],
                    )
        mapped_mm[point, 0], mapped_mm[point, 1], mapped_mm[point, 2] = x, y, z
    return mapped_mm


@cache
def _bending(cells: tuple[int, int, int]) -> sparse.csr_array:
    """It does not depend on the size of the box."""
    box = SplineBox(np.zeros(3), np.array(cells, float), cells)
    terms = []
    for axis in range(3):
        greville_mm = box.greville_mm(axis)
        slopes = np.diff(np.eye(len(greville_mm)), axis=0) / np.diff(greville_mm)[:, None]
        seconds = np.diff(slopes, axis=0)
        factors = [
            seconds.T @ seconds if other == axis else np.eye(cells[other] + DEGREE)
            for other in (1, 0, 2)
        ]
        terms.append(reduce(sparse.kron, map(sparse.csr_array, factors)))
    return sparse.csr_array(sum(terms))


def lattice_points(*axes: np.ndarray) -> np.ndarray:
    return np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1)


@compiled
def _gather(controls: np.ndarray, weights: np.ndarray, values: np.ndarray) -> np.ndarray:
    sums = np.empty(len(controls))
    for point in range(len(controls)):
        total = 0.0
        for a in range(0, SUPPORT, DEGREE + 1):
            first = np.uint64(controls[point, a])  # neighbours along z have numbers in a row
            for z in range(DEGREE + 1):
                total += weights[point, a + z] * values[first + np.uint64(z)]
        sums[point] = total
    return sums


@compiled
def _scatter(
    controls: np.ndarray, weights: np.ndarray, amounts: np.ndarray, count: int
) -> np.ndarray:
    sums = np.zeros(count)
    for point in np.flatnonzero(amounts):
        for a in range(SUPPORT):
            sums[np.uint64(controls[point, a])] += weights[point, a] * amounts[point]
    return sums

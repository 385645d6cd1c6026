"""Nearly incompressible neo-Hookean tissue, in mm and with a shear modulus of 1.

The energy density is (I₁ - 3)/2 - ln J + LAME/2 (ln J)², and each cell adds BULK/2 (mean J - 1)².
Holding only each cell's volume tightly avoids locking.
"""

from typing import NamedTuple

import numpy as np

from victre_py.compression.body import Body
from victre_py.compression.splines import SUPPORT, SplineBox
from victre_py.jit import compiled

LAME = 10.0
BULK = 200.0


class Strain(NamedTuple):
    """The tissue in one state. Where it is turned inside out, only its infinite energy is set."""

    energy: float
    gradient: np.ndarray  # [control, 3]
    inverses: np.ndarray  # [point, 3, 3] of F
    jacobians: np.ndarray
    pressures: np.ndarray  # the factor of F⁻ᵀ in the first Piola stress, F + that F⁻ᵀ
    of_cells: np.ndarray  # the cells' part of it


class Elasticity:
    """Control points are [control, 3], and the unknowns are those flattened."""

    def __init__(self, body: Body, box: SplineBox) -> None:
        points_mm, volumes_mm3 = body.quadrature(box)
        filled = volumes_mm3 > 0
        self._volumes_mm3, counts = volumes_mm3[filled], filled.sum(axis=1)
        self._starts = np.append(0, counts.cumsum())  # of each cell's points
        self._cell_mm3 = volumes_mm3.sum(axis=1).repeat(counts)  # for each point
        bases = [box.basis(points_mm[filled], axis) for axis in range(3)]
        self._controls = bases[0].controls[self._starts[:-1]]
        self._slopes = np.stack([basis.weights for basis in bases], axis=1)  # [point, 3, control]
        scaled = self._slopes * np.sqrt(self._volumes_mm3)[:, None, None]
        by_cell = np.split(scaled.reshape(-1, SUPPORT), 3 * self._starts[1:-1])
        self._laplacians = np.array([rows.T @ rows for rows in by_cell], np.float32)

    def strain(self, controls_mm: np.ndarray) -> Strain:
        cells = self._starts, self._controls, self._slopes, self._volumes_mm3
        return Strain(*_strain(*cells, controls_mm))

    def add_hessian(self, strain: Strain, band: np.ndarray, exactness: float) -> None:
        """`exactness` below 1 fades out the terms that can make the Hessian indefinite."""
        slopes, straight, crossed, swelling = (
            factor.astype(band.dtype)
            for factor in (
                strain.inverses.mT @ self._slopes,
                (LAME + exactness * strain.of_cells) * self._volumes_mm3,
                -exactness * strain.pressures * self._volumes_mm3,
                strain.jacobians * self._volumes_mm3 * np.sqrt(BULK / self._cell_mm3),
            )
        )
        cells = self._starts, self._controls, self._laplacians
        _assemble(band, *cells, slopes, straight, crossed, swelling)


@compiled
def _strain(
    starts: np.ndarray,
    controls: np.ndarray,
    slopes: np.ndarray,
    volumes_mm3: np.ndarray,
    controls_mm: np.ndarray,
) -> tuple[float, np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The fields of `Strain`, in one pass, so that a cell's slopes are still in the cache."""
    energy, gradient = 0.0, np.zeros(controls_mm.shape)
    stretches, inverses = np.empty((len(slopes), 3, 3)), np.empty((len(slopes), 3, 3))
    jacobians = np.empty(len(slopes))
    pressures, of_cells = np.empty_like(jacobians), np.empty_like(jacobians)
    local_mm, forces = np.empty((3, SUPPORT)), np.empty((3, SUPPORT))
    for cell in range(len(controls)):
        for a in range(SUPPORT):
            for i in range(3):
                local_mm[i, a], forces[i, a] = controls_mm[controls[cell, a], i], 0
        cell_mm3 = swollen_mm3 = 0.0
        for p in range(starts[cell], starts[cell + 1]):
            for i in range(3):
                x = y = z = 0.0
                for a in range(SUPPORT):
                    x += local_mm[i, a] * slopes[p, 0, a]
                    y += local_mm[i, a] * slopes[p, 1, a]
                    z += local_mm[i, a] * slopes[p, 2, a]
                stretches[p, i, 0], stretches[p, i, 1], stretches[p, i, 2] = x, y, z
            jacobians[p] = _invert(stretches[p], inverses[p])
            if jacobians[p] <= 0:
                return np.inf, gradient, inverses, jacobians, pressures, of_cells
            cell_mm3 += volumes_mm3[p]
            swollen_mm3 += volumes_mm3[p] * jacobians[p]
        swelling = swollen_mm3 / cell_mm3 - 1
        energy += BULK / 2 * cell_mm3 * swelling**2
        for p in range(starts[cell], starts[cell + 1]):
            log, volume_mm3 = np.log(jacobians[p]), volumes_mm3[p]
            of_cells[p] = BULK * swelling * jacobians[p]
            pressures[p] = LAME * log - 1 + of_cells[p]
            energy += volume_mm3 * (LAME / 2 * log**2 - log - 3 / 2)
            for i in range(3):
                x, y, z = stretches[p, i, 0], stretches[p, i, 1], stretches[p, i, 2]
                energy += volume_mm3 * (x * x + y * y + z * z) / 2
                x = volume_mm3 * (x + pressures[p] * inverses[p, 0, i])
                y = volume_mm3 * (y + pressures[p] * inverses[p, 1, i])
                z = volume_mm3 * (z + pressures[p] * inverses[p, 2, i])
                for a in range(SUPPORT):
                    forces[i, a] += x * slopes[p, 0, a] + y * slopes[p, 1, a] + z * slopes[p, 2, a]
        for a in range(SUPPORT):
            for i in range(3):
                gradient[controls[cell, a], i] += forces[i, a]
    return energy, gradient, inverses, jacobians, pressures, of_cells


@compiled
def _invert(m: np.ndarray, inverse: np.ndarray) -> float:
    """Returns the determinant of the 3 x 3 matrix."""
    for i in range(3):
        for k in range(3):
            i1, i2, k1, k2 = (i + 1) % 3, (i + 2) % 3, (k + 1) % 3, (k + 2) % 3
            inverse[k, i] = m[i1, k1] * m[i2, k2] - m[i1, k2] * m[i2, k1]
    determinant = m[0, 0] * inverse[0, 0] + m[0, 1] * inverse[1, 0] + m[0, 2] * inverse[2, 0]
    share = 1 / determinant
    for i in range(3):
        for k in range(3):
            inverse[i, k] *= share
    return determinant


@compiled
def _assemble(
    band: np.ndarray,
    starts: np.ndarray,
    controls: np.ndarray,
    laplacians: np.ndarray,
    slopes: np.ndarray,
    straight: np.ndarray,
    crossed: np.ndarray,
    swelling: np.ndarray,
) -> None:
    """K[ai, bj] = δij laplacian[a, b] + s[ai] s[bj]
    + the sum over points of straight g[ai] g[bj] + crossed g[aj] g[bi],

    where g are the basis functions' slopes in the deformed frame, and s their weighted sum.
    """
    most = 2 * np.diff(starts).max() + 1
    left, right = np.empty((most, SUPPORT), band.dtype), np.empty((most, SUPPORT), band.dtype)
    blocks = np.empty((3, 3, SUPPORT, SUPPORT), band.dtype)
    for cell in range(len(controls)):
        start, end = starts[cell], starts[cell + 1]
        s = (swelling[start:end] @ slopes[start:end].reshape(-1, 3 * SUPPORT)).reshape(3, SUPPORT)
        for i in range(3):
            for j in range(i, 3):
                # Each term is a row of both factors of one matrix product.
                left[0], right[0], terms = s[i], s[j], 1
                for p in range(start, end):
                    scale = straight[p] + crossed[p] if i == j else straight[p]
                    for a in range(SUPPORT):
                        left[terms, a], right[terms, a] = scale * slopes[p, i, a], slopes[p, j, a]
                    terms += 1
                    if i != j:
                        for a in range(SUPPORT):
                            left[terms, a] = crossed[p] * slopes[p, j, a]
                            right[terms, a] = slopes[p, i, a]
                        terms += 1
                np.dot(left[:terms].T, right[:terms], blocks[i, j])
        for a in range(SUPPORT):
            for i in range(3):
                column = band[3 * controls[cell, a] + i]
                for j in range(i, 3):
                    column[j - i] += blocks[i, j, a, a]
                column[0] += laplacians[cell, a, a]
                for b in range(a + 1, SUPPORT):
                    apart = 3 * (controls[cell, b] - controls[cell, a]) - i
                    column[np.uint64(apart + i)] += laplacians[cell, a, b]
                    for j in range(3):
                        column[np.uint64(apart + j)] += (
                            blocks[i, j, a, b] if i <= j else blocks[j, i, b, a]
                        )

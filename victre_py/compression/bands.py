"""The banded matrices that splines give, in LAPACK's layout."""

import numpy as np
from scipy import sparse

from victre_py.compression.splines import SUPPORT
from victre_py.jit import compiled


def as_band(matrix: sparse.sparray, bandwidth: int) -> np.ndarray:
    """[column, row - column] of a symmetric matrix: transposed, it is LAPACK's lower band."""
    lower = sparse.tril(matrix, format="coo")
    band = np.zeros((matrix.shape[0], bandwidth))
    np.add.at(band, (lower.col, lower.row - lower.col), lower.data)
    return band


def add_squares(
    band: np.ndarray, unknowns: np.ndarray, weights: np.ndarray, scales: np.ndarray
) -> None:
    """Adds scale x weights x weightsᵀ for each point."""
    _add_squares(band, unknowns, weights, scales, np.argsort(unknowns[:, 0], kind="stable"))


@compiled
def _add_squares(
    band: np.ndarray,
    unknowns: np.ndarray,
    weights: np.ndarray,
    scales: np.ndarray,
    by_cell: np.ndarray,
) -> None:
    """The points of a cell share their unknowns, so they are summed before they are scattered."""
    square = np.zeros((SUPPORT, SUPPORT))
    for place, point in enumerate(by_cell):
        for a in range(SUPPORT):
            scaled = scales[point] * weights[point, a]
            for b in range(SUPPORT):
                square[a, b] += scaled * weights[point, b]
        if place + 1 == len(by_cell) or unknowns[by_cell[place + 1], 0] != unknowns[point, 0]:
            for a in range(SUPPORT):
                column = unknowns[point, a]
                for b in range(a, SUPPORT):
                    band[column, np.uint64(unknowns[point, b] - column)] += square[a, b]
            square[:] = 0

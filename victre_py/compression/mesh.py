"""The deformation as a mesh of hexahedra, for viewers and for other solvers."""

from pathlib import Path

import numpy as np

from victre_py.compression.deformation import Deformation

ELEMENT_MM = 5.0
VTK_CORNERS = [
    (0, 0, 0),
    (1, 0, 0),
    (1, 1, 0),
    (0, 1, 0),
    (0, 0, 1),
    (1, 0, 1),
    (1, 1, 1),
    (0, 1, 1),
]


def write_mesh(path: Path, deformation: Deformation) -> None:
    import meshio  # late, since few cases need it

    lattice_mm = deformation.body.lattice_mm(ELEMENT_MM)
    numbers = np.arange(lattice_mm.size // 3).reshape(lattice_mm.shape[:3])
    x, y, z = np.subtract(numbers.shape, 1)
    corners = [numbers[i : i + x, j : j + y, k : k + z].ravel() for i, j, k in VTK_CORNERS]
    elements, posed_mm = np.stack(corners, axis=1), lattice_mm.reshape(-1, 3)
    centres_mm = posed_mm[elements].mean(axis=1)
    inside = deformation.body.depth_mm(centres_mm) > 0
    used, elements = np.unique(elements[inside], return_inverse=True)
    gradients = deformation.gradient(deformation.pose.to_breast(centres_mm[inside]))
    compressed_mm = deformation.forward(posed_mm[used])
    meshio.Mesh(
        compressed_mm,
        [("hexahedron", elements.reshape(-1, 8))],
        point_data={"displacement_mm": compressed_mm - posed_mm[used]},
        cell_data={"jacobian": [np.linalg.det(gradients @ deformation.pose.axes.T)]},
    ).write(path)

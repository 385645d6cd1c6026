"""Estimates, on the safe side, of the memory and the disk that a spec needs."""

from victre_py.dataset.patients import plan_case
from victre_py.spec import Spec
from victre_py.spec.job import VOXEL_MM, Output, Quality, binning_of
from victre_py.spec.system import system_of

PROCESS_BYTES = 600e6
GPU_BLOCK_BYTES = 1.5e9  # blocks of voxels with their fields, and what CuPy's pool keeps idle
WORKING_BYTES_PER_PIXEL = 90
TWIN_BYTES_PER_PIXEL = 16
BOX_OVER_BREAST = 4.5  # the volume of an MLO view's box, over that of the breast
CASES_LOOKED_AT = 200

FILE_BYTES_PER_PIXEL: dict[Output, float] = {"raw": 1.2, "png": 0.25, "png16": 0.6, "masks": 0.01}
FILE_BYTES_PER_VOXEL: dict[Quality, float] = {"draft": 0.9, "standard": 0.5, "fine": 0.4}
MESH_BYTES = 1e6
RECORD_BYTES = 20e3


def _pixels(spec: Spec) -> list[int]:
    """Of the case's image, then of each twin's."""
    systems = map(system_of, [spec.system, *(twin.system or spec.system for twin in spec.twins)])
    return [
        s.detector.rows * s.detector.columns // binning_of(s, spec.quality) ** 2 for s in systems
    ]


def _breast_voxels(spec: Spec) -> list[float]:
    indices = range(min(spec.cases, CASES_LOOKED_AT))
    plans = [plan_case(spec, index) for index in indices]
    return [1000 * plan.volume_cm3 / VOXEL_MM[spec.quality] ** 3 for plan in plans]


def worker_memory_bytes(spec: Spec) -> float:
    if not spec.is_imaged:
        return PROCESS_BYTES
    pixels = _pixels(spec)
    images = WORKING_BYTES_PER_PIXEL * max(pixels) + TWIN_BYTES_PER_PIXEL * sum(pixels[1:])
    volume = 2 * BOX_OVER_BREAST * max(_breast_voxels(spec)) if spec.mode == "analog" else 0
    return PROCESS_BYTES + images + volume


def worker_gpu_bytes(spec: Spec) -> float:
    """The arrays that would be the host's, and CUDA's own."""
    return worker_memory_bytes(spec) + GPU_BLOCK_BYTES


def case_disk_bytes(spec: Spec) -> float:
    per_pixel = sum(FILE_BYTES_PER_PIXEL.get(output, 0) for output in spec.outputs)
    view = per_pixel * sum(_pixels(spec)) + MESH_BYTES * ("mesh" in spec.outputs)
    if "volume" in spec.outputs:
        voxels = _breast_voxels(spec)
        phantoms = 1 + sum(not (twin.system or twin.dose_factor) for twin in spec.twins)
        view += FILE_BYTES_PER_VOXEL[spec.quality] * phantoms * sum(voxels) / len(voxels)
    return RECORD_BYTES + len(spec.views) * view

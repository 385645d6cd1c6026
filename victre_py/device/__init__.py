"""Where voxels and pixels are worked on: a GPU, or the cores of the CPU.

Arrays are NumPy's or CuPy's. Work is done where its arrays lie, and its results stay there.
"""

from functools import cache
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from victre_py.device.base import Device
from victre_py.errors import VictreError
from victre_py.resources import usable_cores

if TYPE_CHECKING:
    from victre_py.device.gpu import Gpu

DeviceName = Literal["auto", "cpu", "cuda"]


# Imported late, since a process that only hands out cases needs neither Numba nor SciPy.
@cache
def _cpu(threads: int) -> Device:
    from victre_py.device.cpu import Cpu

    return Cpu(threads)


@cache
def _gpu(index: int) -> "Gpu":
    from victre_py.device.gpu import Gpu

    return Gpu(index)


@cache
def count_gpus(name: DeviceName = "auto") -> int:
    """How many GPUs the choice `name` gives. 0 means the CPU."""
    if name == "cpu":
        return 0
    try:
        import cupy

        count, cause = cupy.cuda.runtime.getDeviceCount(), "no GPU was found"
    except ModuleNotFoundError:
        count, cause = 0, "CuPy is not installed (the cuda12 and cuda13 extras bring it)"
    except (ImportError, RuntimeError) as error:
        count, cause = 0, f"CUDA does not start ({' '.join(str(error).split()):.120})"
    if name == "cuda" and not count:
        raise VictreError(f"the device is cuda, but {cause}")
    return count


def least_free_gpu_bytes() -> int:
    import cupy

    return min(cupy.cuda.Device(index).mem_info[0] for index in range(count_gpus()))


def open_device(name: DeviceName = "auto", threads: int | None = None, worker: int = 0) -> Device:
    """For the calling thread. Workers take the GPUs in turn."""
    gpus = count_gpus(name)
    return _gpu(worker % gpus).in_use() if gpus else _cpu(threads or usable_cores())


def device_of(array: Any) -> Device:
    """The GPU that holds it, or one core."""
    return _cpu(1) if isinstance(array, np.ndarray) else _gpu(array.device.id)


def to_host(array: Any) -> np.ndarray:
    return device_of(array).get(array)

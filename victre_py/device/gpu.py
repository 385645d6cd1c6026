"""Runs kernels and sweeps on a GPU, through CuPy. Only `get` and `wait` wait for it."""

import weakref
from typing import Any, Self

import numpy as np

from victre_py.device.base import Device
from victre_py.device.cubins import ROOM, cubin_path, parameters, type_of
from victre_py.device.kernels import NVRTC_OPTIONS, ffi, gpu_source
from victre_py.jit import Sweep

BLOCK_THREADS = 128
MOST_IDLE_BYTES = 1 << 30  # in CuPy's pool, which other workers on the GPU cannot use


class Gpu(Device):
    is_gpu, threads, room = True, 1, ROOM
    photons_per_launch = 1 << 30

    def __init__(self, index: int) -> None:
        import cupy
        from cupyx.scipy import ndimage

        self.arrays, self.ndimage = cupy, ndimage
        self._gpu = cupy.cuda.Device(index)
        self.kernel_threads = self._gpu.attributes["MultiProcessorCount"] * 2048
        self._module = cupy.RawModule(code=gpu_source(), options=NVRTC_OPTIONS)
        self._sweeps: dict[Any, Any] = {}
        self._copies: dict[int, Any] = {}

    def in_use(self) -> Self:
        self._gpu.use()
        return self

    def put(self, array: np.ndarray) -> Any:
        return self.arrays.asarray(array, order="C")

    def get(self, array: Any) -> np.ndarray:
        self.wait()
        return self.arrays.asnumpy(array)

    def zeros(self, shape: tuple[int, ...], dtype: type) -> Any:
        pool = self.arrays.get_default_memory_pool()
        if pool.free_bytes() > MOST_IDLE_BYTES:
            pool.free_all_blocks()
        return self.arrays.zeros(shape, dtype)

    def wait(self) -> None:
        # CUDA's other waits spin, on a core that another worker could use.
        done = self.arrays.cuda.Event(block=True, disable_timing=True)
        done.record()
        done.synchronize()

    def free_bytes(self) -> int:
        return self._gpu.mem_info[0] + self.arrays.get_default_memory_pool().free_bytes()

    def gpu_name(self) -> str:
        return self.arrays.cuda.runtime.getDeviceProperties(self._gpu.id)["name"].decode()

    def sweep(self, sweep: Sweep, tasks: int, *arguments: Any) -> None:
        given = int(tasks), self._resident(arguments)
        key = sweep, type_of(given)
        if key not in self._sweeps:
            path = cubin_path(*key, self._gpu.compute_capability)
            self._sweeps[key] = self.arrays.RawModule(path=str(path)).get_function(sweep.name)
        if tasks:
            _start(self._sweeps[key], int(tasks), tuple(parameters(given)))

    def _resident(self, value: Any) -> Any:
        if isinstance(value, tuple):
            return getattr(value, "_make", tuple)(map(self._resident, value))
        if not isinstance(value, np.ndarray):
            return value
        if id(value) not in self._copies:
            self._copies[id(value)] = self.put(value)
            weakref.finalize(value, self._copies.pop, id(value))
        return self._copies[id(value)]

    def _address(self, array: Any) -> int:
        return array.data.ptr

    def _run(self, kernel: str, job: Any) -> None:
        # CuPy passes a NumPy array of one structured element by value.
        packed = bytes(ffi.buffer(job))
        by_value = np.frombuffer(packed, np.dtype([("bytes", np.uint8, len(packed))])).copy()
        _start(self._module.get_function(kernel), job.threads, (by_value,))


def _start(function: Any, threads: int, arguments: tuple[Any, ...]) -> None:
    function((-(-threads // BLOCK_THREADS),), (BLOCK_THREADS,), arguments)

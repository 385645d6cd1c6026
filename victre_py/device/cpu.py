"""Runs kernels and sweeps on the cores of the CPU."""

import importlib.util
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from scipy import ndimage

from victre_py.device.base import Device
from victre_py.device.kernels import ffi
from victre_py.errors import VictreError
from victre_py.jit import Sweep
from victre_py.resources import free_memory_bytes


class Cpu(Device):
    is_gpu, arrays, ndimage = False, np, ndimage
    room = 4096 + 32  # the finest cell, whole, and a search for seeds

    def __init__(self, threads: int) -> None:
        self.threads = threads
        self.kernel_threads = 4 * threads
        self.photons_per_launch = threads << 22  # short, so that Ctrl-C is heard
        self._pool = ThreadPoolExecutor(threads)
        built = importlib.util.find_spec("victre_py.device._cpu_kernels")
        if built is None:
            raise VictreError("the CPU kernels are not built; install the package with pip")
        self._library = ffi.dlopen(built.origin)

    def put(self, array: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(array)

    def get(self, array: np.ndarray) -> np.ndarray:
        return array

    def zeros(self, shape: tuple[int, ...], dtype: type) -> np.ndarray:
        return np.zeros(shape, dtype)

    def wait(self) -> None:
        """A launch returns when it is done."""

    def free_bytes(self) -> int:
        return free_memory_bytes()

    def gpu_name(self) -> None:
        return None

    def sweep(self, sweep: Sweep, tasks: int, *arguments: Any) -> None:
        """On the calling thread: the cores share out blocks, not tasks."""
        sweep.in_turn(int(tasks), np.empty(self.room, np.int32), arguments)

    def _address(self, array: np.ndarray) -> int:
        return array.ctypes.data

    def _run(self, kernel: str, job: Any) -> None:
        function = getattr(self._library, kernel)
        if self.threads == 1:
            function(job, 0, job.threads)
            return
        threads = range(job.threads)
        list(self._pool.map(lambda thread: function(job, thread, thread + 1), threads))

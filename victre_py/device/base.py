"""What the two kinds of processor have in common."""

from abc import ABC, abstractmethod
from types import ModuleType
from typing import TYPE_CHECKING, Any

import numpy as np

from victre_py.device.kernels import JOB_OF_KERNEL, ffi

if TYPE_CHECKING:
    from victre_py.jit import Sweep


class Device(ABC):
    is_gpu: bool
    arrays: ModuleType  # NumPy or CuPy
    ndimage: ModuleType  # SciPy's or CuPy's
    threads: int  # of the host
    kernel_threads: int
    photons_per_launch: int
    room: int  # the length of a `Task.room`

    @abstractmethod
    def put(self, array: np.ndarray) -> Any:
        """A contiguous array on this device: the one given, if it is that already."""

    @abstractmethod
    def get(self, array: Any) -> np.ndarray: ...

    @abstractmethod
    def zeros(self, shape: tuple[int, ...], dtype: type) -> Any: ...

    @abstractmethod
    def wait(self) -> None:
        """Until all that was launched is done."""

    @abstractmethod
    def free_bytes(self) -> int: ...

    @abstractmethod
    def gpu_name(self) -> str | None: ...

    @abstractmethod
    def sweep(self, sweep: "Sweep", tasks: int, *arguments: Any) -> None:
        """Arguments are numbers, arrays, and tuples of them.

        Arrays that it writes to must be the device's own. Others may be the host's, if they never
        change: a GPU keeps its copy for as long as they live.
        """

    @abstractmethod
    def _address(self, array: Any) -> int: ...

    @abstractmethod
    def _run(self, kernel: str, job: Any) -> None: ...

    def launch(self, kernel: str, fields: dict[str, Any]) -> None:
        """`fields` fill the kernel's struct in jobs.h, with a dict for each struct inside it.

        Arrays among them must be the device's own.
        """
        job = self._as_c({"threads": self.kernel_threads} | fields)
        self._run(kernel, ffi.new(f"{JOB_OF_KERNEL[kernel]}*", job))

    def _as_c(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {name: self._as_c(field) for name, field in value.items()}
        return ffi.cast("void*", self._address(value)) if getattr(value, "ndim", 0) else value

"""As much of CuPy as the product uses, on the CPU, so that CI runs the GPU's path."""

import contextlib
from types import SimpleNamespace

import numpy as np
from scipy import ndimage

from victre_py.device.cpu import Cpu
from victre_py.device.cubins import ROOM
from victre_py.device.kernels import JOB_OF_KERNEL, ffi


class OnDevice(np.lib.mixins.NDArrayOperatorsMixin):
    """Like a CuPy array, it does not mix with NumPy's."""

    device = SimpleNamespace(id=0)

    def __init__(self, hidden):
        self.hidden, self.data = hidden, SimpleNamespace(ptr=hidden.ctypes.data)

    def __array__(self, *_, **__):
        raise TypeError("a GPU's array was taken for the host's")

    def __array_ufunc__(self, ufunc, method, *inputs, **options):
        return on_device(getattr(ufunc, method))(*inputs, **options)

    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)
        found = getattr(self.hidden, name)
        return on_device(found) if callable(found) else found

    def __len__(self):
        return len(self.hidden)

    def __getitem__(self, where):
        return on_device(self.hidden.__getitem__)(where)

    def __setitem__(self, where, value):
        on_device(self.hidden.__setitem__)(where, value)


def unwrapped(value):
    if isinstance(value, tuple):
        return getattr(value, "_make", tuple)(map(unwrapped, value))
    assert not isinstance(value, np.ndarray), "the host's array was taken for a GPU's"
    return value.hidden if isinstance(value, OnDevice) else value


def on_device(function):
    def call(*inputs, **options):
        result = function(*unwrapped(inputs), **{k: unwrapped(v) for k, v in options.items()})
        return OnDevice(result) if isinstance(result, np.ndarray) else result

    return call


class Card(contextlib.nullcontext):
    id, attributes, mem_info = 0, {"MultiProcessorCount": 1}, (8e9, 8e9)
    compute_capability = "90"

    def use(self):
        pass


def _kernel(name):
    def launch(grid, block, arguments):
        (by_value,) = arguments
        assert by_value.size == 1 and by_value.nbytes == ffi.sizeof(JOB_OF_KERNEL[name])
        job = ffi.cast(f"{JOB_OF_KERNEL[name]}*", by_value.ctypes.data)
        getattr(Cpu(1)._library, name)(job, 0, min(grid[0] * block[0], job.threads))

    return launch


def _asarray(array, order):
    if isinstance(array, OnDevice):
        return OnDevice(np.asarray(array.hidden, order=order))
    return OnDevice(np.array(array, order=order))


def run_sweep(sweep, tasks, arguments):
    sweep.in_turn(tasks, np.empty(ROOM, np.int32), unwrapped(arguments))


EVENT = SimpleNamespace(record=lambda: None, synchronize=lambda: None)
MODULES = {
    "cupy": SimpleNamespace(
        cuda=SimpleNamespace(
            Device=Card,
            Event=lambda block, disable_timing: EVENT,
            runtime=SimpleNamespace(getDeviceProperties=lambda _: {"name": b"mock"}),
        ),
        RawModule=lambda code, options: SimpleNamespace(get_function=_kernel),
        asarray=_asarray,
        zeros=on_device(np.zeros),
        full=on_device(np.full),
        asnumpy=lambda array: array.hidden.copy(),
        get_default_memory_pool=lambda: SimpleNamespace(free_bytes=lambda: 0),
    ),
    "cupyx.scipy": SimpleNamespace(
        ndimage=SimpleNamespace(
            correlate=on_device(ndimage.correlate), correlate1d=on_device(ndimage.correlate1d)
        )
    ),
}

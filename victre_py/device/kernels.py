"""What Python knows of the CUDA C++ in `kernels/`."""

from importlib.resources import files
from pathlib import Path

from cffi import FFI

KERNELS = Path(str(files("victre_py.kernels")))
JOB_OF_KERNEL = {
    "transport": "TransportJob",
    "integrate": "IntegrateJob",
    "primary": "PrimaryJob",
    "noise": "NoiseJob",
}
NVRTC_OPTIONS = ("--std=c++17", "--use_fast_math")

ffi = FFI()
ffi.cdef((KERNELS / "jobs.h").read_text())
for _kernel, _job in JOB_OF_KERNEL.items():
    ffi.cdef(f"void {_kernel}(const {_job}* job, long long first, long long end);")

# The enumerators of jobs.h.
CONSTANTS: dict[str, int] = ffi.typeof("enum Constants").relements


def gpu_source() -> str:
    """The kernels as one text, so that CuPy's cache sees a change in any header."""
    lines = (KERNELS / "projector.cu").read_text().splitlines()
    parts = [(KERNELS / s.split('"')[1]).read_text() if "#include" in s else s for s in lines]
    return "\n".join(parts).replace("#pragma once", "")

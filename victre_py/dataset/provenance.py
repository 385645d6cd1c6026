"""The software and the processor on which a dataset's bytes depend."""

import platform
from functools import cache
from importlib.metadata import version

from victre_py.device import Device
from victre_py.device.kernels import KERNELS
from victre_py.sources import PACKAGE, source_digest

LIBRARIES = ("victre_py", "numpy", "scipy", "numba", "xraylib", "pillow", "h5py")
CASE_MODULES = ("patients", "variants", "imaging", "annotate", "simulate", "files", "records")
SOURCES = (
    "device",
    "spec",
    "anatomy",
    "compression",
    "volume",
    "xray",
    *(f"dataset/{m}.py" for m in CASE_MODULES),
)


@cache
def versions() -> dict[str, str]:
    """`source` tells apart commits that share a version number."""
    source = source_digest(KERNELS, *(PACKAGE / name for name in SOURCES))
    return {name: version(name) for name in LIBRARIES} | {"source": source}


def processor(device: Device) -> str:
    import llvmlite.binding  # late: only workers need it

    cpu = f"{platform.machine()} {llvmlite.binding.get_host_cpu_name()}"
    return " and ".join(filter(None, [cpu, device.gpu_name()]))

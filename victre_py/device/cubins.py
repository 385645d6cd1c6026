"""Compiles a sweep for a GPU with Numba, and lays out its arguments as Numba's kernels take them.

CuPy launches it, so all work shares one queue, and a run that finds it compiled loads no compiler.
"""

import hashlib
import os
import re
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any, Literal

import numba
import numpy as np
from filelock import FileLock

from victre_py.jit import Sweep, Task
from victre_py.sources import source_digest

ROOM = 64
OLDEST_CAPABILITY = (7, 5)


def type_of(value: Any) -> Any:
    """As `numba.typeof`, which does not know CuPy's arrays."""
    if isinstance(value, tuple):
        return numba.types.BaseTuple.from_types([type_of(part) for part in value], type(value))
    if getattr(value, "ndim", 0):
        layout: Literal["C", "A"] = "C" if value.flags.c_contiguous else "A"
        return numba.types.Array(numba.from_dtype(value.dtype), value.ndim, layout)
    return numba.typeof(value)


def parameters(value: Any) -> Iterator[Any]:
    if isinstance(value, tuple):
        for part in value:
            yield from parameters(part)
    elif getattr(value, "ndim", 0):
        # No owner and no parent, then the fields of numba-cuda's `_Kernel._prepare_args`.
        fields = 0, 0, value.size, value.itemsize, value.data.ptr, *value.shape, *value.strides
        yield from np.array(fields, np.int64)
    else:
        yield np.asarray(value)[()]


def ptx_of(sweep: Sweep, given: Any) -> str:
    """`given` is the type of its count of tasks and its arguments."""
    cuda: Any = import_module("numba.cuda")
    body = sweep.body

    def at_once(tasks: int, arguments: tuple[Any, ...]) -> None:
        number = cuda.grid(1)
        if number < tasks:
            body(Task(number, cuda.local.array(ROOM, np.int32)), *arguments)

    ptx, _ = cuda.compile_ptx(at_once, tuple(given), fastmath=True, cc=OLDEST_CAPABILITY)
    return ptx.replace(re.findall(r"\.entry (\w+)", ptx)[0], sweep.name)


def cubin_path(sweep: Sweep, given: Any, capability: str) -> Path:
    """In CuPy's cache. Machine code, since a driver refuses the PTX of a newer toolkit."""
    made_of = f"{sweep.name} {given} {source_digest(Path(__file__))}"
    folder = Path(os.environ.get("CUPY_CACHE_DIR", "~/.cupy/kernel_cache")).expanduser()
    path = folder / f"victre-{hashlib.sha256(made_of.encode()).hexdigest()[:24]}-{capability}.cubin"
    if not path.exists():
        from cuda.core import Program, ProgramOptions

        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_suffix(".lock")):
            if not path.exists():
                options = ProgramOptions(arch=f"sm_{capability}")
                cubin = Program(ptx_of(sweep, given), "ptx", options).compile("cubin")
                path.with_suffix(".partial").write_bytes(cubin.code)
                path.with_suffix(".partial").replace(path)
    return path

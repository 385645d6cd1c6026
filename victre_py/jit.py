"""How the functions that run for each point or voxel are compiled."""

import math
from collections.abc import Callable
from pathlib import Path
from types import FunctionType
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numba import njit
from numba.core import config

from victre_py.sources import PACKAGE, source_digest

Point = tuple[float, float, float]
Function = TypeVar("Function", bound=Callable[..., Any])

# Without Numba's runtime a function cannot allocate, and in return passes arrays at no cost.
_OPTIONS: dict[str, Any] = {"nogil": True, "fastmath": True, "error_model": "numpy", "_nrt": False}
_DIGEST = source_digest(PACKAGE / "anatomy", PACKAGE / "volume")


def pointwise(function: Function) -> Function:
    """For what only other compiled functions call."""
    return njit(forceinline=True, **_OPTIONS)(function)


def loop(function: Function) -> Function:
    """For what Python calls. It is compiled once, and kept on disk.

    Numba notices a change to the function's own file, but not to the files that it calls into. So
    each state of the sources gets a folder of its own.
    """
    settings: Any = config
    given = settings.CACHE_DIR
    settings.CACHE_DIR = str(Path(given or PACKAGE / "__pycache__", f"numba-{_DIGEST}"))
    try:
        return njit(cache=True, **_OPTIONS)(function)
    finally:
        settings.CACHE_DIR = given


# For a function that allocates, and calls into no other file. Its sums may be reordered.
compiled = njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc", "contract"})


class Task(NamedTuple):
    number: int
    room: np.ndarray  # int32, for this task alone


class Sweep:
    """Decorates a function of a `Task` and arguments, for `Device.sweep`.

    A CPU takes the tasks in turn and a GPU all at once, so none may read what another writes.
    """

    def __init__(self, function: Callable[..., None]) -> None:
        own_file = source_digest(Path(function.__code__.co_filename))
        self.name = f"sweep{function.__name__}_{own_file}_{_DIGEST}"
        self.body = pointwise(function)
        # Numba's cache never finds a closure over a compiled function again, so this is a global.
        in_turn = FunctionType(_in_turn.__code__, globals() | {"_body": self.body})
        in_turn.__qualname__ = self.name
        self.in_turn = loop(in_turn)


_body: Callable[..., None]


def _in_turn(tasks: int, room: np.ndarray, arguments: tuple[Any, ...]) -> None:
    for number in range(tasks):
        _body(Task(number, room), *arguments)  # noqa: F821


# Numba widens to double precision whatever meets a plain constant, which halves a vector's lanes.
single: Callable[[float], float] = np.float32  # type: ignore[assignment]
int32: Callable[[float], int] = np.int32  # type: ignore[assignment]
uint32: Callable[[float], int] = np.uint32  # type: ignore[assignment]
int64: Callable[[float], int] = np.int64  # type: ignore[assignment]


@pointwise
def floor(value: float) -> int:
    """`math.floor` gives a float on a GPU, and calls into C for single precision on a CPU."""
    return int64(math.floor(np.float64(value)))


@pointwise
def as_point(row: np.ndarray) -> Point:
    return row[0], row[1], row[2]


@pointwise
def unravelled(number: int, rows: int, columns: int) -> tuple[int, int, int]:
    """The slice, row and column of a flat index below 2³²."""
    line = uint32(uint32(number) // uint32(columns))
    k = int64(line // uint32(rows))
    return k, int64(line) - k * rows, number - int64(line) * columns


@pointwise
def unit_clamp(value: float) -> float:
    return min(max(value, single(0)), single(1))


@pointwise
def coverage(inside: float, width: float) -> float:
    """How much of a step of this width is covered, at a signed distance inside its middle."""
    return unit_clamp(single(0.5) + inside / width)

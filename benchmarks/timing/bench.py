"""What the sections share: their settings, and a way to time a command."""

import json
import subprocess
import sys
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from victre_py.device import DeviceName, count_gpus
from victre_py.service.launch import VICTRE
from victre_py.spec.job import Quality

MEDIAN_BREAST = {"volume_cm3": 630, "density_percent": 19}
CPU_CASES: dict[Quality, int] = {"draft": 16, "standard": 4, "fine": 2}
GPU_CASES: dict[Quality, int] = {"draft": 480, "standard": 160, "fine": 48}
SAMPLE_SECONDS = 0.5

Row = dict[str, Any]


class Usage(NamedTuple):
    seconds: float
    parent_gb: float
    worker_gb: float  # the largest


@dataclass(frozen=True)
class Bench:
    device: DeviceName
    qualities: list[Quality]
    cases: int | None
    seed: int
    scratch: Path

    @property
    def on_gpu(self) -> bool:
        return bool(count_gpus(self.device))

    @property
    def quicker_qualities(self) -> list[Quality]:
        """`fine` has the pixels of `standard`, and takes far longer to make."""
        return [quality for quality in self.qualities if quality != "fine"]

    def new_path(self) -> Path:
        return self.scratch / uuid.uuid4().hex

    def spec(self, quality: Quality, **changes: Any) -> dict[str, Any]:
        cases = self.cases or (GPU_CASES if self.on_gpu else CPU_CASES)[quality]
        spec = {"quality": quality, "cases": cases, "seed": self.seed, "breast": MEDIAN_BREAST}
        return spec | changes

    def generate(self, spec: dict[str, Any]) -> tuple[Path, Usage]:
        out = self.new_path()
        spec_path = out.with_suffix(".json")
        spec_path.write_text(json.dumps(spec))
        return out, victre("generate", out, "--spec", spec_path, "--device", self.device)

    def warm_up(self) -> None:
        """So that compiling is not timed."""
        self.generate(self.spec("draft", cases=1, breast={"volume_cm3": 200}))


Section = Callable[[Bench], Iterator[Row]]


def victre(*arguments: str | Path) -> Usage:
    started_s, parent_gb, worker_gb = time.perf_counter(), 0.0, 0.0
    with subprocess.Popen(
        [*VICTRE, *arguments], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    ) as command:
        while command.returncode is None:
            with suppress(psutil.Error, OSError):  # a process may end at any moment
                parent = psutil.Process(command.pid)
                parent_gb = max(parent_gb, _peak_gb(parent))
                worker_gb = max([worker_gb, *map(_peak_gb, parent.children())])
            with suppress(subprocess.TimeoutExpired):
                errors = command.communicate(timeout=SAMPLE_SECONDS)[1]
    if command.returncode:
        sys.exit(errors)
    return Usage(time.perf_counter() - started_s, parent_gb, worker_gb)


def _peak_gb(process: psutil.Process) -> float:
    """The kernel's high-water mark, which misses no peak between two samples."""
    lines = Path(f"/proc/{process.pid}/status").read_text().splitlines()
    return sum(int(line.split()[1]) for line in lines if line.startswith("VmHWM")) * 1024 / 1e9


def seconds_of(work: Callable[..., object], *arguments: Any) -> float:
    started_s = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - started_s

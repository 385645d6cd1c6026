"""`victre generate`, from the command's start to its last file, and the same from Python."""

import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

import victre_py
from timing.bench import Bench, Row, seconds_of, victre
from victre_py.dataset.files import make_case
from victre_py.device import open_device

OTHER_BREASTS: dict[str, dict[str, Any]] = {
    "smallest": {"breast": {"volume_cm3": 150}},
    "largest": {"breast": {"volume_cm3": 2200, "projection_ratio": 1.5, "width_ratio": 1}},
    "population": {"breast": {}},
    "population on film": {"breast": {}, "system": "film"},
}
# The cheapest case that is real: a small breast, compressed a little, and written as a mesh.
CHEAPEST_CASE = {
    "views": ["CC"],
    "outputs": ["mesh"],
    "masses": {"count": 0},
    "compression": {"thickness_mm": 56},
    "breast": {"volume_cm3": 150, "projection_ratio": 1.6, "width_ratio": 1.3, "fullness": 1},
}


@contextmanager
def _watching_gpu(row: Row) -> Iterator[None]:
    query = "--query-gpu=memory.used,utilization.gpu", "--format=csv,noheader,nounits"
    with subprocess.Popen(["nvidia-smi", *query, "-lms", "250"], stdout=subprocess.PIPE) as smi:
        try:
            yield
        finally:
            smi.terminate()
        used_mib, busy = np.loadtxt(smi.communicate()[0].splitlines()[:-1], delimiter=",").T
    row |= {
        "gpu_gb": float(used_mib.max() - used_mib[0]) * 2**20 / 1e9,
        "gpu_busy": busy.mean() / 100,
    }


def timed_run(bench: Bench, spec: dict[str, Any]) -> Row:
    row: Row = {"quality": spec["quality"], "cases": spec["cases"]}
    if bench.on_gpu:
        with _watching_gpu(row):
            out, usage = bench.generate(spec)
    else:
        out, usage = bench.generate(spec)
    records = sorted(path.stat().st_mtime for path in out.glob("cases/*/case.json"))
    images = len(records) * len(victre_py.Spec.of(spec).views)
    row |= {"seconds_per_image": usage.seconds / images, **usage._asdict()}
    if len(records) >= 16:  # the middle half of the run has no start and no stragglers
        first, last = len(records) // 4, 3 * len(records) // 4
        row["steady"] = (records[last] - records[first]) / (last - first) * len(records) / images
    row["mb_per_image"] = sum(path.stat().st_size for path in out.glob("cases/*/*")) / images / 1e6
    shutil.rmtree(out)
    return row


def start(bench: Bench) -> Iterator[Row]:
    """What one image costs in a new command, beyond what it costs in a worker that is running."""
    yield {"help_seconds": float(np.median([victre("--help").seconds for _ in range(7)]))}
    spec, device = bench.spec("draft", cases=1, views="CC"), open_device(bench.device)
    *_, steady_s = (
        seconds_of(make_case, victre_py.Spec.of(spec), 0, bench.new_path(), device) for _ in "12"
    )
    first_s = float(np.median([bench.generate(spec)[1].seconds for _ in range(3)]))
    yield {"first_image_seconds": first_s, "beyond_steady": first_s - steady_s}


def median_breasts(bench: Bench) -> Iterator[Row]:
    bench.warm_up()
    for quality in bench.qualities:
        yield timed_run(bench, bench.spec(quality))


def other_breasts(bench: Bench) -> Iterator[Row]:
    bench.warm_up()
    for quality in bench.qualities:
        for name, changes in OTHER_BREASTS.items():
            yield {"breasts": name} | timed_run(bench, bench.spec(quality, **changes))


def cores(bench: Bench) -> Iterator[Row]:
    bench.warm_up()
    allowed = os.sched_getaffinity(0)
    seconds = []
    for count in (1, 2):
        os.sched_setaffinity(0, sorted(allowed)[:count])
        seconds.append(bench.generate(bench.spec("draft", cases=bench.cases or 16))[1].seconds)
    os.sched_setaffinity(0, allowed)
    yield {"one_core_seconds": seconds[0], "gain_of_two": seconds[0] / seconds[1]}


def in_memory(bench: Bench) -> Iterator[Row]:
    """One case after another, in the caller's process."""
    for quality in bench.qualities:
        count = 4 if bench.on_gpu or quality == "draft" else 1
        victre_py.generate(bench.spec("draft", breast={"volume_cm3": 200}), device=bench.device)[0]
        cases = victre_py.generate(bench.spec(quality, cases=count), device=bench.device)
        seconds = seconds_of(list, (case.record for case in cases))
        yield {"quality": quality, "cases": count, "seconds_per_image": seconds / (2 * count)}


def scale(bench: Bench) -> Iterator[Row]:
    """Time and memory against the number of cases."""
    bench.warm_up()
    for cases in (bench.cases or 100) * np.array([1, 10]):
        yield timed_run(bench, bench.spec("draft", cases=int(cases), **CHEAPEST_CASE))

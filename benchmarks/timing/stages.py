"""Where the time of one worker goes."""

import cProfile
import pstats
from collections.abc import Iterator

from timing.bench import Bench, Row
from victre_py import Spec
from victre_py.dataset.files import make_case
from victre_py.device import open_device

# The functions of each stage. A GPU works on while the host does; its waits fall in later stages.
STAGES = {
    "anatomy": [("variants.py", "make_subject")],
    "compression": [("deformation.py", "compress"), ("phantom.py", "__init__")],
    "voxels": [("phantom.py", "sample")],
    "rays": [("primary.py", "add")],
    "photons": [("analog.py", "transport")],
    "image": [("hybrid.py", "expected_image"), ("hybrid.py", "draw"), ("radiograph.py", "develop")],
    "annotations": [("annotate.py", "annotate_mass")],
    "files": [("files.py", "write_case")],
    "all": [("files.py", "make_case")],
    "of which waiting for the GPU": [("gpu.py", "wait")],
}


def stages(bench: Bench) -> Iterator[Row]:
    """Seconds an image, on one core."""
    device = open_device(bench.device, threads=1)
    make_case(Spec.of(bench.spec("draft")), 0, bench.new_path(), device)
    for quality in bench.qualities:
        cases, spec = 3 if bench.on_gpu or quality == "draft" else 1, Spec.of(bench.spec(quality))
        with cProfile.Profile() as profile:
            for index in range(cases):
                make_case(spec, index, bench.new_path(), device)
        seconds = {
            (path.rpartition("/")[2], name): entry[3] / (2 * cases)
            for (path, _, name), entry in pstats.Stats(profile).stats.items()  # type: ignore[attr-defined]
            if "victre_py" in path
        }
        yield {"quality": quality} | {
            stage: sum(seconds[function] for function in functions)
            for stage, functions in STAGES.items()
            if device.is_gpu or "GPU" not in stage
        }

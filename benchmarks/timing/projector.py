"""The rate of `analog`, on one core or on the GPU."""

from collections.abc import Iterator
from pathlib import Path

import victre_py
from timing.bench import Bench, Row, seconds_of
from victre_py.device import open_device
from victre_py.spec import Label
from victre_py.spec.draws import Key
from victre_py.spec.material import tissues
from victre_py.volume.voxels import Volume
from victre_py.xray.analog import transport
from victre_py.xray.reference_scene import read_reference_scene
from victre_py.xray.scene import Scene

MCGPU_SCENES = Path(__file__).resolve().parents[3] / "shared" / "mcgpu" / "scenes"


def photons_per_second(bench: Bench, scene: Scene, volume: Volume) -> float:
    """Without what a run costs whatever its length: tables, bounds, and moving the volume."""
    device, photons = open_device(bench.device, threads=1), 4 << 30 if bench.on_gpu else 30_000_000
    _, short_s, long_s = (
        seconds_of(transport, scene, volume, count, Key(0), device) for count in (1, 1, photons)
    )
    return photons / (long_s - short_s)


def scenes(bench: Bench) -> Iterator[Row]:
    """None where MC-GPU's scenes are not at hand."""
    for path in sorted(MCGPU_SCENES.glob("*.npz")):
        given = read_reference_scene(path.with_suffix(".json"))
        rate = photons_per_second(bench, given.scene, given.volume)
        yield {"scene": path.stem, "photons_per_second": rate}


def specks(bench: Bench) -> Iterator[Row]:
    """A median breast at 0.2 mm on the default system, without calcifications and with them."""
    breast = {"volume_cm3": 630, "benign_findings": 0}
    kinds = {
        "none": {},
        "a cluster": {"clusters": {"count": 1}},
        "three clusters and benign ones": {
            "clusters": {"count": 3},
            "breast": breast | {"benign_findings": 5},
        },
    }
    device, rates = open_device(bench.device), []
    for name, changes in kinds.items():
        spec = bench.spec("draft", views="CC", breast=breast) | changes
        (image,) = victre_py.generate(spec, device=bench.device)[0].images
        assert image.radiograph
        scene = image.radiograph.machine.scene(28, tissues(), image.record.thickness_mm + 0.01)
        volume = image.phantom.volume(0.2, device)
        rates.append(photons_per_second(bench, scene, volume))
        yield {
            "calcifications": name,
            "mm3": volume.mm3_by_label().get(Label.CALCIFICATION, 0.0),
            "photons_per_second": rates[-1],
            "slower": rates[0] / rates[-1] - 1,
        }

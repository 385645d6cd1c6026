"""One generated breast, imaged in both modes and on both processors."""

import numpy as np

from victre_py.dataset.simulate import simulate_case
from victre_py.device import Device
from victre_py.spec import Spec
from victre_py.spec.draws import Key
from victre_py.spec.material import tissues
from victre_py.volume.voxels import Volume
from victre_py.xray.analog import transport
from victre_py.xray.hybrid import expected_image
from victre_py.xray.primary import primary_of
from victre_py.xray.radiograph import SURVEY_PHOTONS
from victre_py.xray.scene import Scene
from victre_py.xray.survey import survey

SPEC = Spec.of(
    {"quality": "draft", "views": "MLO", "breast": {"volume_cm3": 600, "density_percent": 20}}
)
BREAST_BANDS = 4


def _breast(device: Device) -> tuple[Scene, Volume, Volume]:
    image = simulate_case(SPEC, 0, device).images[0]
    assert image.radiograph
    kvp, thickness_mm = image.radiograph.exposure.kvp, image.phantom.tissue.deformation.thickness_mm
    scene = image.radiograph.machine.scene(kvp, tissues(), thickness_mm)
    return scene, image.phantom.volume(0.4, device), image.phantom.volume(1.6, device)


def hybrid_over_analog(photons: int, device: Device) -> np.ndarray:
    """Mean signals in each quarter of the breast, from dense to thin, and in the open field."""
    scene, volume, coarse = _breast(device)
    surveyed = survey(scene, coarse, SURVEY_PHOTONS["standard"], Key(1), device)
    hybrid_ev = device.get(
        expected_image(scene, primary_of(scene, volume, device), surveyed).mean_ev
    )
    tally = transport(scene, volume, photons, Key(2), device)
    in_breast = hybrid_ev[hybrid_ev < 0.5 * hybrid_ev.max()]
    bands = np.digitize(
        hybrid_ev, np.quantile(in_breast, np.linspace(0, 1, BREAST_BANDS + 1)[1:])
    ).ravel()
    analog_ev = (tally.primary_ev + tally.scatter_ev) / photons
    return np.bincount(bands, hybrid_ev.ravel()) / np.bincount(bands, analog_ev.ravel())


def gpu_against_cpu(photons: int, gpu: Device, cpu: Device) -> tuple[float, float]:
    """The worst 11 mm tile, in standard deviations, and the worst pixel of the primary."""
    scene, volume, _ = _breast(cpu)
    tiles = scene.with_pixels(scene.panel.pixels.binned(32))
    tallies = [
        transport(tiles, volume, photons, Key(n), device) for n, device in enumerate((gpu, cpu))
    ]
    first, second = (np.array([tally.primary_ev, tally.scatter_ev], float) for tally in tallies)
    ours, reference = (primary_of(scene, volume, device).on_host() for device in (gpu, cpu))
    ev_per_count = (reference.variance_ev2 / reference.mean_ev).max()
    sigmas = np.abs(first - second) / np.sqrt((first + second + ev_per_count) * ev_per_count)
    return float(sigmas.max()), float(np.abs(ours.mean_ev / reference.mean_ev - 1).max())

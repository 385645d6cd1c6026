"""Gives the energy that a detector absorbs, by the estimator that a spec names."""

from collections.abc import Callable
from functools import partial

import numpy as np

from victre_py.device import Device
from victre_py.spec.draws import Key
from victre_py.spec.job import Mode
from victre_py.volume.voxels import Volume
from victre_py.xray.analog import absorbed_ev
from victre_py.xray.hybrid import expected_image
from victre_py.xray.primary import Signal
from victre_py.xray.scene import Scene
from victre_py.xray.survey import Survey

# From the photons emitted and a key, to the eV in each pixel.
Estimator = Callable[[float, Key], np.ndarray]


def estimator(
    mode: Mode,
    scene: Scene,
    surveyed: Survey,
    primary: Callable[[], Signal],
    volume: Callable[[], Volume],
    device: Device,
    on_progress: Callable[[float], None] = lambda share: None,
) -> Estimator:
    """`hybrid` asks for the primary, and `analog` for the volume, once for all exposures."""
    if mode == "hybrid":
        return expected_image(scene, primary(), surveyed).draw
    return partial(absorbed_ev, scene, volume(), device=device, on_progress=on_progress)

"""White noise that is the same on any device."""

import numpy as np

from victre_py.device import device_of
from victre_py.spec.draws import Key


def normal_like(image: np.ndarray, key: Key) -> np.ndarray:
    device = device_of(image)
    values = device.zeros(image.shape, np.float32)
    device.launch("noise", {"key": key.bits(), "count": values.size, "values": values})
    return values

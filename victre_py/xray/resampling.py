"""Changes the resolution of float images."""

import numpy as np

from victre_py.device import Device, device_of


def interpolated(
    coarse: np.ndarray, rows: np.ndarray, columns: np.ndarray, device: Device
) -> np.ndarray:
    """Linearly, at fractional indices. Beyond the ends it is flat."""
    image = device.put(coarse.astype(np.float32))
    for axis, places in ((1, columns), (0, rows)):
        last = coarse.shape[axis] - 1
        below = places.clip(0, last).astype(int)
        shares = np.expand_dims(places.clip(0, last) - below, 1 - axis).astype(np.float32)
        image, rise = (
            image.take(device.put(at), axis) for at in (below, (below + 1).clip(0, last))
        )
        rise -= image
        rise *= device.put(shares)
        image += rise
    return image


def binned(image: np.ndarray, side: int) -> np.ndarray:
    """Means of squares, on the host. Pixels left over at the far edges are dropped."""
    rows, columns = (count // side for count in image.shape)
    strips = image[: rows * side].reshape(rows, side, -1).sum(axis=1)
    squares = device_of(image).get(strips)[:, : columns * side]
    return np.mean([squares[:, column::side] for column in range(side)], axis=0) / side


def unbinned(coarse: np.ndarray, side: int, shape: tuple[int, ...], device: Device) -> np.ndarray:
    rows, columns = ((np.arange(count) + 0.5) / side - 0.5 for count in shape)
    return interpolated(coarse, rows, columns, device)

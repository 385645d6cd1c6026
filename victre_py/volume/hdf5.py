"""Our own volume file, which keeps partial volume. docs/formats.md describes it."""

from pathlib import Path
from typing import Self

import h5py
import numpy as np

from victre_py.errors import VictreError
from victre_py.resources import require_memory
from victre_py.volume.voxels import BLOCK_VOXELS, PLAIN_LABELS, Lattice, Palette, Volume

FORMAT = "victre_py volume"
FORMAT_VERSION = 1


class VolumeWriter:
    """Writes a volume block by block. Blocks that never come are 0."""

    def __init__(self, path: Path, lattice: Lattice, palette: Palette) -> None:
        self._lattice = lattice
        # With a cache of chunks, a write that fails would go unnoticed.
        self._file = h5py.File(path, "x", rdcc_nbytes=0)
        self._file.attrs.update(
            format=FORMAT,
            format_version=FORMAT_VERSION,
            spacing_mm=lattice.spacing_mm,
            low_mm=lattice.low_mm,
        )
        storage = {
            "shape": lattice.shape,
            "chunks": tuple(np.minimum(lattice.counts, BLOCK_VOXELS)[::-1]),
            "compression": "gzip",
            "compression_opts": 1,
        }
        self._file.create_dataset("labels", dtype=np.uint8, **storage)
        if palette is not PLAIN_LABELS:
            self._file.create_dataset("mixtures", dtype=np.uint16, shuffle=True, **storage)
            self._file.create_dataset("palette_labels", data=palette.labels, compression="gzip")
            self._file.create_dataset("palette_shares", data=palette.shares, compression="gzip")

    def add(self, block: Volume) -> None:
        for chunk in block.blocks():
            if chunk.voxels.any() or chunk.palette.main_labels[0]:
                place = self._lattice.slices_of(chunk.lattice)
                self._file["labels"][place] = chunk.labels()
                if "mixtures" in self._file:
                    self._file["mixtures"][place] = chunk.voxels

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()


def read_hdf5(path: Path) -> Volume:
    try:
        with h5py.File(path) as file:
            return _read(file, path)
    except (OSError, KeyError, TypeError, ValueError, AttributeError) as error:
        raise VictreError(f"{path} is cut off, or is not a volume: {error}") from None


def _read(file: h5py.File, path: Path) -> Volume:
    if file.attrs.get("format_version", FORMAT_VERSION) > FORMAT_VERSION:
        raise VictreError(f"{path} was written by a newer victre_py")
    stored, palette = file["labels"], PLAIN_LABELS
    if "mixtures" in file:
        stored = file["mixtures"]
        labels, shares = file["palette_labels"][:], file["palette_shares"][:]
        if not (
            labels.dtype == np.uint8
            and labels.shape == shares.shape == (min(len(labels), 1 << 16), 3)
            and shares.min() >= 0
            and np.allclose(shares.sum(axis=1), 1)
        ):
            raise VictreError(f"{path}: a palette's rows are three uint8 labels and their shares")
        palette = Palette(labels, shares)
    if stored.ndim != 3 or not stored.size or stored.dtype.kind not in "iu":
        raise VictreError(f"{path}: {stored.name} must be a 3-D array of integers")
    spacing_mm = np.ones(3) * file.attrs["spacing_mm"]
    if not (np.isfinite(spacing_mm).all() and spacing_mm.min() > 0):
        raise VictreError(f"{path}: spacing_mm must be above 0")
    low_mm = file.attrs.get("low_mm")
    if low_mm is not None and not (np.shape(low_mm) == (3,) and np.isfinite(low_mm).all()):
        raise VictreError(f"{path}: low_mm must be three numbers")
    require_memory(str(path), stored.nbytes)
    voxels = stored[:]
    if voxels.min() < 0 or voxels.max() >= len(palette.labels):
        raise VictreError(f"{path}: {stored.name} must lie from 0 to {len(palette.labels) - 1}")
    voxels = voxels.astype(np.uint8 if palette is PLAIN_LABELS else np.uint16, copy=False)
    return Volume.of(voxels, spacing_mm, low_mm, palette)

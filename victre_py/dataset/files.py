"""Writes the files of a case, and reads its images back."""

import io
from collections.abc import Sequence
from pathlib import Path

import h5py
import numpy as np
from PIL import Image

from victre_py.compression.mesh import write_mesh
from victre_py.dataset.annotate import decode_mask
from victre_py.dataset.disk import sha256_of
from victre_py.dataset.records import CASE_FILE, FORMAT_VERSION, Acquisition, Finding
from victre_py.dataset.simulate import Case, Mammogram, simulate_case
from victre_py.device import Device
from victre_py.spec import Spec
from victre_py.spec.job import VOXEL_MM
from victre_py.volume.codes import PALETTE
from victre_py.volume.hdf5 import VolumeWriter
from victre_py.volume.phantom import Phantom


def make_case(spec: Spec, index: int, folder: Path, device: Device) -> None:
    write_case(simulate_case(spec, index, device), spec, folder, device)


def write_case(case: Case, spec: Spec, folder: Path, device: Device) -> None:
    folder.mkdir()
    volumes: dict[Phantom, str] = {}
    for image in case.images:
        _write_pictures(image, spec, folder)
        record, phantom = image.record, image.phantom
        if "volume" in spec.outputs:
            if phantom not in volumes:
                volumes[phantom] = f"{record.name}_volume.h5"
                _write_volume(folder / volumes[phantom], phantom, VOXEL_MM[spec.quality], device)
            record.files["volume"] = volumes[phantom]
        if "mesh" in spec.outputs:
            record.files["mesh"] = f"{record.view}_mesh.vtu"
            if record.twin is None:
                write_mesh(folder / record.files["mesh"], phantom.tissue.deformation)
    case.record.sha256 = {path.name: sha256_of(path) for path in sorted(folder.iterdir())}
    (folder / CASE_FILE).write_text(case.record.model_dump_json(indent=1), "utf-8")


def _write_pictures(image: Mammogram, spec: Spec, folder: Path) -> None:
    record, files = image.record, image.record.files
    if image.radiograph is None or record.acquisition is None:
        return
    if "raw" in spec.outputs:
        files["raw"] = f"{record.name}_raw.h5"
        write_raw(folder / files["raw"], image.raw, record.acquisition)
    if "png" in spec.outputs:
        files["png"] = f"{record.name}.png"
        write_png(folder / files["png"], image.image)
    if "png16" in spec.outputs:
        files["png16"] = f"{record.name}_16bit.png"
        write_png(folder / files["png16"], image.radiograph.presentation)
    if "masks" in spec.outputs:
        _write_masks(record.masses, folder, f"{record.name}_mask")
        _write_masks(record.clusters, folder, f"{record.name}_cluster_mask")


def _write_masks(findings: Sequence[Finding], folder: Path, stem: str) -> None:
    for number, finding in enumerate(findings, 1):
        assert finding.annotation
        finding.mask_file = f"{stem}_{number}.png"
        mask = decode_mask(finding.annotation.segmentation)
        write_png(folder / finding.mask_file, mask * np.uint8(255))


def _write_volume(path: Path, phantom: Phantom, voxel_mm: float, device: Device) -> None:
    lattice = phantom.tissue.lattice(voxel_mm)
    with VolumeWriter(path, lattice, PALETTE) as writer:
        for block in phantom.blocks(lattice, device):
            writer.add(block.on_host())


def write_png(path: Path, pixels: np.ndarray) -> None:
    Image.fromarray(np.ascontiguousarray(pixels)).save(path, compress_level=2)


def write_raw(path: Path, raw: np.ndarray, acquisition: Acquisition) -> None:
    # Built in memory, since HDF5 does not survive a full disk.
    content = io.BytesIO()
    # With a chunk cache, the layout would depend on when the dataset's handle is released.
    with h5py.File(content, "w", rdcc_nbytes=0) as file:
        chunks = min(len(raw), 128), raw.shape[1]
        file.create_dataset("raw", data=raw, chunks=chunks, shuffle=True, compression=1)
        facts = acquisition.model_dump(exclude_none=True)
        file.attrs.update(format="victre_py raw image", format_version=FORMAT_VERSION, **facts)
    path.write_bytes(content.getbuffer())


def read_raw(path: Path) -> np.ndarray:
    with h5py.File(path) as file:
        return file["raw"][:]

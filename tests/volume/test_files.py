import gzip
import zlib

import h5py
import numpy as np
import pytest

from victre_py import VictreError
from victre_py.volume import codes
from victre_py.volume.files import read_volume
from victre_py.volume.hdf5 import VolumeWriter
from victre_py.volume.voxels import Volume

LABELS = np.random.default_rng(0).integers(0, 256, (6, 7, 8), np.uint8)
RAW = LABELS.tobytes()


def header(**changes):
    fields = {"DimSize": "8 7 6", "ElementSpacing": "0.2 0.3 0.4", "ElementType": "MET_UCHAR"}
    fields |= changes
    fields["ElementDataFile"] = fields.pop("ElementDataFile", "v.raw")
    return "".join(f"{key} = {value}\n" for key, value in fields.items()).encode()


def write(folder, files):
    for name, content in files.items():
        (folder / name).write_bytes(content)
    return folder / next(iter(files))


@pytest.mark.parametrize(
    "files",
    [
        {"v.mhd": header(), "v.raw": RAW},
        {"v.mhd": header(), "v.raw.gz": gzip.compress(RAW)},
        {"v.mhd": b"\xef\xbb\xbf" + header().replace(b"\n", b"\r\n"), "v.raw": RAW},
        {"v.mhd": header(CompressedData="True"), "v.raw": zlib.compress(RAW)},
        {"v.mha": header(ElementDataFile="LOCAL") + RAW},
    ],
    ids=["plain", "header names raw but file is gz", "windows", "zlib", "local"],
)
def test_metaimage(tmp_path, files):
    volume = read_volume(write(tmp_path, files))
    assert (volume.voxels == LABELS).all()
    assert volume.lattice.spacing_mm.tolist() == [0.2, 0.3, 0.4]


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"v.mhd": header(), "v.raw.gz": gzip.compress(RAW)[:-40]}, "cut off"),
        ({"v.mhd": header(), "v.raw.gz": gzip.compress(RAW)[:-4]}, "cut off"),
        ({"v.mhd": header(), "v.raw": RAW[:-1]}, "cut off: it holds 335 of 336"),
        ({"v.mhd": header(), "v.raw": RAW + b"0"}, "more than the 336"),
        ({"v.mhd": header()}, r"neither v\.raw nor v\.raw\.gz"),
        ({"v.mhd": header(ElementType="MET_FLOAT"), "v.raw": RAW}, "MET_UCHAR"),
        (
            {"v.mhd": header(ElementSpacing="0,2 0,3 0,4"), "v.raw": RAW},
            "ElementSpacing must be 3 numbers",
        ),
        ({"v.mhd": header(TransformMatrix="0 1 0 1 0 0 0 0 1"), "v.raw": RAW}, "rotated"),
        ({"v.mhd": header(DimSize="90000 90000 90000"), "v.raw": RAW}, "GB of memory"),
        ({"v.h5": b"not HDF5"}, "not a volume"),
        ({"v.raw": RAW}, r"must end in \.mhd"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_volume(tmp_path, files, words):
    with pytest.raises(VictreError, match=words):
        read_volume(write(tmp_path, files))


def test_hdf5_keeps_mixtures_and_refuses_a_cut_off_file(tmp_path):
    voxels = np.random.default_rng(1).integers(
        0, len(codes.PALETTE.labels), (40, 9, 250), np.uint16
    )
    volume = Volume.of(voxels, np.array([0.1, 0.1, 0.11]), (-1, 2, 0), codes.PALETTE)
    with VolumeWriter(tmp_path / "v.h5", volume.lattice, volume.palette) as writer:
        writer.add(volume)
    read = read_volume(tmp_path / "v.h5")
    assert (read.voxels == voxels).all() and read.mm3_by_label() == volume.mm3_by_label()
    assert read.lattice.low_mm.tolist() == [-1, 2, 0]
    (tmp_path / "cut.h5").write_bytes((tmp_path / "v.h5").read_bytes()[:-5000])
    with pytest.raises(VictreError, match="cut off"):
        read_volume(tmp_path / "cut.h5")


def test_a_users_hdf5_needs_only_labels_and_spacing(tmp_path):
    with h5py.File(tmp_path / "v.h5", "w") as file:
        file["labels"], file.attrs["spacing_mm"] = LABELS.astype(int), 0.5
    assert (read_volume(tmp_path / "v.h5").labels() == LABELS).all()
    for name, value, words in [("low_mm", [0, 1], "three numbers"), ("format_version", 2, "newer")]:
        with h5py.File(tmp_path / "v.h5", "a") as file:
            file.attrs[name] = value
        with pytest.raises(VictreError, match=words):
            read_volume(tmp_path / "v.h5")

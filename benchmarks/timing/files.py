"""Exports, and the import of CBIS-DDSM."""

import csv
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from pydicom import Dataset, uid

from timing.bench import Bench, Row, victre
from victre_py.dataset.cbis_ddsm.tables import table_name

FILM_SHAPE = (5000, 3000)  # about the collection's median


def exports(bench: Bench) -> Iterator[Row]:
    for quality in bench.quicker_qualities:
        cases = bench.cases or 4
        outputs = ["raw", "png", "png16", "masks", "volume"]
        dataset, _ = bench.generate(bench.spec(quality, cases=cases, outputs=outputs))
        for name in ("coco", "yolo", "dicom", "hdf5", "metaimage"):
            usage = victre("export", dataset, bench.new_path(), "--format", name)
            facts = {"quality": quality, "format": name, "images": 2 * cases}
            yield facts | usage._asdict()


def _write_dicom(path: Path, pixels: np.ndarray) -> None:
    file = Dataset()
    file.SOPClassUID, file.SOPInstanceUID = uid.SecondaryCaptureImageStorage, uid.generate_uid()
    file.set_pixel_data(pixels, "MONOCHROME2", 8 * pixels.itemsize)
    path.parent.mkdir(parents=True)
    file.save_as(path, enforce_file_format=True)


def _write_download(root: Path, films: int, rng: np.random.Generator) -> None:
    """In TCIA's layout, with noise for tissue."""
    film, mask = np.zeros(FILM_SHAPE, np.uint16), np.zeros(FILM_SHAPE, np.uint8)
    film[500:-500, :2000] = rng.normal(30_000, 1500, film[500:-500, :2000].shape)
    mask[2000:2400, 800:1200] = 255
    for split, folder, patients in (("train", "Training", range(1, films)), ("test", "Test", [0])):
        rows = []
        for patient in (f"P_{number:05d}" for number in patients):
            _write_dicom(root / f"Mass-{folder}_{patient}_LEFT_CC" / "1-1.dcm", film)
            _write_dicom(root / f"Mass-{folder}_{patient}_LEFT_CC_1" / "1-1.dcm", mask)
            row = {"patient_id": patient, "left or right breast": "LEFT", "image view": "CC"}
            row |= dict.fromkeys(
                ["breast_density", "abnormality id", "assessment", "subtlety"], "1"
            )
            paths = [f"{kind} file path" for kind in ("image", "cropped image", "ROI mask")]
            rows.append(row | {"pathology": "BENIGN"} | dict.fromkeys(paths, "none"))
        with (root / table_name("mass", split)).open("w", newline="") as file:  # type: ignore[arg-type]
            table = csv.DictWriter(file, list(rows[0]))
            table.writeheader()
            table.writerows(rows)


def imports(bench: Bench) -> Iterator[Row]:
    for films in (4, bench.cases or 40):
        download = bench.new_path()
        _write_download(download, films, np.random.default_rng(bench.seed))
        yield {"films": films} | victre("import", "cbis-ddsm", download, bench.new_path())._asdict()

"""Four-view exams on film, with clusters."""

import json
import shutil
import subprocess

import numpy as np
import pydicom
import pytest
from pycocotools.coco import COCO

import victre_py
from victre_py import Spec
from victre_py.dataset import annotate
from victre_py.dataset.coco import coco_entries
from victre_py.dataset.export import ExportSpec, write_export
from victre_py.dataset.pools import LocalPool
from victre_py.dataset.run import run

SETTINGS = {
    "cases": 4,
    "both_breasts": True,
    "quality": "draft",
    "system": "film",
    "breast": {"volume_cm3": 150, "density_percent": 12, "benign_findings": 0},
    "masses": {"count": 1, "size_mm": 12, "margin": "circumscribed"},
    "clusters": {"count": 1, "speck_mm": 0.6},
}


@pytest.fixture(scope="module")
def exams(tmp_path_factory):
    with LocalPool(1, "cpu") as pool:
        return run(Spec.of(SETTINGS), tmp_path_factory.mktemp("exams"), pool)


def test_a_woman_has_two_like_breasts_and_findings_in_one(exams):
    cases = list(exams.cases())
    assert [case.breast.laterality for case in cases] == list("LRLR")
    assert cases[0].patient == cases[1].patient != cases[2].patient == cases[3].patient
    for left, right in (cases[:2], cases[2:]):
        assert vars(right.breast) == vars(left.breast) | {"laterality": "R"}
        assert sorted(len(case.images[0].findings()) for case in (left, right)) == [0, 2]


def test_a_split_keeps_a_woman_whole_and_clusters_are_a_second_category(exams, tmp_path):
    splits = {"train": 1, "val": 1}
    write_export(exams, ExportSpec(format="coco", splits=splits, pixel_mm=0.5), tmp_path / "coco")
    for split in splits:
        truth = COCO(tmp_path / "coco" / f"{split}.json")
        assert len({image["patient"] for image in truth.imgs.values()}) == 1
        assert len({image["file_name"] for image in truth.imgs.values()}) == 4
        assert [c["name"] for c in truth.cats.values()] == ["mass", "microcalcification cluster"]
        assert sorted(entry["category_id"] for entry in truth.anns.values()) == [1, 1, 2, 2]
    write_export(exams, ExportSpec(format="yolo"), tmp_path / "yolo")
    assert "1: microcalcification cluster" in (tmp_path / "yolo/data.yaml").read_text()
    lines = [line for path in tmp_path.glob("yolo/labels/*/*") for line in path.open()]
    assert sorted(line[0] for line in lines) == list("00001111")


def test_a_dicom_study_holds_the_four_views(exams, tmp_path):
    write_export(exams, ExportSpec(format="dicom"), tmp_path)
    first, _ = sorted(path for path in tmp_path.iterdir() if path.is_dir())
    images = [pydicom.dcmread(path) for path in first.iterdir()]
    assert {(i.ImageLaterality, i.ViewPosition, i.DetectorType) for i in images} == {
        (side, view, "FILM") for side in "LR" for view in ("CC", "MLO")
    }
    assert len({image.StudyInstanceUID for image in images}) == 1
    assert len({image.SOPInstanceUID for image in images}) == 8
    for path in first.glob("LCC*") if shutil.which("dciodvfy") else ():
        assert (
            "Error" not in subprocess.run(["dciodvfy", path], capture_output=True, text=True).stderr
        )


def one_view(**changes):
    spec = SETTINGS | {"both_breasts": False, "views": "MLO", "system": "inspiration"} | changes
    return victre_py.generate(spec | {"exposure": {"mas": 400}})[0]


def test_a_clusters_mask_is_where_it_changes_the_image():
    (image,), (clear,) = one_view().images, one_view(clusters={"count": 0}).images
    added = np.log((clear.raw - 50.0) / (image.raw - 50.0))
    mask = annotate.decode_mask(image.record.clusters[0].annotation.segmentation)
    assert added.max() > 0.1 and added[~mask].max() < 0.25 * added.max()
    assert np.mean(added[mask] > 0.005) > 0.8


def test_a_mass_that_cannot_be_seen_is_not_a_label():
    spec = {"count": 3, "size_mm": 3, "margin": "obscured"}
    case = one_view(masses=spec, clusters={}, breast={"volume_cm3": 260, "density_percent": 75})
    masses = case.images[0].record.masses
    hidden = [mass.lesion_id for mass in masses if mass.annotation.cnr < annotate.LEAST_VISIBLE_CNR]
    ((entry, annotations),) = coco_entries(case.record)
    assert hidden and entry["hidden_lesions"] == hidden
    assert len(annotations) == 3 - len(hidden) and hidden[0] not in json.dumps(annotations)

"""One small dataset: a left and a right breast in both views, with twins that give much away."""

import json
import shutil

import pytest

from victre_py import Dataset, Spec
from victre_py.dataset.export import ExportSpec, write_export
from victre_py.dataset.patients import plan_case
from victre_py.dataset.pools import LocalPool
from victre_py.dataset.run import run

SETTINGS = {
    "cases": 2,
    "quality": "draft",
    "breast": {"volume_cm3": 150, "density_percent": 12},
    "masses": {"count": 1, "size_mm": 10, "margin": "spiculated"},
    "outputs": ["raw", "png", "png16", "masks", "volume"],
    "twins": [{"name": "healthy", "mass_count": 0}, {"name": "halved", "dose_factor": 0.5}],
}


def sides(spec):
    return [plan_case(spec, index).laterality for index in range(2)]


@pytest.fixture(scope="session")
def dataset(tmp_path_factory):
    specs = (Spec.of(SETTINGS | {"seed": seed}) for seed in range(100))
    spec = next(spec for spec in specs if sides(spec) == ["L", "R"])
    with LocalPool(1, "cpu") as pool:
        dataset = run(spec, tmp_path_factory.mktemp("dataset"), pool)
    assert dataset.manifest.failures == []
    return dataset


@pytest.fixture(scope="session")
def exported(dataset, tmp_path_factory):
    """The folder of an export. Tests share it, and only read it."""
    folders = {}

    def exported(format, **options):
        spec = ExportSpec(format=format, **options)
        if repr(spec) not in folders:
            folders[repr(spec)] = tmp_path_factory.mktemp(format)
            write_export(dataset, spec, folders[repr(spec)])
        return folders[repr(spec)]

    return exported


@pytest.fixture
def with_outputs(dataset, tmp_path):
    """A copy of the dataset, whose records know only these outputs."""

    def with_outputs(*outputs):
        copy = shutil.copytree(dataset.path, tmp_path / "copy")
        manifest = json.loads((copy / "dataset.json").read_text())
        manifest["spec"]["outputs"] = outputs
        (copy / "dataset.json").write_text(json.dumps(manifest))
        for path in copy.glob("cases/*/case.json"):
            case = json.loads(path.read_text())
            for image in case["images"]:
                image["files"] = {kind: image["files"][kind] for kind in outputs}
            path.write_text(json.dumps(case))
        return Dataset(copy)

    return with_outputs

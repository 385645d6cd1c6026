"""One case, from its seed to its annotated images."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from victre_py.compression.deformation import Deformation, compress
from victre_py.dataset.annotate import annotate_cluster, annotate_mass, decode_mask
from victre_py.dataset.imaging import image_variants
from victre_py.dataset.patients import case_name, patient_name
from victre_py.dataset.provenance import processor
from victre_py.dataset.records import (
    Acquisition,
    CaseRecord,
    ClusterRecord,
    ImageRecord,
    MassRecord,
)
from victre_py.dataset.variants import Subject, Variant, make_subject
from victre_py.device import Device, open_device
from victre_py.spec import Spec
from victre_py.spec.job import Quality, View
from victre_py.volume.phantom import Phantom
from victre_py.xray.radiograph import Radiograph

MASK_VOXEL_MM: dict[Quality, float] = {"draft": 0.4, "standard": 0.2, "fine": 0.1}
SMALL_FIELD_SPARE_MM = 16


@dataclass(frozen=True, eq=False)
class Mammogram:
    record: ImageRecord
    phantom: Phantom
    radiograph: Radiograph | None  # None if the spec asks for phantoms alone

    @property
    def raw(self) -> np.ndarray:
        return self._imaged.raw

    @property
    def image(self) -> np.ndarray:
        """8-bit, for presentation."""
        return eight_bit(self._imaged.presentation)

    @property
    def masks(self) -> list[np.ndarray]:
        """Of each mass in the record, visible or not."""
        annotations = [mass.annotation for mass in self.record.masses]
        return [decode_mask(annotation.segmentation) for annotation in annotations if annotation]

    @property
    def _imaged(self) -> Radiograph:
        if self.radiograph is None:
            raise AttributeError("the spec's outputs ask for no image")
        return self.radiograph


@dataclass(frozen=True, eq=False)
class Case:
    record: CaseRecord
    images: list[Mammogram]


def eight_bit(presentation: np.ndarray) -> np.ndarray:
    return (presentation >> 8).astype(np.uint8)


def simulate_case(spec: Spec, index: int, device: Device | None = None) -> Case:
    device = device or open_device()
    name = case_name(spec, index)
    # A threaded BLAS would round differently with the number of cores.
    with threadpool_limits(1):
        subject = make_subject(spec, index)
        images = [
            image for view in spec.views for image in _view(spec, subject, name, view, device)
        ]
    record = CaseRecord(
        index=index,
        patient=patient_name(spec, index),
        processor=processor(device),
        breast=subject.breast.plan,
        images=[image.record for image in images],
    )
    return Case(record, images)


def _view(
    spec: Spec, subject: Subject, name: str, view: View, device: Device
) -> Iterator[Mammogram]:
    key, breast, side = subject.key / view, subject.breast, subject.breast.plan.laterality
    deformation, variants = _position(subject, view)
    by_masses = {
        masses: Phantom(breast, masses, subject.clusters, deformation)
        for masses in dict.fromkeys(variant.masses for variant in variants)
    }
    phantoms = {variant: by_masses[variant.masses] for variant in variants}

    def record(variant: Variant) -> ImageRecord:
        return ImageRecord(
            name="_".join(filter(None, [view, variant.twin])),
            view=view,
            twin=variant.twin,
            thickness_mm=round(deformation.thickness_mm, 2),
            force_n=round(deformation.force_n, 1),
            angle_deg=subject.compression.mlo_angle_deg if view == "MLO" else 0,
            masses=[
                MassRecord(
                    lesion_id=f"{name}-m{number}",
                    size_mm=round(mass.mass.plan.size_mm, 2),
                    shape=mass.mass.plan.shape,
                    margin=mass.mass.plan.margin,
                    centre_mm=mass.centre_mm.round(2).tolist(),
                )
                for number, mass in enumerate(phantoms[variant].masses, 1)
            ],
            clusters=[
                ClusterRecord(
                    lesion_id=f"{name}-c{number}",
                    centre_mm=cluster.specks.ends_mm.mean(axis=(0, 1)).round(2).tolist(),
                    **{field: round(value, 2) for field, value in asdict(cluster.plan).items()},
                )
                for number, cluster in enumerate(phantoms[variant].clusters, 1)
            ],
        )

    images = {variant: Mammogram(record(variant), phantoms[variant], None) for variant in phantoms}
    if spec.is_imaged:
        lattice = phantoms[variants[0]].tissue.lattice(MASK_VOXEL_MM[spec.quality])
        for variant, scene, radiograph in image_variants(spec, phantoms, key, device):
            image = images[variant] = replace(images[variant], radiograph=radiograph)
            image.record.acquisition = acquisition_of(radiograph)
            for entry, mass in zip(image.record.masses, image.phantom.masses, strict=True):
                entry.annotation = annotate_mass(mass, lattice, scene, radiograph, side, device)
            for listed, cluster in zip(image.record.clusters, image.phantom.clusters, strict=True):
                listed.annotation = annotate_cluster(cluster.specks, variant.machine, side)
    yield from images.values()


def _position(subject: Subject, view: View) -> tuple[Deformation, list[Variant]]:
    """Compresses the breast, on the small field if it fits and no twin needs another system."""
    deformation = compress(subject.breast.outline, subject.poses[view], subject.compression)
    variants, machine = subject.variants, subject.variants[0].machine
    if machine.system.detector.small_field and all(v.machine is machine for v in variants):
        small = machine.with_small_field()
        placed = deformation.placed(small.half_field_mm)
        if (small.needed_field_mm(placed.breast_mm) < small.field_mm - SMALL_FIELD_SPARE_MM).all():
            return placed, [replace(variant, machine=small) for variant in variants]
    return deformation.placed(max(variant.machine.half_field_mm for variant in variants)), variants


def acquisition_of(radiograph: Radiograph) -> Acquisition:
    pixels = radiograph.machine.pixels
    exposure: dict[str, Any] = {
        name: value and float(f"{value:.5g}") for name, value in asdict(radiograph.exposure).items()
    }
    return Acquisition(
        system=radiograph.machine.system.name,
        width=pixels.columns,
        height=pixels.rows,
        pixel_spacing_mm=(pixels.pitch_mm, pixels.pitch_mm),
        **exposure,
    )

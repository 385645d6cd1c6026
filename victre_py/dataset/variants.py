"""The anatomy of a case, and how each of its twins differs."""

from dataclasses import dataclass, replace
from typing import get_args

import numpy as np

from victre_py.anatomy.breast import Breast, make_breast
from victre_py.anatomy.clusters import Cluster, make_clusters
from victre_py.anatomy.mass import Mass, make_mass
from victre_py.anatomy.plan import (
    CompressionPlan,
    plan_clusters,
    plan_compression,
    plan_masses,
)
from victre_py.anatomy.sites import choose_sites
from victre_py.anatomy.tubes import Tubes
from victre_py.compression.pose import Pose, make_pose
from victre_py.dataset.patients import first_case, plan_case
from victre_py.spec import Spec
from victre_py.spec.draws import Key
from victre_py.spec.job import View
from victre_py.spec.system import system_of
from victre_py.xray.machine import Machine


@dataclass(frozen=True, eq=False)
class Variant:
    """The case itself, or a twin. What a twin leaves unchanged is the very same object."""

    twin: str | None
    masses: tuple[Mass, ...]
    machine: Machine
    dose_factor: float = 1


@dataclass(frozen=True, eq=False)
class Subject:
    key: Key
    breast: Breast
    compression: CompressionPlan
    poses: dict[View, Pose]
    clusters: list[Cluster]  # their specks are among the breast's tubes
    variants: list[Variant]  # the case itself first


def make_subject(spec: Spec, index: int) -> Subject:
    key, woman = Key(spec.seed) / index, Key(spec.seed) / first_case(spec, index)
    plan = plan_case(spec, index)
    compression = plan_compression(spec, plan, woman / "plan")
    breast = make_breast(plan, compression.mlo_angle_deg, woman / "woman", key / "breast")
    # A woman's findings are all in one breast.
    is_affected = (woman / "affected").count(
        (0, spec.cases_per_woman - 1)
    ) == index % spec.cases_per_woman

    poses = {
        view: make_pose(breast.outline, view, plan.laterality, key / "pose")
        for view in get_args(View)
    }
    in_view_mm = np.min(
        [pose.to_machine(breast.duct_ends_mm)[:, 0] for pose in poses.values()], axis=0
    )

    mass_key = key / "masses"
    count = len(plan_masses(spec.masses, plan, mass_key)) if is_affected else 0
    most = max([count, *(twin.mass_count or 0 for twin in spec.twins)])
    plans = plan_masses(spec.masses, plan, mass_key, most)
    # A mass stays where it is in every twin, so its site has room for the largest.
    largest_mm = max((twin.mass_size_mm or 0 for twin in spec.twins), default=0)
    sizes_mm = [max(mass.size_mm, largest_mm) for mass in plans]
    sites_mm = choose_sites(breast, in_view_mm, plans, sizes_mm, mass_key)

    def masses(count: int, size_mm: float | None = None) -> tuple[Mass, ...]:
        sized = [replace(mass, size_mm=size_mm or mass.size_mm) for mass in plans[:count]]
        return tuple(
            make_mass(mass, breast, sites_mm[number], mass_key / number / "form")
            for number, mass in enumerate(sized)
        )

    base = Variant(None, masses(count), Machine.at_quality(system_of(spec.system), spec.quality))
    variants = [base]
    for twin in spec.twins:
        variant = replace(base, twin=twin.name, dose_factor=twin.dose_factor or 1)
        if twin.system is not None:
            variant = replace(
                variant, machine=Machine.at_quality(system_of(twin.system), spec.quality)
            )
        elif twin.dose_factor is None:
            twin_count = count if twin.mass_count is None else twin.mass_count
            variant = replace(variant, masses=masses(twin_count, twin.mass_size_mm))
        variants.append(variant)
    cluster_plans = plan_clusters(spec.clusters, key / "clusters") if is_affected else []
    clusters = make_clusters(cluster_plans, breast, in_view_mm, key / "clusters")
    breast = replace(breast, tubes=Tubes.joined([breast.tubes, *(c.specks for c in clusters)]))
    return Subject(key, breast, compression, poses, clusters, variants)

from collections import Counter
from functools import cache
from typing import get_args

import numpy as np
import pytest

from victre_py import Spec, VictreError
from victre_py.anatomy.outline import body_depths_mm, points_inside
from victre_py.anatomy.plan import plan_breast, plan_compression, plan_masses
from victre_py.dataset.variants import make_subject
from victre_py.spec import Label, MassSpec
from victre_py.spec.draws import Key
from victre_py.spec.job import DENSITY_PERCENT_OF_CLASS, Margin, Shape

KEYS = [Key(7) / n for n in range(1500)]


@cache
def breast_of(density_class=2, volume_cm3=600):
    spec = Spec(breast={"density_class": density_class, "volume_cm3": volume_cm3})
    return plan_breast(spec, KEYS[0])


@pytest.mark.parametrize(
    ("population", "shares"),
    [("clinical", [0.21, 0.43, 0.27, 0.09]), ("cha", [0.1, 0.4, 0.4, 0.1])],
)
def test_classes_have_their_shares_and_vary_inside(population, shares):
    spec = Spec(population=population)
    plans = [plan_breast(spec, key) for key in KEYS]
    counts = Counter(plan.density_class for plan in plans)
    assert [counts[n] / len(plans) for n in (1, 2, 3, 4)] == pytest.approx(shares, abs=0.035)
    assert np.mean([plan.laterality == "L" for plan in plans]) == pytest.approx(0.5, abs=0.04)
    for number, (low, high) in DENSITY_PERCENT_OF_CLASS.items():
        pairs = [
            (plan, key)
            for plan, key in zip(plans, KEYS, strict=True)
            if plan.density_class == number
        ]
        percents = [plan.density_percent for plan, _ in pairs]
        assert low <= min(percents) < low + 1 and high - 1 < max(percents) <= high
        assert np.std([np.log(plan.volume_cm3) for plan, _ in pairs]) > 0.25
        assert np.std([plan.projection_ratio for plan, _ in pairs]) > 0.1
        assert np.std([plan_compression(spec, *pair).thickness_mm["CC"] for pair in pairs]) > 5


def test_clinical_masses_have_every_shape_and_margin_in_their_usual_pairs():
    spec = Spec().masses
    masses = [mass for key in KEYS for mass in plan_masses(spec, breast_of(), key)]
    assert {mass.shape for mass in masses} == set(get_args(Shape))
    assert {mass.margin for mass in masses} == set(get_args(Margin))
    assert np.median([mass.size_mm for mass in masses]) == pytest.approx(15, abs=1)
    pinned = Spec(masses={"margin": "spiculated"}).masses
    shapes = Counter(plan_masses(pinned, breast_of(), key)[0].shape for key in KEYS[:300])
    assert shapes["irregular"] / 300 == pytest.approx(140 / 207, abs=0.08)


def test_masses_are_smaller_when_circumscribed_or_in_fat():
    def median_mm(margin, density_class):
        spec, breast = MassSpec(margin=margin), breast_of(density_class)
        return np.median([plan_masses(spec, breast, key)[0].size_mm for key in KEYS[:400]])

    assert median_mm("circumscribed", 2) == pytest.approx(12.6, rel=0.06)
    assert median_mm("spiculated", 2) == pytest.approx(18, rel=0.06)
    assert median_mm("circumscribed", 1) < 0.85 * median_mm("circumscribed", 4)


def test_a_population_gives_only_what_the_spec_leaves_out():
    spec = Spec(population="Cha", breast={"density_percent": 20}, masses=MassSpec(count=3))
    assert (spec.breast.density_class, spec.breast.benign_findings) == (None, 0)
    assert (spec.masses.count, spec.masses.size_mm) == (3, (5, 30))
    assert Spec.model_validate_json(spec.model_dump_json()) == spec


def test_chas_masses():
    spec = Spec(population="cha").masses
    cases = [plan_masses(spec, breast_of(), key) for key in KEYS]
    assert {len(masses) for masses in cases} == {1, 2}
    sizes_mm = np.array([mass.size_mm for masses in cases for mass in masses])
    assert sizes_mm.min() >= 5 and sizes_mm.max() <= 30
    assert (np.diff(np.histogram(sizes_mm, 4, (5, 30))[0]) < 0).all()
    spiculated = [mass.margin == "spiculated" for masses in cases for mass in masses]
    assert np.mean(spiculated) == pytest.approx(0.5, abs=0.04)


def test_pinning_one_property_leaves_the_others():
    free, pinned = (plan_breast(Spec(breast=given), KEYS[0]) for given in ({}, {"skin_mm": 2}))
    assert vars(pinned) == vars(free) | {"skin_mm": 2}


@pytest.mark.parametrize("index", range(6))
def test_a_breast_has_its_volume_and_its_masses_lie_at_duct_ends(index):
    subject = make_subject(Spec(seed=2, population="cha", masses={"count": 2}), index)
    breast = subject.breast
    assert points_inside(breast.outline, 300_000)[1] / 1000 == pytest.approx(
        breast.plan.volume_cm3, rel=0.01
    )
    ducts = breast.tubes[breast.tubes.labels == Label.DUCT]
    for mass in subject.variants[0].masses:
        assert np.linalg.norm(ducts.ends_mm[:, 1] - mass.centre_mm, axis=1).min() < 1e-6
        assert body_depths_mm(breast.outline, mass.centre_mm[None])[0] > mass.plan.size_mm / 2
        assert bool(len(mass.spicules.labels)) == (mass.plan.margin == "spiculated")


def test_the_smallest_default_breast_takes_the_largest_default_masses():
    spec = Spec(breast={"volume_cm3": 150}, masses={"count": 2, "size_mm": 30})
    masses = [plan_masses(MassSpec(), breast_of(4, 150), key) for key in KEYS]
    assert max(mass.size_mm for some in masses for mass in some) < 30
    for index in range(12):
        assert len(make_subject(spec, index).variants[0].masses) == 2


def test_masses_that_cannot_fit_are_refused():
    with pytest.raises(VictreError, match="no room for mass"):
        make_subject(Spec(breast={"volume_cm3": 150}, masses={"count": 6, "size_mm": 40}), 0)

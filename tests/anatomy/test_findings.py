from typing import get_args

import numpy as np
import pytest

from victre_py import Spec
from victre_py.anatomy.core import move_to_surface
from victre_py.anatomy.displacement import Displacement
from victre_py.anatomy.lobules import NEIGHBOURS, nearest_seeds, seed_table
from victre_py.anatomy.mass import make_mass
from victre_py.anatomy.outline import body_depths_mm
from victre_py.anatomy.plan import MassPlan
from victre_py.anatomy.tissue import POTENTIAL, fields_at
from victre_py.anatomy.tubes import random_directions
from victre_py.dataset.variants import make_subject
from victre_py.spec import Label
from victre_py.spec.draws import Key
from victre_py.spec.job import Shape

DIRECTIONS = random_directions(np.random.default_rng(0), 400)


@pytest.fixture(scope="module")
def breast():
    return make_subject(Spec(breast={"volume_cm3": 600}), 0).breast


def middle_mm(breast):
    return 0.45 * np.array(breast.outline.apex_mm)


def test_shapes_grow_less_round(breast):
    def unevenness(shape, number):
        plan = MassPlan(15, shape, "circumscribed", 5, 0)
        mass, surface = make_mass(plan, breast, middle_mm(breast), Key(number)), DIRECTIONS.copy()
        move_to_surface(mass.core, surface)
        radii_mm = np.linalg.norm(surface @ mass.axes_mm.T, axis=1)
        return radii_mm.std() / radii_mm.mean()

    means = [np.mean([unevenness(shape, n) for n in range(8)]) for shape in get_args(Shape)[:4]]
    assert means == sorted(means) and means[0] < 0.06 and means[-1] > 0.15


@pytest.mark.parametrize("strain", [0.35, -1.3])
def test_tissue_is_pushed_or_pulled_without_folding_and_the_skin_stays(breast, strain):
    centre_mm = middle_mm(breast)
    displacement = Displacement(breast.outline, centre_mm, 15, strain)
    distances_mm = np.linspace(0.5, 60, 120)
    before_mm = centre_mm + distances_mm[:, None, None] * DIRECTIONS
    rest_mm = before_mm.copy()
    displacement.undo(rest_mm)
    from_mm = np.linalg.norm(rest_mm - centre_mm, axis=-1)
    assert (np.diff(from_mm, axis=0) > 0).all()
    assert np.sign(strain) * (distances_mm[20] - from_mm[20].mean()) > 1.5
    held = body_depths_mm(breast.outline, before_mm) < 2
    held |= (distances_mm > displacement.reach_mm)[:, None]
    assert rest_mm[held] == pytest.approx(before_mm[held], abs=1e-5)


def test_an_obscured_mass_lies_in_more_gland():
    def gland_around(margin, index):
        spec = Spec(
            breast={"volume_cm3": 250, "density_percent": 22}, masses={"count": 1, "margin": margin}
        )
        subject = make_subject(spec, index)
        (mass,) = subject.variants[0].masses
        around_mm = mass.centre_mm + 0.3 * mass.plan.size_mm * DIRECTIONS
        return (fields_at(subject.breast.tissue, around_mm)[:, POTENTIAL] > 0).mean()

    obscured, clear = (
        [gland_around(m, n) for n in range(5)] for m in ("obscured", "circumscribed")
    )
    assert min(obscured) > 0.08 and np.mean(obscured) > np.mean(clear)


def test_benign_findings_can_be_made_common_or_left_out():
    def labels(often):
        spec = Spec(breast={"volume_cm3": 250, "benign_findings": often})
        return set(make_subject(spec, 0).breast.tubes.labels)

    assert labels(5) - labels(0) == {Label.LYMPH_NODE, Label.CALCIFICATION}


def test_the_nearest_seeds_are_those_of_a_plain_search():
    rng = np.random.default_rng(0)
    places = rng.uniform(0.05, 0.95, (16, 16, 16, 3))
    table, steps = seed_table(places), np.indices((3, 3, 3)).reshape(3, -1).T - 1
    for point in rng.uniform(-20, 20, (100, 3)):
        cubes = np.floor(point).astype(int) + steps
        seeds = cubes + places[tuple(cubes.T[::-1] % 16)]
        nearest = seeds[np.argsort(np.linalg.norm(seeds - point, axis=1))[:3]]
        found = nearest_seeds(table, tuple(point), np.empty(NEIGHBOURS, np.int32))
        assert np.array(found) == pytest.approx(nearest, abs=1e-5)

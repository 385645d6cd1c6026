"""Whose breast a case is."""

from dataclasses import replace

from victre_py.anatomy.plan import BreastPlan, plan_breast
from victre_py.spec import Spec
from victre_py.spec.draws import Key

ASYMMETRY = (0.94, 1.06)  # of the volume of each of a woman's breasts


def first_case(spec: Spec, index: int) -> int:
    """Of the same woman."""
    return index - index % spec.cases_per_woman


def case_name(spec: Spec, index: int) -> str:
    return f"s{spec.seed}-{index:06d}"


def patient_name(spec: Spec, index: int) -> str:
    return case_name(spec, first_case(spec, index))


def plan_case(spec: Spec, index: int) -> BreastPlan:
    first = first_case(spec, index)
    plan = plan_breast(spec, Key(spec.seed) / first / "plan")
    if not spec.both_breasts:
        return plan
    factor = (Key(spec.seed) / index / "asymmetry").amount(
        1 if spec.breast.volume_cm3 else ASYMMETRY
    )
    return replace(
        plan, laterality="L" if index == first else "R", volume_cm3=plan.volume_cm3 * factor
    )

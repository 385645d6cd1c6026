"""What the service takes on. A job past a limit is refused when it is posted."""

from pydantic import Field

from victre_py.dataset.costs import worker_memory_bytes
from victre_py.errors import VictreError
from victre_py.spec import ExposureSpec, Spec, System
from victre_py.spec.draws import extremes
from victre_py.spec.job import MOST_CASES
from victre_py.spec.material import tissues
from victre_py.spec.system import system_of
from victre_py.xray.machine import Machine

from .models import Answer
from .refusals import invalid

# Glandular dose over air kerma, on the low side: that of a thick breast.
DOSE_PER_KERMA = 0.15


class Limits(Answer):
    most_cases: int = Field(100_000, ge=1, le=MOST_CASES)
    """In one job."""
    most_jobs: int = Field(64, ge=1, le=1024)
    """That are queued or running."""
    most_photons: float = Field(3e10, ge=0, allow_inf_nan=False)
    """That one analog job may follow."""
    most_case_memory_bytes: float | None = None
    """Null on a cluster, whose workers have limits of their own."""
    most_body_bytes: int = 256_000
    most_archives: int = 4
    """That are being downloaded."""

    def require(self, spec: Spec) -> None:
        if spec.cases > self.most_cases:
            raise invalid("cases", f"the limit is {self.most_cases:,} in one job")
        needed_bytes, most_bytes = worker_memory_bytes(spec), self.most_case_memory_bytes
        if most_bytes is not None and needed_bytes > most_bytes:
            raise invalid(
                "twins" if spec.twins and spec.mode == "hybrid" else "quality",
                f"a case at {spec.quality} quality in {spec.mode} mode needs about "
                f"{needed_bytes / 1e9:,.1f} GB of memory, and the limit is "
                f"{most_bytes / 1e9:,.1f} GB",
            )
        if (photons := analog_photons(spec)) > self.most_photons:
            raise invalid(
                "mode",
                f"analog would follow up to {photons:.1e} photons, and the limit is "
                f"{self.most_photons:.1e} in one job; use hybrid, or a lower exposure.mas",
            )


def analog_photons(spec: Spec) -> float:
    """An estimate on the safe side, for the whole job."""
    if spec.mode != "analog" or not spec.is_imaged:
        return 0
    shots = [(spec.system, 1.0)]
    shots += [(twin.system or spec.system, twin.dose_factor or 1) for twin in spec.twins]
    try:
        view = sum(factor * _photons(system_of(system), spec.exposure) for system, factor in shots)
    except VictreError as error:
        raise invalid("system", str(error)) from None
    return spec.cases * len(spec.views) * view


def _photons(system: System, exposure: ExposureSpec) -> float:
    automatic, machine = system.automatic_exposure, Machine(system)
    kvp = extremes(exposure.kvp)[1] if exposure.kvp else automatic.kvp(thickness_mm=110)
    source = machine.scene(round(kvp), tissues(), None).source
    if exposure.mas is not None:
        mas = extremes(exposure.mas)[1]
    elif exposure.dose_mgy is not None:
        mgy_per_mas = DOSE_PER_KERMA * source.spectrum.air_kerma_mgy(machine.source_z_mm)
        mas = extremes(exposure.dose_mgy)[1] / mgy_per_mas
    else:
        mas = automatic.most_mas
    return float(mas * source.spectrum.photons.sum() * source.solid_angle)

"""Where cases are made: in processes of this machine, or on a Dask cluster."""

from victre_py.dataset.pools.base import MOST_WORKERS, POLL_SECONDS, Pool
from victre_py.dataset.pools.cluster import DaskPool
from victre_py.dataset.pools.local import LocalPool
from victre_py.device import DeviceName
from victre_py.errors import VictreError
from victre_py.spec import Spec

__all__ = ["MOST_WORKERS", "POLL_SECONDS", "DaskPool", "LocalPool", "Pool", "open_pool"]


def open_pool(
    spec: Spec,
    workers: int | None = None,
    device: DeviceName = "auto",
    scheduler: str | None = None,
) -> Pool:
    if workers is not None and not 1 <= workers <= MOST_WORKERS:
        raise VictreError(f"workers must be from 1 to {MOST_WORKERS}, not {workers}")
    if device not in ("auto", "cpu", "cuda"):
        raise VictreError(f"the device must be auto, cpu or cuda, not {device!r}")
    if scheduler and workers:
        raise VictreError("give workers or a scheduler, not both: a cluster brings its own workers")
    return DaskPool(scheduler, device) if scheduler else LocalPool.fitting(spec, workers, device)

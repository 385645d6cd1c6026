"""The generator from Python."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, overload

from victre_py.dataset.costs import worker_memory_bytes
from victre_py.dataset.folder import Dataset
from victre_py.dataset.pools import open_pool
from victre_py.dataset.run import require_no_failures, run
from victre_py.dataset.simulate import Case, simulate_case
from victre_py.device import DeviceName, count_gpus, open_device
from victre_py.errors import VictreError
from victre_py.resources import require_memory
from victre_py.spec import Spec


class Cases(Sequence[Case]):
    """A spec's cases, each made in this process when it is asked for. None is kept."""

    def __init__(self, spec: Spec, device: DeviceName = "auto") -> None:
        count_gpus(device)
        require_memory("a case", worker_memory_bytes(spec))
        self.spec, self._device = spec, device

    def __len__(self) -> int:
        return self.spec.cases

    def __getitem__(self, which: Any) -> Any:
        indices = range(len(self))[which]
        if isinstance(indices, range):
            return [self[index] for index in indices]
        return simulate_case(self.spec, indices, open_device(self._device))


@overload
def generate(spec: Spec | dict[str, Any], *, device: DeviceName = ...) -> Cases: ...


@overload
def generate(
    spec: Spec | dict[str, Any],
    out: Path | str,
    *,
    device: DeviceName = ...,
    workers: int | None = ...,
    scheduler: str | None = ...,
) -> Dataset: ...


def generate(
    spec: Spec | dict[str, Any],
    out: Path | str | None = None,
    *,
    device: DeviceName = "auto",
    workers: int | None = None,
    scheduler: str | None = None,
) -> Cases | Dataset:
    """With `out`, does what `victre generate` does. Without, gives the same cases in memory."""
    spec = Spec.of(spec)
    if out is None:
        if workers or scheduler:
            raise VictreError("workers and a scheduler need a folder to write to")
        return Cases(spec, device)
    with open_pool(spec, workers, device, scheduler) as pool:
        dataset = run(spec, Path(out), pool)
    require_no_failures(dataset)
    return dataset

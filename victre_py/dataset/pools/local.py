"""Makes cases in processes of this machine."""

import contextlib
import itertools
import re
import threading
from concurrent.futures import CancelledError, Future
from pathlib import Path
from typing import Any

import loky

from victre_py.dataset.costs import worker_gpu_bytes, worker_memory_bytes
from victre_py.dataset.pools.base import Pool, make_here, result_of
from victre_py.dataset.provenance import versions
from victre_py.dataset.workers import end_worker, new_worker
from victre_py.device import DeviceName, count_gpus, least_free_gpu_bytes
from victre_py.errors import VictreError
from victre_py.resources import free_memory_bytes, require_memory, usable_cores
from victre_py.spec import Spec


class LocalPool(Pool):
    def __init__(self, workers: int, device: DeviceName = "auto") -> None:
        super().__init__(workers)
        self._workers, self._device = workers, device
        self._threads = max(usable_cores() // workers, 1)
        self._numbers = itertools.count()
        self._mine = threading.local()
        self._processes: dict[int, loky.ProcessPoolExecutor] = {}

    @classmethod
    def fitting(cls, spec: Spec, workers: int | None, device: DeviceName) -> "LocalPool":
        """By default a worker for each core, or each GPU if there are more; never more than fit."""
        each_bytes = worker_memory_bytes(spec)
        require_memory(f"a case at {spec.quality} quality in {spec.mode} mode", each_bytes)
        gpus = count_gpus(device)
        limits = [workers or max(usable_cores(), gpus), spec.cases]
        limits.append(int(free_memory_bytes() // each_bytes))
        if 0 < gpus < min(limits):
            limits.append(gpus * max(int(least_free_gpu_bytes() // worker_gpu_bytes(spec)), 1))
        return cls(max(min(limits), 1), device)

    @property
    def slots(self) -> int:
        return self._workers

    def _make(self, spec: Spec, index: int, folder: Path, stop: threading.Event) -> None:
        if not hasattr(self._mine, "number"):
            self._mine.number = next(self._numbers)
        number = self._mine.number
        job = spec, index, folder, versions(), self._device, self._threads, number
        try:
            result_of(self._hand_over(number, job), stop)
        except loky.BrokenProcessPool as error:
            self._end_worker(number)
            signals = re.findall(r"SIG[A-Z]+(?=\()", str(error))
            hint = ", perhaps for want of memory" if signals == ["SIGKILL"] else ""
            raise VictreError(" of ".join(["its worker died", *signals]) + hint) from None
        except CancelledError:
            self._end_worker(number)
            raise

    def _hand_over(self, number: int, job: tuple[Any, ...]) -> Future[None]:
        if number in self._processes:
            # A worker that died while idle is no fault of this case.
            with contextlib.suppress(loky.BrokenProcessPool):
                return self._processes[number].submit(make_here, *job)
            self._end_worker(number)
        self._processes[number] = new_worker()
        return self._processes[number].submit(make_here, *job)

    def _end_worker(self, number: int) -> None:
        end_worker(self._processes.pop(number))

    def close(self) -> None:
        super().close()
        for number in list(self._processes):
            self._end_worker(number)

"""What a pool of workers does, wherever they are."""

import threading
from abc import ABC, abstractmethod
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any, Self

from victre_py.dataset.provenance import versions
from victre_py.device import DeviceName, open_device
from victre_py.errors import VictreError
from victre_py.spec import Spec

POLL_SECONDS = 0.1
MOST_WORKERS = 1024


class Pool(ABC):
    """Cases start in the order in which they came, so runs that share a pool take turns."""

    def __init__(self, most_at_once: int) -> None:
        self._waiters = ThreadPoolExecutor(most_at_once)

    @property
    @abstractmethod
    def slots(self) -> int:
        """How many cases it makes at once."""

    @abstractmethod
    def _make(self, spec: Spec, index: int, folder: Path, stop: threading.Event) -> None: ...

    def submit(self, spec: Spec, index: int, folder: Path, stop: threading.Event) -> Future[None]:
        """Makes a case in a new folder. Setting `stop` abandons it."""
        return self._waiters.submit(self._make, spec, index, folder, stop)

    def close(self) -> None:
        self._waiters.shutdown(cancel_futures=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def result_of(future: Future[Any], stop: threading.Event) -> Any:
    while not stop.is_set():
        if future.done() or wait([future], POLL_SECONDS).done:
            return future.result()
    raise CancelledError


def make_here(
    spec: Spec,
    index: int,
    folder: Path,
    expected: dict[str, str],
    device: DeviceName,
    threads: int,
    worker: int,
) -> None:
    from victre_py.dataset.files import make_case  # late, so that the parent starts workers at once

    for name, version in versions().items():
        if version != expected.get(name):
            raise VictreError(
                f"a worker has another version ({name}: {version}, not {expected.get(name)})"
            )
    make_case(spec, index, folder, open_device(device, threads, worker))

"""The one pool that all jobs share."""

import math
import threading
from collections import deque
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from pathlib import Path

from victre_py.dataset.costs import PROCESS_BYTES, worker_memory_bytes
from victre_py.dataset.pools import MOST_WORKERS, POLL_SECONDS, Pool, open_pool
from victre_py.device import DeviceName
from victre_py.resources import free_memory_bytes
from victre_py.spec import Spec


class Workers(Pool):
    """Jobs differ in size, so a case waits, in its turn, until its memory is free as well."""

    def __init__(self, pool: Pool, most_at_once: int, spare_bytes: float = math.inf) -> None:
        """`spare_bytes` is the memory beyond that of the idle workers."""
        super().__init__(most_at_once)
        self._pool, self._spare_bytes = pool, spare_bytes
        self._waiting: deque[Path] = deque()
        self._bytes_in_use: dict[Path, float] = {}
        self._changed = threading.Condition()

    @classmethod
    def open(cls, workers: int | None, device: DeviceName, scheduler: str | None) -> "Workers":
        pool = open_pool(Spec.of({"cases": MOST_WORKERS}), workers, device, scheduler)
        if scheduler:
            return cls(pool, MOST_WORKERS)
        return cls(pool, pool.slots, free_memory_bytes() - pool.slots * PROCESS_BYTES)

    @property
    def slots(self) -> int:
        return self._pool.slots

    @property
    def most_case_memory_bytes(self) -> float | None:
        return None if self._spare_bytes == math.inf else self._spare_bytes + PROCESS_BYTES

    def are_filling(self, dataset: Path) -> bool:
        with self._changed:
            return any(folder.is_relative_to(dataset) for folder in self._bytes_in_use)

    def _make(self, spec: Spec, index: int, folder: Path, stop: threading.Event) -> None:
        with self._turn(folder, worker_memory_bytes(spec) - PROCESS_BYTES, stop):
            self._pool.submit(spec, index, folder, stop).result()

    @contextmanager
    def _turn(self, folder: Path, needed_bytes: float, stop: threading.Event) -> Iterator[None]:
        def may_start() -> bool:
            # A job from before a restart may be past today's limit: its cases run alone.
            fits = sum(self._bytes_in_use.values()) + needed_bytes <= self._spare_bytes
            return self._waiting[0] == folder and (fits or not self._bytes_in_use)

        with self._changed:
            self._waiting.append(folder)
            while not (stop.is_set() or may_start()):
                self._changed.wait(POLL_SECONDS)
            self._waiting.remove(folder)
            self._changed.notify_all()
            if stop.is_set():
                raise CancelledError
            self._bytes_in_use[folder] = needed_bytes
        try:
            yield
        finally:
            with self._changed:
                del self._bytes_in_use[folder]
                self._changed.notify_all()

    def close(self) -> None:
        super().close()
        self._pool.close()

"""Where cases are made: in processes of this machine, or on a Dask cluster."""

import asyncio
import contextlib
import itertools
import logging
import os
import re
import signal
import tempfile
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from multiprocessing import resource_tracker
from pathlib import Path
from typing import Any, Self

import loky
from threadpoolctl import threadpool_limits

from victre_py.dataset.costs import worker_gpu_bytes, worker_memory_bytes
from victre_py.dataset.provenance import versions
from victre_py.device import DeviceName, count_gpus, least_free_gpu_bytes, open_device
from victre_py.errors import VictreError
from victre_py.resources import free_memory_bytes, require_memory, usable_cores
from victre_py.spec import Spec

POLL_SECONDS = 0.1
MOST_WORKERS = 1024
ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
CONNECT_SECONDS = 15
MOST_DOWNLOADS = 4  # cases on their way from a cluster, each whole in memory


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


def _result(future: Future[Any], stop: threading.Event) -> Any:
    while not stop.is_set():
        if future.done() or wait([future], POLL_SECONDS).done:
            return future.result()
    raise CancelledError


def _make_here(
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


class LocalPool(Pool):
    """Each worker is a pool of its own, so that one that dies takes only its own case with it."""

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
            _result(self._hand_over(number, job), stop)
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
                return self._processes[number].submit(_make_here, *job)
            self._end_worker(number)
        self._processes[number] = loky.ProcessPoolExecutor(
            1, initializer=_end_with_parent, initargs=(os.getpid(),), env=ONE_THREAD
        )
        # The parent decides what Ctrl-C ends. The worker inherits this thread's mask, so it is deaf
        # from its start. Starting the tracker clears the mask, so that comes first.
        resource_tracker.ensure_running()
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        return self._processes[number].submit(_make_here, *job)

    def _end_worker(self, number: int) -> None:
        self._processes.pop(number).shutdown(kill_workers=True)

    def close(self) -> None:
        super().close()
        for number in list(self._processes):
            self._end_worker(number)


def _end_with_parent(parent: int) -> None:
    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(POLL_SECONDS)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


class DaskPool(Pool):
    """Files come back over the cluster's connections, so the machines need share no disk."""

    def __init__(self, address: str, device: DeviceName = "auto") -> None:
        try:
            import distributed
        except ImportError:
            raise VictreError("a scheduler needs Dask, which the cluster extra brings") from None
        try:
            self._client: Any = distributed.Client(
                address, timeout=CONNECT_SECONDS, set_as_default=False
            )
        except (OSError, ValueError) as error:
            raise VictreError(f"no Dask scheduler answers at {address}: {error}") from None
        super().__init__(MOST_WORKERS)
        self._address, self._device = address, device
        self._downloads = threading.Semaphore(MOST_DOWNLOADS)

    @property
    def slots(self) -> int:
        """It follows the cluster as that grows. One more keeps a cluster that adapts growing."""
        threads = None
        if self._client.status == "running":
            with contextlib.suppress(OSError):
                threads = self._begin(self._client.nthreads).result()
        if threads is None:
            raise VictreError(f"the scheduler at {self._address} is gone; run this again to resume")
        return min(sum(threads.values()) + 1, MOST_WORKERS)

    def _make(self, spec: Spec, index: int, folder: Path, stop: threading.Event) -> None:
        from distributed import KilledWorker

        job = spec, index, versions(), self._device
        task = self._client.submit(_make_remotely, *job, pure=False)
        try:
            while not task.done():
                if stop.wait(POLL_SECONDS):
                    raise CancelledError
            with self._downloads:
                self._download(task, folder, stop)
        except KilledWorker:
            raise VictreError("each worker that took it died, perhaps for want of memory") from None
        finally:
            task.release()

    def _download(self, task: Any, folder: Path, stop: threading.Event) -> None:
        download = self._begin(self._client.gather, task)
        try:
            files = _result(download, stop)
        finally:
            download.cancel()
        folder.mkdir()
        for name, content in files.items():
            (folder / Path(name).name).write_bytes(content)

    def _begin(self, method: Callable[..., Any], *arguments: Any) -> Future[Any]:
        """The client's own waiting cannot be polled, and Ctrl-C breaks it with a traceback."""
        call = method(*arguments, asynchronous=True)
        return asyncio.run_coroutine_threadsafe(call, self._client.loop.asyncio_loop)

    def close(self) -> None:
        from distributed.utils import silence_logging_cmgr

        super().close()
        # A client that is still looking for a lost scheduler would log a page of tracebacks.
        with silence_logging_cmgr(logging.CRITICAL):
            self._client.close()


def _make_remotely(
    spec: Spec, index: int, expected: dict[str, str], device: DeviceName
) -> dict[str, bytes]:
    # For good: a case that ends must not give BLAS its threads back while another is running.
    threadpool_limits(1)
    try:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch, "case")
            _make_here(spec, index, folder, expected, device, 1, os.getpid())
            return {path.name: path.read_bytes() for path in folder.iterdir()}
    except OSError as error:  # or a worker's full disk would be taken for the dataset's
        raise VictreError(f"in a worker's scratch folder: {error}") from None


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

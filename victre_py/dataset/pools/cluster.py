"""Makes cases on a Dask cluster."""

import asyncio
import contextlib
import logging
import os
import tempfile
import threading
from collections.abc import Callable
from concurrent.futures import CancelledError, Future
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from victre_py.dataset.pools.base import MOST_WORKERS, POLL_SECONDS, Pool, make_here, result_of
from victre_py.dataset.provenance import versions
from victre_py.device import DeviceName
from victre_py.errors import VictreError
from victre_py.spec import Spec

CONNECT_SECONDS = 15
MOST_DOWNLOADS = 4  # cases on their way from a cluster, each whole in memory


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
            files = result_of(download, stop)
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
            make_here(spec, index, folder, expected, device, 1, os.getpid())
            return {path.name: path.read_bytes() for path in folder.iterdir()}
    except OSError as error:  # or a worker's full disk would be taken for the dataset's
        raise VictreError(f"in a worker's scratch folder: {error}") from None

"""Starts and ends the processes that make cases. It imports little, so one can start early."""

import gc
import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from multiprocessing import resource_tracker

import loky

ENVIRONMENT = {
    "OPENBLAS_NUM_THREADS": "1",
    "OMP_NUM_THREADS": "1",
    "LOKY_MAX_MEMORY_LEAK_SIZE": "1e15",  # or what a large case leaves in caches counts as a leak
}
PARENT_POLL_SECONDS = 0.1
MOST_FEEDER_SECONDS = 2

_started_early: list[loky.ProcessPoolExecutor] = []


@contextmanager
def head_start() -> Iterator[None]:
    """The first worker loads its libraries while this process loads its own."""
    _started_early.append(new_worker())
    try:
        yield
    finally:
        while _started_early:
            end_worker(_started_early.pop())


def new_worker() -> loky.ProcessPoolExecutor:
    """A pool of one process, so that one that dies takes only its own case with it."""
    try:
        return _started_early.pop()
    except IndexError:
        worker = loky.ProcessPoolExecutor(
            1, initializer=_end_with_parent, initargs=(os.getpid(),), env=ENVIRONMENT
        )
    # The parent decides what Ctrl-C ends. The worker inherits this thread's mask, so it is deaf
    # from its start. Starting the tracker clears the mask, so that comes first.
    resource_tracker.ensure_running()
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        worker.submit(_load_libraries)
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    return worker


def end_worker(worker: loky.ProcessPoolExecutor) -> None:
    # loky does not wait for its queue's thread, which may be the one to free the queue's locks.
    # If this process ended halfway through that, it would warn of a leak.
    queue = worker._call_queue
    worker.shutdown(kill_workers=True)
    if queue._thread:
        queue._thread.join(MOST_FEEDER_SECONDS)


def _load_libraries() -> None:
    # What they make lives as long as the process, so searching it for garbage is time lost.
    gc.disable()
    try:
        import_module("victre_py.dataset.files")
    finally:
        gc.freeze()
        gc.enable()


def _end_with_parent(parent: int) -> None:
    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(PARENT_POLL_SECONDS)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()

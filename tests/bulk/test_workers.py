import os
import signal
import threading
import time

import loky
import psutil

from victre_py.dataset.workers import end_worker, head_start, new_worker


def workers():
    return {p.pid for p in psutil.Process().children() if "LokyProcess" in " ".join(p.cmdline())}


def test_a_worker_started_early_is_used_and_is_not_replaced_as_it_grows():
    before, mask = workers(), signal.pthread_sigmask(signal.SIG_BLOCK, [])
    with head_start(), new_worker() as worker:
        assert signal.pthread_sigmask(signal.SIG_BLOCK, []) == mask
        # loky looks at the memory after a task, at most once a second.
        grow = "import sys, time; sys.kept = b'1' * 400_000_000; time.sleep(1.1)"
        pid = worker.submit(os.getpid).result()
        worker.submit(exec, grow).result()
        assert worker.submit(os.getpid).result() == pid
        assert workers() - before == {pid}


def test_a_worker_started_in_vain_is_ended():
    before = workers()
    with head_start():
        assert len(workers() - before) == 1
    assert workers() <= before


def test_an_ended_worker_leaves_no_thread_to_race_the_exit(monkeypatch):
    feed = loky.backend.queues.Queue._feed

    def lingering(*arguments):
        feed(*arguments)
        time.sleep(0.3)

    monkeypatch.setattr(loky.backend.queues.Queue, "_feed", lingering)
    before = set(threading.enumerate())
    worker = new_worker()
    worker.submit(os.getpid).result()
    end_worker(worker)
    assert set(threading.enumerate()) <= before

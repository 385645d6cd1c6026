"""A real Dask scheduler and its workers, each a process of its own, on loopback."""

import json
import socket
import subprocess
import time

import pytest
from waiting import until

from victre_py import VictreError
from victre_py.dataset.pools import DaskPool
from victre_py.dataset.run import run

distributed = pytest.importorskip("distributed")


@pytest.fixture
def start_dask(start, tmp_path):
    def start_dask(*arguments):
        on_loopback = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        return start("-m", "dask", *arguments, *on_loopback, cwd=tmp_path, **quiet)

    return start_dask


@pytest.fixture
def scheduler(start_dask, tmp_path):
    file = tmp_path / "scheduler.json"
    process = start_dask("scheduler", "--port", 0, "--scheduler-file", file)
    until(lambda: file.exists() and file.read_text().strip().endswith("}"))
    return process, json.loads(file.read_text())["address"]


def test_two_workers_and_one_is_killed_on_the_way(
    scheduler, start_dask, start_generate, out, unbroken, contents
):
    _, address = scheduler
    doomed = start_dask("worker", address, "--no-nanny", "--nthreads", 1, "--name", "doomed")
    # Two threads, so that cases run side by side in one process too.
    start_dask("worker", address, "--no-nanny", "--nthreads", 2)
    with distributed.Client(address, set_as_default=False) as client:
        client.wait_for_workers(2)
        workers = client.scheduler_info()["workers"]
        (doomed_address,) = (key for key, worker in workers.items() if worker["name"] == "doomed")
        process = start_generate("--scheduler", address)
        until(lambda: time.sleep(0.1) or client.processing()[doomed_address])
        doomed.kill()
        _, stderr = process.communicate()
        assert process.returncode == 0, stderr
        assert len(client.nthreads()) == 1
        until(lambda: not any(client.has_what().values()))  # the cluster keeps no case
    assert contents(out) == contents(unbroken.path)


def test_a_lost_scheduler_stops_the_run_and_fails_no_case(
    scheduler, start_generate, spec, out, copier, contents
):
    scheduler_process, address = scheduler
    process = start_generate("--scheduler", address)
    assert "no worker yet" in process.stderr.readline()
    scheduler_process.kill()
    _, stderr = process.communicate()
    assert process.returncode == 1
    assert stderr == f"victre: the scheduler at {address} is gone; run this again to resume\n"
    assert json.loads((out / "dataset.json").read_text())["failures"] == []
    assert contents(run(spec, out, copier).path) == contents(copier.source.path)


def test_no_scheduler_at_the_address(monkeypatch):
    monkeypatch.setattr("victre_py.dataset.pools.cluster.CONNECT_SECONDS", 1)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(VictreError, match="no Dask scheduler answers at tcp://127"):
            DaskPool(f"tcp://127.0.0.1:{deaf.getsockname()[1]}")

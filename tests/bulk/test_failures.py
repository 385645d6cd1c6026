"""A case that fails is tried again, and then reported. The others finish."""

import contextlib
import shutil

import psutil
import pytest
from waiting import until

from victre_py import Dataset, VictreError
from victre_py.dataset import run as runner
from victre_py.dataset.pools import LocalPool
from victre_py.dataset.run import require_no_failures, run
from victre_py.spec.system import system_of


def test_cases_that_cannot_be_made(start_generate, out):
    # No breast this small can be left 110 mm thick.
    thicknesses = {"thickness_mm": {50: 1, 110: 1}}
    process = start_generate("--workers", 1, cases=6, outputs=["mesh"], compression=thicknesses)
    _, stderr = process.communicate()
    dataset = Dataset(out)
    done, failures = list(dataset.indices()), dataset.manifest.failures
    assert process.returncode == 1
    assert done and failures
    assert sorted(done + [failure.index for failure in failures]) == list(range(6))
    assert all(failure.seed == 5 and "not to 110 mm" in failure.cause for failure in failures)
    last_line = stderr.splitlines()[-1]
    assert last_line.startswith(f"victre: case {failures[0].index} of seed 5 failed: this breast")
    assert f"{len(failures)} of 6 failed" in last_line
    assert "Traceback" not in stderr


def test_a_blank_image_fails_its_case(changed, spec, out, pool, copier, contents):
    system = system_of("inspiration").model_dump()
    system["electronics"]["levels_per_charge"] = 1  # every pixel saturates
    dataset = run(changed(cases=1, system=system, exposure={"mas": 100}), out, pool)
    with pytest.raises(VictreError, match="case 0 of seed 5 failed: the image is blank"):
        require_no_failures(dataset)
    # With no case to protect, the folder takes the mended spec.
    assert contents(run(spec, out, copier).path) == contents(copier.source.path)


@pytest.mark.parametrize("mishaps", [1, 2])
def test_a_case_gets_two_tries_in_each_run(mishaps, spec, out, copier, contents):
    def fail(index, folder):
        if index == 1 and copier.made.count(1) <= mishaps:
            raise MemoryError("by chance")

    copier.after_copying = fail
    dataset = run(spec, out, copier)
    assert copier.made == [0, 1, 1, 2]
    if mishaps == 2:
        assert list(dataset.indices()) == [0, 2]
        assert [failure.model_dump() for failure in Dataset(out).manifest.failures] == [
            {"index": 1, "seed": 5, "cause": "MemoryError('by chance')"}
        ]
        run(spec, out, copier)
    assert contents(out) == contents(copier.source.path)


@pytest.fixture
def own_workers(workers_of):
    others = workers_of(psutil.Process())
    return lambda: [worker for worker in workers_of(psutil.Process()) if worker not in others]


def test_workers_that_die(spec, out, unbroken, own_workers, contents, monkeypatch):
    shutil.copytree(unbroken.path, out)
    shutil.rmtree(out / "cases/000001")
    killed = set()

    def killer(most):
        def kill(progress):
            for worker in own_workers():
                if len(killed) < most:
                    killed.add(worker)
                    with contextlib.suppress(psutil.NoSuchProcess):
                        worker.kill()

        return kill

    with LocalPool(1, "cpu") as pool:
        (failure,) = run(spec, out, pool, killer(2)).manifest.failures
        assert failure.index == 1
        assert failure.cause == "its worker died of SIGKILL, perhaps for want of memory"

        run(spec, out, pool, killer(3))
        assert len(killed) == 3
        assert contents(out) == contents(unbroken.path)

        # One that dies while idle costs no case a try.
        (idle,) = own_workers()
        idle.kill()
        until(lambda: pool._processes[0]._flags.broken)  # until the pool has noticed
        monkeypatch.setattr(runner, "TRIES", 1)
        shutil.rmtree(out / "cases/000001")
        run(spec, out, pool)
        assert contents(out) == contents(unbroken.path)
    assert own_workers() == []


def test_a_worker_of_another_version_makes_no_case(spec, out, pool, monkeypatch):
    ours = runner.versions()
    monkeypatch.setattr("victre_py.dataset.pools.local.versions", lambda: ours | {"numpy": "1"})
    dataset = run(spec, out, pool)
    assert not list(dataset.indices())
    assert "a worker has another version (numpy:" in dataset.manifest.failures[0].cause

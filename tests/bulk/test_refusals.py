"""What a run refuses, it refuses before it changes anything."""

import json
import shutil

import pytest

from victre_py import VictreError, resources
from victre_py.dataset.costs import case_disk_bytes, worker_gpu_bytes, worker_memory_bytes
from victre_py.dataset.disk import new_folder
from victre_py.dataset.pools import local, open_pool
from victre_py.dataset.run import run


@pytest.fixture
def refused(out, copier, contents):
    def refused(spec, message):
        before = contents(out.parent)
        with pytest.raises(VictreError, match=message) as caught:
            run(spec, out, copier)
        assert "\n" not in str(caught.value)
        assert contents(out.parent) == before

    return refused


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"seed": 6}, r"seed: 5, not 6"),
        ({"masses": {"size_mm": 9, "count": 1}}, r"masses.size_mm: 8.0, not 9.0"),
        ({"twins": [{"name": "half", "dose_factor": 0.5}]}, "twins"),
        ({"outputs": ["png"]}, "outputs"),
    ],
)
def test_another_spec(changes, message, changed, unbroken, out, refused):
    shutil.copytree(unbroken.path, out)
    refused(changed(**changes), f"another spec .{message}")


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda manifest: manifest["versions"].update(source="0"), "another version .source: 0,"),
        (lambda manifest: manifest["versions"].update(numpy="1"), "another version .numpy: 1,"),
        (lambda manifest: manifest.update(format_version=99), "written by a newer victre_py"),
        (lambda manifest: manifest.pop("format"), "is not ours"),
    ],
)
def test_another_version(edit, message, spec, unbroken, out, refused):
    shutil.copytree(unbroken.path, out)
    manifest = json.loads((out / "dataset.json").read_text())
    edit(manifest)
    (out / "dataset.json").write_text(json.dumps(manifest))
    refused(spec, message)


def test_an_out_that_holds_something_else(spec, out, refused):
    out.write_text("a thesis")
    refused(spec, "is a file")
    out.unlink()
    out.mkdir()
    (out / "thesis.txt").write_text("a thesis")
    refused(spec, "holds something else .'thesis.txt'")


def test_the_root_of_a_new_file_system_counts_as_empty(spec, out, copier):
    (out / "lost+found").mkdir(parents=True)
    assert list(run(spec, out, copier).indices()) == [0, 1, 2]


def test_a_new_folder_appears_whole_or_not_at_all(out):
    with pytest.raises(KeyboardInterrupt), new_folder(out) as folder:
        (folder / "half").write_text("")
        raise KeyboardInterrupt
    assert not any(out.parent.iterdir())


def test_a_second_run_on_one_folder(spec, changed, out, copier, contents):
    messages = []

    def intrude(progress):
        # Before the first case is done, not even the spec protects the folder.
        with pytest.raises(VictreError) as caught:
            run(spec if progress.done else changed(seed=6), out, copier)
        messages.append(str(caught.value))

    run(spec, out, copier, intrude)
    assert set(messages) == {f"another run is writing to {out}"}
    assert contents(out) == contents(copier.source.path)


def test_a_run_in_another_process_is_kept_out(spec, out, copier, start_generate, contents):
    outcomes = []

    def intrude(progress):
        if not outcomes:
            process = start_generate()
            outcomes.append((process.communicate()[1], process.returncode))

    run(spec, out, copier, intrude)
    assert outcomes == [(f"victre: another run is writing to {out}\n", 1)]
    assert contents(out) == contents(copier.source.path)


def test_a_job_too_big_for_the_disk(changed, refused):
    refused(changed(cases=1_000_000, quality="fine"), "1,000,000 cases needs about .* GB of disk")


def test_the_estimate_of_disk_is_on_the_safe_side(spec, unbroken):
    for index in unbroken.indices():
        size = sum(path.stat().st_size for path in unbroken.case_path(index).iterdir())
        assert size < case_disk_bytes(spec)


def test_a_job_too_big_for_memory(changed, monkeypatch):
    monkeypatch.setattr(resources, "free_memory_bytes", lambda: 4e9)
    with pytest.raises(VictreError, match=r"needs about .* GB of memory, and 4.0 GB is free"):
        open_pool(changed(quality="fine", mode="analog"), device="cpu")


@pytest.mark.parametrize(
    ("asked", "host_room", "gpu_rooms", "expected"),
    [
        (None, 99, [], 4),
        (16, 99, [], 16),
        (16, 2.5, [], 2),
        (None, 99, [9] * 8, 8),
        (16, 99, [9, 3.5], 6),
    ],
)
def test_workers_cover_the_gpus_and_fit_memory(
    asked, host_room, gpu_rooms, expected, changed, monkeypatch
):
    """Room is counted in workers."""
    spec = changed(cases=100)
    each, on_gpu = worker_memory_bytes(spec), worker_gpu_bytes(spec)
    monkeypatch.setattr(local, "usable_cores", lambda: 4)
    monkeypatch.setattr(local, "free_memory_bytes", lambda: host_room * each)
    monkeypatch.setattr(local, "count_gpus", lambda name: len(gpu_rooms))
    monkeypatch.setattr(local, "least_free_gpu_bytes", lambda: min(gpu_rooms) * on_gpu)
    with open_pool(spec, asked) as pool:
        assert pool.slots == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"workers": 0}, "from 1 to 1024, not 0"),
        ({"device": "tpu"}, "auto, cpu or cuda"),
        ({"workers": 2, "scheduler": "tcp://127.0.0.1:8786"}, "not both"),
    ],
)
def test_bad_options(options, message, spec):
    with pytest.raises(VictreError, match=message):
        open_pool(spec, **options)

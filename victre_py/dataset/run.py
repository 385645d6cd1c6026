"""Fills a folder with a spec's cases. Cut short at any point, the same call carries on."""

import errno
import shutil
import threading
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock, Timeout

from victre_py.dataset.coco import coco_bytes, coco_entries
from victre_py.dataset.contact_sheet import contact_sheet
from victre_py.dataset.costs import case_disk_bytes
from victre_py.dataset.disk import flush_to_disk, replacing, require_empty
from victre_py.dataset.folder import Dataset
from victre_py.dataset.pools import POLL_SECONDS, Pool
from victre_py.dataset.provenance import versions
from victre_py.dataset.records import MANIFEST_FILE, Failure, Manifest
from victre_py.errors import VictreError
from victre_py.resources import require_disk
from victre_py.spec import Spec

TRIES = 2
LOCK_FILE = ".lock"
STAGING_FOLDER = ".partial"
CONTACT_SHEET_FILE = "contact_sheet.png"
OUR_LEFTOVERS = {LOCK_FILE, f".{MANIFEST_FILE}.partial"}
NO_ROOM_ERRORS = (errno.ENOSPC, errno.EDQUOT)
FULL_BELOW_BYTES = 1 << 16


class Progress(NamedTuple):
    done: int
    failed: int
    total: int


class _Try(NamedTuple):
    case: int
    number: int
    folder: Path


def run(
    spec: Spec,
    out: Path,
    pool: Pool,
    on_progress: Callable[[Progress], None] = lambda progress: None,
    stop: threading.Event | None = None,
) -> Dataset:
    """Cases that fail are listed in the manifest. Setting `stop` ends the run early."""
    try:
        with _claimed(spec, out) as dataset:
            failures = _make_missing_cases(dataset, pool, on_progress, stop or threading.Event())
            _write_summaries(dataset, failures)
    except OSError as error:
        if error.errno not in NO_ROOM_ERRORS:
            raise
        raise VictreError(f"the disk of {out} is full; make room, then run this again") from None
    return dataset


@contextmanager
def _claimed(spec: Spec, out: Path) -> Iterator[Dataset]:
    _manifest_for(spec, out)  # refuses before anything is written
    out.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(out / LOCK_FILE).acquire(timeout=0)
    except Timeout:
        raise VictreError(f"another run is writing to {out}") from None
    with lock:
        _write_manifest(out, _manifest_for(spec, out))
        shutil.rmtree(out / STAGING_FOLDER, ignore_errors=True)
        for name in (STAGING_FOLDER, "cases"):
            (out / name).mkdir(exist_ok=True)
        try:
            yield Dataset(out)
        finally:
            shutil.rmtree(out / STAGING_FOLDER, ignore_errors=True)


def _manifest_for(spec: Spec, out: Path) -> Manifest:
    manifest, done = Manifest(format="victre_py dataset", versions=versions(), spec=spec), 0
    if (out / MANIFEST_FILE).exists():
        dataset = Dataset(out)
        old, done = dataset.manifest, sum(1 for _ in dataset.indices())
        # A folder whose cases all failed holds nothing to protect.
        if done:
            _require_same("version", old.versions, versions(), out)
            before, now = (
                given.model_dump(mode="json", exclude={"cases"}) for given in (old.spec, spec)
            )
            _require_same("spec", before, now, out)
            cases = max(spec.cases, max(dataset.indices()) + 1)
            manifest.spec = spec.model_copy(update={"cases": cases})
    else:
        require_empty(out, but_for=OUR_LEFTOVERS)
    missing = manifest.spec.cases - done
    require_disk(f"a run of {missing:,} cases", missing * case_disk_bytes(spec), out)
    return manifest


def _require_same(what: str, old: Any, new: Any, out: Path, name: str = "") -> None:
    if isinstance(old, dict) and isinstance(new, dict) and old.keys() == new.keys():
        for key in old:
            _require_same(what, old[key], new[key], out, f"{name}.{key}".lstrip("."))
    elif old != new:
        raise VictreError(
            f"{out} was made with another {what} ({name}: {old!s:.60}, not {new!s:.60}); "
            "name a new folder"
        )


def _write_manifest(out: Path, manifest: Manifest) -> None:
    with replacing(out / MANIFEST_FILE) as file:
        file.write(manifest.model_dump_json(indent=1).encode())


def _make_missing_cases(
    dataset: Dataset, pool: Pool, on_progress: Callable[[Progress], None], stop: threading.Event
) -> list[Failure]:
    spec, done = dataset.manifest.spec, sum(1 for _ in dataset.indices())
    missing = (index for index in range(spec.cases) if not dataset.has_case(index))
    running: dict[Future[None], _Try] = {}
    failures: list[Failure] = []
    abandon = threading.Event()

    def start(index: int, number: int) -> None:
        # A name of its own, which no worker of an earlier, killed run can be writing to.
        folder = dataset.path.absolute() / STAGING_FOLDER / uuid.uuid4().hex
        running[pool.submit(spec, index, folder, abandon)] = _Try(index, number, folder)

    def fill_slots() -> None:
        for _, index in zip(range(pool.slots - len(running)), missing, strict=False):
            start(index, 1)

    try:
        while not stop.is_set():
            fill_slots()
            on_progress(Progress(done, len(failures), spec.cases))
            if not running:
                break
            for future in wait(running, 5 * POLL_SECONDS, FIRST_COMPLETED).done:
                attempt, error = running.pop(future), future.exception()
                if error is None:
                    fill_slots()  # first, so that no worker waits for the disk
                    _publish(attempt.folder, dataset.case_path(attempt.case))
                    done += 1
                    continue
                _require_room(dataset, error)
                shutil.rmtree(attempt.folder, ignore_errors=True)
                if attempt.number < TRIES:
                    start(attempt.case, attempt.number + 1)
                else:
                    cause = str(error) if isinstance(error, VictreError) else repr(error)
                    failures.append(Failure(index=attempt.case, seed=spec.seed, cause=cause))
    finally:
        abandon.set()
        wait([future for future in running if not future.cancel()])
    return sorted(failures, key=lambda failure: failure.index)


def _require_room(dataset: Dataset, error: BaseException) -> None:
    """HDF5 reports a full disk in many ways, so the disk itself is asked too."""
    said_so = isinstance(error, OSError) and error.errno in NO_ROOM_ERRORS
    if said_so or shutil.disk_usage(dataset.path).free < FULL_BELOW_BYTES:
        raise OSError(errno.ENOSPC, "no room for a case")


def _publish(staged: Path, final: Path) -> None:
    for path in (*staged.iterdir(), staged):
        flush_to_disk(path)
    staged.rename(final)


def _write_summaries(dataset: Dataset, failures: list[Failure]) -> None:
    manifest = dataset.manifest
    manifest.failures = failures
    manifest.processors = sorted({case.processor for case in dataset.cases()})
    _write_manifest(dataset.path, manifest)
    if "png" in manifest.spec.outputs:
        with replacing(dataset.coco_path) as file:
            file.writelines(coco_of(dataset))
    else:
        dataset.coco_path.unlink(missing_ok=True)  # of an earlier spec whose cases all failed
    if sheet := contact_sheet(dataset):
        with replacing(dataset.path / CONTACT_SHEET_FILE) as file:
            sheet.save(file, "png")


def coco_of(dataset: Dataset) -> Iterator[bytes]:
    return coco_bytes(
        dataset.manifest,
        lambda: (entry for case in dataset.cases() for entry in coco_entries(case)),
    )


def require_no_failures(dataset: Dataset) -> None:
    if failures := dataset.manifest.failures:
        first = failures[0]
        raise VictreError(
            f"case {first.index} of seed {first.seed} failed: {first.cause} ({len(failures):,} of "
            f"{dataset.manifest.spec.cases:,} failed; {dataset.path / MANIFEST_FILE} lists them)"
        )

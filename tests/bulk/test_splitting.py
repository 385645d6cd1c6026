"""A dataset is the same however its making is split up, and its size costs the runner nothing."""

import json
import shutil
import tracemalloc

from victre_py import generate
from victre_py.dataset.run import run


def test_a_larger_count_extends_and_workers_change_nothing(
    spec, changed, pool, out, unbroken, contents
):
    run(changed(cases=1), out, pool)
    first = (out / "cases/000000/CC.png").stat().st_mtime_ns
    generate(spec, out, workers=2, device="cpu")
    assert contents(out) == contents(unbroken.path)
    assert (out / "cases/000000/CC.png").stat().st_mtime_ns == first


def test_a_smaller_count_deletes_nothing(changed, out, copier, contents):
    shutil.copytree(copier.source.path, out)
    run(changed(cases=1), out, copier)
    assert copier.made == []
    assert contents(out) == contents(copier.source.path)


def test_the_runner_keeps_nothing_for_each_case(changed, tmp_path, copier):
    def renumber(index, folder):
        record = json.loads((folder / "case.json").read_text())
        (folder / "case.json").write_text(json.dumps(record | {"index": index}))
        for path in [*folder.glob("*.h5"), *folder.glob("*.vtu")]:
            path.unlink()
        copier.made.clear()

    def peak_bytes(cases, name):
        tracemalloc.start()
        try:
            run(changed(cases=cases, outputs=["png"]), tmp_path / name, copier)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    copier.after_copying = renumber
    # Python rebuilds its table of interned names now and then, which takes megabytes.
    few, many = peak_bytes(20, "few"), min(peak_bytes(320, name) for name in ("many", "again"))
    assert (many - few) / 300 < 500  # a case's record, or its COCO entry, takes thousands

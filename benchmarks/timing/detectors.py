"""Training, detecting and scoring."""

import cProfile
import json
import pstats
from collections.abc import Iterator

import numpy as np

from timing.bench import Bench, Row, victre

MARKS_PER_IMAGE = 50


def training(bench: Bench) -> Iterator[Row]:
    """The `small` detector from random weights. `loading` is the share spent waiting for data."""
    from victre_py.detection.pixels import read_images
    from victre_py.detection.presets import PRESETS
    from victre_py.detection.training import train

    steps = 1000 if bench.on_gpu else 100
    for quality in bench.quicker_qualities:
        cases = bench.cases or (16 if bench.on_gpu else 4)
        dataset, _ = bench.generate(bench.spec(quality, cases=cases, masses={"count": 1}))
        preset, model = PRESETS["small"].changed(steps=steps, pretrained=False), bench.new_path()
        with cProfile.Profile() as profile:
            train(model, read_images([dataset]), preset=preset, device=bench.device)
        functions = pstats.Stats(profile).get_stats_profile().func_profiles
        fit_s, loading_s = (functions[name].cumtime for name in ("_fit", "_next_data"))
        facts = {"quality": quality, "images": 2 * cases}
        yield facts | {
            "steps": steps,
            "seconds_per_step": fit_s / steps,
            "loading": loading_s / fit_s,
        }
        usage = victre("detect", model, dataset, bench.new_path(), "--device", bench.device)
        yield facts | {"command": "detect"} | usage._asdict()


def scoring(bench: Bench) -> Iterator[Row]:
    rng = np.random.default_rng(bench.seed)

    def box(image: int) -> Row:
        return {"image_id": image, "category_id": 1, "bbox": [*rng.uniform(0, 400, 2), 80, 80]}

    for count in (200, 10_000):
        ids = range(1, count + 1)
        truth, marks = (bench.new_path().with_suffix(".json") for _ in "12")
        coco = {
            "images": [
                {"id": n, "file_name": f"{n}.png", "width": 500, "height": 500} for n in ids
            ],
            "annotations": [box(n) | {"id": n} for n in ids],
            "categories": [{"id": 1, "name": "mass"}],
        }
        truth.write_text(json.dumps(coco))
        marks.write_text(
            json.dumps([box(n) | {"score": rng.random()} for n in [*ids] * MARKS_PER_IMAGE])
        )
        usage = victre("evaluate", truth, marks)
        yield {"images": count, "marks": count * MARKS_PER_IMAGE} | usage._asdict()

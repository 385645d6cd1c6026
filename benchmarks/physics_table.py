"""Runs every check of the physics, and rewrites the table in docs/figures.md.

It exits with 1 if a check fails. The first row needs the MC-GPU scenes in ../shared.
"""

import argparse
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
from physics import PUBLISHED, agreement, detector, dose, grid, tg195

from victre_py.dataset.provenance import processor
from victre_py.device import DeviceName, open_device

ROOT = Path(__file__).resolve().parents[1]
MCGPU = ROOT.parent / "shared" / "mcgpu"
PAGE = ROOT / "docs" / "figures.md"
TABLE = re.compile(r"(?<=<!-- table -->\n).*?(?=<!-- end of table -->)", re.DOTALL)


class Row(NamedTuple):
    check: str
    allowed: str
    measured: str
    passed: bool | None  # None if it could not be run


def within(check: str, percent: float, ratios: np.ndarray) -> Row:
    deviations = 100 * (np.ravel(ratios) - 1)
    worst = deviations[np.abs(deviations).argmax()]
    return Row(check, f"{percent:g} %", f"{worst:+.2f} %", bool(abs(worst) <= percent))


def mcgpu_rows(device: DeviceName) -> Iterator[Row]:
    scenes = [path.with_suffix(".json") for path in sorted(MCGPU.glob("scenes/*.npz"))]
    if not scenes:
        yield Row("MC-GPU's scenes", "1", "its results are not at hand", None)
    for scene, mode in product(scenes, ("analog", "hybrid")):
        with tempfile.TemporaryDirectory() as scratch:
            files = scene, Path(scratch, "result.npz")
            script = Path(__file__).with_name("reference_case.py")
            options = "--mode", mode, "--device", device
            subprocess.run(
                [sys.executable, script, *files, *options], check=True, capture_output=True
            )
            compared = subprocess.run(
                [sys.executable, MCGPU / "compare.py", *files], capture_output=True, text=True
            )
        shares = ", ".join(compared.stdout.split()[2::2])
        check = f"MC-GPU, `{scene.stem}`, `{mode}`: primary, scatter, deposited"
        yield Row(check, "1 of the allowance", shares, compared.returncode == 0)


def rows(name: DeviceName) -> Iterator[Row]:
    device = open_device(name)
    yield from mcgpu_rows(name)
    yield within("TG-195 case 1", 1, tg195.case1(10_000_000, device))
    case3 = [tg195.case3(angle_deg, 600_000_000, device) for angle_deg in (0, 15)]
    parts = {"breast": ("whole breast", 1), "volumes": ("volumes of interest", 2)}
    for part, (title, percent) in (
        parts | {"primary": ("primary", 2), "scatter": ("scatter", 4)}
    ).items():
        ratios = np.array([at_angle[part] for at_angle in case3])
        yield within(f"TG-195 case 3, 30 kVp, 0° and 15°: {title}", percent, ratios)
    yield within("Dance's g factors, 2 to 8 cm", 10, dose.dance_ratios(4_000_000, device))

    analog_mtf, hybrid_mtf = (
        detector.mtf("analog", 2e7, device),
        detector.mtf("hybrid", 2e7, device),
    )
    halves_per_mm = np.array(
        [detector.half_frequency_per_mm(mtf) for mtf in (analog_mtf, hybrid_mtf)]
    )
    ratios = halves_per_mm / PUBLISHED["inspiration"]["mtf_half_per_mm"]
    yield within("Inspiration: MTF falls to half at 4.3/mm, both modes", 15, ratios)
    yield within(
        "Grid transmission, against Day and Dance", 5, grid.transmission_ratios(2_000_000, device)
    )
    variances = (
        detector.variance_ratios("analog", 4e7, device),
        detector.variance_ratios("hybrid", 5e8, device),
    )
    yield within("Variance is linear in dose, both modes", 2, np.array(variances))
    doses_mgy = dose.automatic_doses_mgy(name)
    yield Row(
        "Automatic exposure of an average breast: CC, MLO",
        "0.8 to 1.5 mGy",
        ", ".join(f"{mgy:.2f}" for mgy in doses_mgy) + " mGy",
        all(0.8 <= mgy <= 1.5 for mgy in doses_mgy),
    )
    yield within(
        "`hybrid` against `analog`: mean", 1, agreement.hybrid_over_analog(300_000_000, device)
    )
    yield within("`hybrid` against `analog`: MTF, 1 to 5.4/mm", 5, hybrid_mtf / analog_mtf)
    powers = detector.noise_power("hybrid", 2e7, device) / detector.noise_power(
        "analog", 2e7, device
    )
    yield within("`hybrid` against `analog`: noise power spectrum", 5, powers)
    if device.gpu_name():
        sigmas, primary = agreement.gpu_against_cpu(100_000_000, device, open_device("cpu"))
        measured = f"{sigmas:.1f} SD; primary {100 * primary:.3f} %"
        yield Row("GPU against CPU", "5 SD; 0.1 %", measured, sigmas < 5 and primary < 1e-3)
    else:
        yield Row("GPU against CPU", "counting noise", "no GPU", None)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["auto", "cpu", "cuda"], default="auto")
    name = parser.parse_args().device
    lines, failed = ["| Check | Allowed | Worst found | |", "|---|---|---|---|"], False
    for row in rows(name):
        verdict = {True: "passes", False: "**fails**", None: "not run"}[row.passed]
        lines.append(f"| {row.check} | {row.allowed} | {row.measured} | {verdict} |")
        print(lines[-1], flush=True)
        failed |= row.passed is False
    table = "\n".join([*lines, "", f"Processor: {processor(open_device(name))}.", ""])
    PAGE.write_text(TABLE.sub(lambda _: table, PAGE.read_text("utf-8")), "utf-8")
    sys.exit(failed)


if __name__ == "__main__":
    main()

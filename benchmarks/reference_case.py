"""Images a scene in the format of the MC-GPU comparison, and times it."""

import argparse
import json
import time
from dataclasses import asdict
from pathlib import Path

import numpy as np

from victre_py.device import open_device
from victre_py.errors import VictreError
from victre_py.xray.reference_scene import read_reference_scene

DEFAULT_PHOTONS = {"analog": 400_000_000, "hybrid": 30_000_000}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scene", type=Path, metavar="SCENE.json")
    parser.add_argument("out", type=Path, metavar="OUT.npz")
    parser.add_argument("--mode", choices=list(DEFAULT_PHOTONS), default="hybrid")
    parser.add_argument("--photons", type=lambda text: int(float(text)))
    parser.add_argument("--threads", type=int, help="by default, one for each core")
    parser.add_argument("--device", choices=["auto", "cpu", "cuda"], default="auto")
    args = parser.parse_args()
    if any(count is not None and count < 1 for count in (args.photons, args.threads)):
        parser.error("--photons and --threads must be at least 1")
    photons = args.photons or DEFAULT_PHOTONS[args.mode]
    device = open_device(args.device, args.threads)
    scene = read_reference_scene(args.scene)
    scene.image("analog", 1000, device)  # builds the tables and compiles, outside the timing
    started = time.perf_counter()
    result = scene.image(args.mode, photons, device)
    seconds = time.perf_counter() - started
    np.savez_compressed(args.out, photons=photons, **asdict(result))
    report = {
        "scene": args.scene.stem,
        "mode": args.mode,
        "device": device.gpu_name() or "cpu",
        "threads": device.threads,
        "photons": photons,
        "seconds": round(seconds, 3),
        "photons_per_second": round(photons / seconds),
    }
    print(json.dumps(report))


if __name__ == "__main__":
    try:
        main()
    except (VictreError, OSError) as error:
        raise SystemExit(error) from None

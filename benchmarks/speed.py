"""Times each stage and each interface, with peak memory. Each line of the output is JSON."""

import argparse
import json
import tempfile
from pathlib import Path

from timing import detectors, files, generating, projector, service, stages
from timing.bench import Bench, Section

from victre_py.dataset.provenance import processor
from victre_py.device import open_device
from victre_py.resources import usable_cores

SECTIONS: dict[str, Section] = {
    "start": generating.start,
    "stages": stages.stages,
    "cli": generating.median_breasts,
    "sizes": generating.other_breasts,
    "cores": generating.cores,
    "python": generating.in_memory,
    "http": service.against_cli,
    "polling": service.polling,
    "analog": projector.scenes,
    "specks": projector.specks,
    "exports": files.exports,
    "import": files.imports,
    "training": detectors.training,
    "scoring": detectors.scoring,
    "scale": generating.scale,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"of {', '.join(SECTIONS)}; by default all")
    parser.add_argument("--device", choices=["auto", "cpu", "cuda"], default="auto")
    parser.add_argument("--quality", action="append", choices=["draft", "standard", "fine"])
    parser.add_argument("--cases", type=int, help="in a timed run; by default it suits the device")
    parser.add_argument("--seed", type=int, default=11)
    args = parser.parse_args()
    if unknown := set(args.sections) - set(SECTIONS):
        parser.error(f"there is no section {unknown.pop()}")
    print(json.dumps({"processor": processor(open_device(args.device)), "cores": usable_cores()}))
    qualities = args.quality or ["draft", "standard", "fine"]
    for name in args.sections or SECTIONS:
        with tempfile.TemporaryDirectory() as scratch:
            bench = Bench(args.device, qualities, args.cases, args.seed, Path(scratch))
            for row in SECTIONS[name](bench):
                rounded = {
                    k: float(f"{v:.3g}") if isinstance(v, float) else v for k, v in row.items()
                }
                print(json.dumps({"section": name} | rounded), flush=True)


if __name__ == "__main__":
    main()

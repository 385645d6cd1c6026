#!/usr/bin/env bash
# All that needs a GPU, in one run: tests, the physics table, timings and a profile.
# Usage: benchmarks/on_gpu.sh RESULTS_FOLDER [STEP ...], with steps of tests, physics, speed, profile
# Run it where the package is installed with CuPy and pytest. A step that fails does not stop the rest.
set -uo pipefail
results=$(realpath -m "${1:?name a folder for the results}")
shift
(($#)) || set -- tests physics speed profile
cd "$(dirname "$0")/.."
mkdir -p "$results"

tests() { python -m pytest -q --numprocesses 8 tests/device tests/volume tests/xray; }
physics() { python benchmarks/physics_table.py --device cuda && cp docs/figures.md "$results"; }
speed() { python benchmarks/speed.py start stages cli python analog specks training --device cuda; }
profile() {
    ncu --clock-control none --section SpeedOfLight --section Occupancy --launch-count 300 \
        --kernel-name 'regex:^(sweep|transport|integrate|primary)' --print-summary per-kernel \
        python -c 'import victre_py; victre_py.generate({"views": "CC"}, device="cuda")[0]'
}

{
    nvidia-smi --query-gpu=name,driver_version --format=csv,noheader
    python -c 'from victre_py.device import open_device; open_device("cuda")' || exit 1
    status=0
    for step; do
        echo "== $step"
        "$step" || status=1
    done
    exit $status
} 2>&1 | tee "$results/log.txt"

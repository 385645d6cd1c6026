#!/usr/bin/env bash
# All that needs a GPU, in one run: tests, the physics table, timings and a profile.
# Usage: benchmarks/on_gpu.sh RESULTS_FOLDER [MC-GPU SCENE.json ...]
# Run it where the package is installed with CuPy and pytest. A step that fails does not stop the rest.
set -uo pipefail
results=$(realpath -m "${1:?name a folder for the results}")
shift
root=$(dirname "$0")/..
mkdir -p "$results"
status=0
step() {
    echo "== $*"
    "$@" || status=1
}
{
    step nvidia-smi --query-gpu=name,driver_version --format=csv,noheader
    step python -c 'from victre_py.device import open_device; open_device("cuda")'
    [ $status = 0 ] || exit 1
    step python -m pytest -q "$root/tests/xray"
    for scene in "$@"; do
        step python "$root/benchmarks/reference_case.py" "$scene" "$results/scene.npz" \
            --mode analog --device cuda --photons 1e10
    done
    step python "$root/benchmarks/physics_table.py" --device cuda
    step python "$root/benchmarks/generate.py" draft standard --device cuda --cases 32
    step python -m cProfile -s cumtime "$root/scripts/make_pictures.py" | head -n 50
    exit $status
} 2>&1 | tee "$results/log.txt"

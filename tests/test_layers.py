"""Each part of the package imports only the parts before it."""

import ast
from importlib.util import resolve_name
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
LAYERS = [
    *("errors", "resources", "sources", "jit", "kernels", "device"),
    *("spec", "anatomy", "compression", "volume", "xray", "dataset", "api", "detection"),
    *("service", "cli"),
]


def modules_of(layer):
    """Each file, with the package in which it is installed."""
    for base in (ROOT / "victre_py", ROOT):
        for path in [*base.glob(f"{layer}.py"), *base.glob(f"{layer}/**/*.py")]:
            yield path, ".".join(["victre_py", *path.parent.relative_to(base).parts])


def imported_names(path, package):
    """Those inside functions too."""
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


def test_every_part_has_a_place():
    files = (ROOT / "victre_py").rglob("*.py")
    parts = {Path(path.relative_to(ROOT).parts[1]).stem for path in files}
    assert parts - set(LAYERS) == {"__init__"}


@pytest.mark.parametrize("layer", LAYERS)
def test_imports_point_one_way(layer):
    allowed, modules = LAYERS[: LAYERS.index(layer) + 1], list(modules_of(layer))
    assert modules
    assert not [
        f"{path.relative_to(ROOT)} imports {name}"
        for path, package in modules
        for name in imported_names(path, package)
        if name.startswith("victre_py.") and name.split(".")[1] not in allowed
    ]

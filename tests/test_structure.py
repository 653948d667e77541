import ast
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
MAY_IMPORT = {
    "grid": {"analysis", "balancers", "selectors", "trainers", "imagesets"},
    "balancers": {"trainers", "imagesets"},
    "selectors": {"trainers", "imagesets"},
    "trainers": {"imagesets"},
    "imagesets": set(),
    "analysis": set(),
}


def imports(folder):
    siblings, packages = set(), set()
    for path in (ROOT / folder).glob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                packages |= {alias.name.split(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and node.level != 1:
                (siblings if node.level else packages).add(node.module.split(".")[0])
    return siblings, packages


@pytest.mark.parametrize("folder", MAY_IMPORT)
def test_imports_run_one_way(folder):
    siblings, packages = imports(folder)
    assert siblings <= MAY_IMPORT[folder]
    if folder != "grid":
        assert not packages & {"ray", "mlflow", "optuna", "skewgrid"}
    if folder in ("analysis", "imagesets"):
        assert "torch" not in packages


def test_nothing_shadows_the_standard_library():
    assert not (ROOT / "selectors" / "__init__.py").exists()
    assert not {path.stem for path in (ROOT / "grid").glob("*.py")} & sys.stdlib_module_names
    subprocess.run(
        [sys.executable, "-c", "import selectors; selectors.DefaultSelector"], cwd=ROOT, check=True
    )


def test_help_imports_nothing_heavy():
    code = "import sys, skewgrid.grid.cli as c; c._parser(); print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout.split()
    assert not {"numpy", "torch", "ray", "mlflow", "pandas", "pydantic"} & set(loaded)

"""Small studies, run through the real command line or, where Ray is not the subject, in this process."""

import asyncio
import subprocess
import sys
from pathlib import Path

import pandas as pd
import yaml

TINY = {"test_resnet": {"pretrained": False}}
SKEWGRID = [sys.executable, "-P", "-m", "skewgrid.grid.cli"]


def tiny_study(**changes):
    return {
        "name": "tiny",
        "datasets": [{"digits": [3, 8]}],
        "architectures": [TINY],
        "frames": {"size": 16},
        "training": {"epochs": 1, "learning_rate": 3e-3},
        "report": {"figures": False},
    } | changes


def write_study(folder, **changes):
    path = Path(folder) / "study.yaml"
    path.write_text(yaml.safe_dump(tiny_study(**changes), sort_keys=False))
    return path


def skewgrid(*arguments, expect=0, **options):
    done = subprocess.run(
        [*SKEWGRID, *map(str, arguments)], capture_output=True, text=True, timeout=600, check=False, **options
    )
    assert done.returncode == expect, done.stdout + done.stderr
    return done


def results(folder):
    return pd.read_csv(Path(folder) / "results.csv", dtype={"balance_percent": str, "key": str, "fit": str})


def mlflow_runs(folder, name="tiny", uri=None):
    from mlflow import MlflowClient

    client = MlflowClient(uri or f"sqlite:///{Path(folder) / 'mlflow.db'}")
    return client, client.search_runs([client.get_experiment_by_name(name).experiment_id], max_results=50_000)


class InProcess:
    def __init__(self, compute):
        from skewgrid.trainers.workbench import Workbench

        self.bench = Workbench(compute)

    async def run(self, stage, key, priority):
        from skewgrid.grid.jobs import execute

        return execute(stage(), key, self.bench)


def run_here(out, study):
    """The trials, stages and records of a launch, without Ray and MLflow. Gives the table and the lab."""
    from skewgrid.grid.lab import Lab
    from skewgrid.grid.machines import local_compute
    from skewgrid.grid.outcome import run_cell
    from skewgrid.grid.plan import Plan
    from skewgrid.grid.reporting import load_results
    from skewgrid.grid.run import manifest_of, missing_cells, open_study

    file, folder = open_study(study, out)
    plan = Plan(file, folder)
    plan.compute = local_compute(file.study.resources)
    cells = {plan.key(cell): cell for cell in plan.cells}
    folder.write_manifest(manifest_of(plan, list(cells), blind=False))
    plan.save_splits()
    lab = Lab(plan, folder, InProcess(plan.compute))

    async def everything():
        missing = missing_cells(cells, folder)
        await asyncio.gather(*(run_cell(cell, key, lab, {}) for key, cell in missing.items()))

    asyncio.run(everything())
    return load_results(out).table, lab


def labelled_digits(folder, rows=slice(None), test_from=None, flip_test=False):
    """A manifest of threes (0) and eights (1). From row `test_from` on, they are the official test part."""
    from PIL import Image
    from sklearn.datasets import load_digits

    digits = load_digits()
    folder.mkdir(parents=True, exist_ok=True)
    lines = ["path,label" + ",split" * (test_from is not None)]
    for row, index in enumerate([at for at, digit in enumerate(digits.target) if digit in (3, 8)][rows]):
        Image.fromarray((digits.images[index] * 15).astype("uint8")).save(folder / f"{index}.png")
        tested = test_from is not None and row >= test_from
        part = "" if test_from is None else ",test" if tested else ",train"
        lines.append(f"{index}.png,{int((digits.target[index] == 8) != (tested and flip_test))}{part}")
    (folder / "manifest.csv").write_text("\n".join(lines))
    return folder / "manifest.csv"

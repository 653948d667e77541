"""What a study costs apart from its training: `python benchmarks/scale.py [--cells 10000]`.

Each cell is a fit of its own, a logistic regression on 200 images of 8 px. Times are CPU seconds by
process, so that other load on the machine matters little.
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import yaml
from PIL import Image

SKEWGRID = [sys.executable, "-P", "-m", "skewgrid.grid.cli"]
ROLES = ("driver", "mlflow", "workers")
SEEDS, LEVELS, PARTS = 10, 10, 5


def write_study(folder: Path, cells: int, workers: int) -> Path:
    random = np.random.default_rng(0)
    for index in range(200):
        (place := folder / "data" / "ab"[index % 2]).mkdir(parents=True, exist_ok=True)
        Image.fromarray(random.integers(0, 256, (8, 8), np.uint8)).save(place / f"{index}.png")
    strengths = [(index + 1) / 10_000 for index in range(cells // SEEDS // LEVELS)]
    study = {
        "datasets": [{"path": "data", "positive": "b"}],
        "balance_percent": [30 + 7 * level for level in range(LEVELS)],
        "architectures": [
            {"linear": {"frozen": "test_resnet", "pretrained": False, "c": c}} for c in strengths
        ],
        "seeds": list(range(SEEDS)),
        "frames": {"size": 8},
        "resources": {"workers": workers},
    }
    (path := folder / "scale.yaml").write_text(yaml.safe_dump(study))
    return path


def role_of(process: psutil.Process) -> str:
    """Ray's own processes count with the workers."""
    return "mlflow" if "skewgrid.grid.scribe" in process.cmdline() else "workers"


def launch(study: Path, out: Path, cells: int) -> None:
    driver = psutil.Popen([*SKEWGRID, "run", study, "--out", out], stdout=subprocess.DEVNULL)
    seconds: dict[int, tuple[str, float]] = {}
    samples, peak = [], 0
    while driver.poll() is None:
        with suppress(psutil.Error, FileNotFoundError):
            peak = max(peak, driver.memory_info().rss)
            for process in (driver, *driver.children(recursive=True)):
                role = "driver" if process is driver else role_of(process)
                if process.cmdline():
                    seconds[process.pid] = role, sum(process.cpu_times()[:2])
            spent = [sum(used for of, used in seconds.values() if of == role) for role in ROLES]
            done = sum(name.endswith(".json") for name in os.listdir(out / "cells"))  # noqa: PTH208
            logged = sum(path.read_text().count('"open"') for path in out.glob("tracking/*.jsonl"))
            samples.append([done, logged, *spent])
        time.sleep(1)
    if driver.returncode:
        raise SystemExit("the launch failed")
    print(f"{cells} cells, {len(list(out.glob('stages/fit/*')))} fits")
    table = np.array(samples)
    # The ends are left out: they hold the start-up and the report.
    edges = np.linspace(0.02 * cells + 64, 0.98 * cells - 64, PARTS + 1)
    print(f"ms of CPU a cell, in each of {PARTS} parts of the study")
    for column, role in enumerate(ROLES, 2):
        used = np.interp(edges, table[:, int(role == "mlflow")], table[:, column])
        print(f"  {role:8}", *(f"{cost:6.1f}" for cost in 1000 * np.diff(used) / np.diff(edges)))
    print(f"driver's peak memory: {peak / 1e9:.2f} GB")


def timed(title: str, *arguments: object) -> None:
    def used() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    began, before = time.perf_counter(), used()
    subprocess.run([*SKEWGRID, *map(str, arguments)], check=True, capture_output=True)
    print(f"{title}: {used() - before:.1f} s of CPU, {time.perf_counter() - began:.1f} s on the clock")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cells", type=int, default=10_000, help="a multiple of 100")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--folder", type=Path, help="keep the study here")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.folder or Path(scratch)
        study, out = write_study(folder, options.cells, options.workers), folder / "out"
        timed("first plan", "plan", study, "--out", out)
        timed("plan", "plan", study, "--out", out)
        launch(study, out, options.cells)
        timed("plan, when all is done", "plan", study, "--out", out)
        timed("launch with nothing to do", "run", study, "--out", out)


if __name__ == "__main__":
    main()

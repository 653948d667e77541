"""Whole studies: the product, cold and warm, beside a plain and an expert pipeline on the same machine.

    python benchmarks/study.py FRAMES --clips studies/data/fights/manifest.csv

FRAMES is a folder of JPEG frames with a manifest; `--clips` fills it once. For an offline machine, bring
that folder and add `--random-weights`. On still frames of the fights every side scores near chance, so check
quality on a second folder, filled with `--view motion`.
"""

import argparse
import json
import os
import signal
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import psutil
import torch
import yaml
from joblib import cpu_count
from measuring import Measured, measure
from workloads import SCALES, extract, workloads

from skewgrid.grid.plan import Plan
from skewgrid.grid.run import open_study
from skewgrid.grid.store import metadata
from skewgrid.imagesets.splits import base_and_pool
from skewgrid.imagesets.views import VIEWS
from skewgrid.trainers.device import hardware_name

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
GPU, CORES = DEVICE == "cuda", cpu_count()
EXPERT_CHOICES = [(4, 3), (2, 6), (8, 1)] if GPU else [(CORES, 0), (CORES, 1), (1, 0)]
"""Trials at once, and DataLoader workers for each. `--brief` takes the first."""
BRIEF_SECONDS = 570


def job_of(study: dict[str, Any], scratch: Path) -> dict[str, Any]:
    """The study's cells for the baselines, on the product's splits."""
    plan = Plan(*open_study(study, scratch))
    (data,), cells = plan.data.values(), []
    for cell in plan.cells:
        budgets = (
            list(plan.study.active.budgets)
            if plan.study.active and cell.query
            else [100] * bool(plan.study.active)
        )
        if cell.query and cell.budget != budgets[-1]:
            continue
        parts = plan.thinned(cell)
        base, pool = base_and_pool(data, parts.train, cell.split, cell.seed)
        frames = {
            "train": parts.train,
            "validation": parts.validation,
            "test": parts.test,
            "base": base,
            "pool": pool,
        }
        cells.append(
            {
                "parts": {name: indices.tolist() for name, indices in frames.items()},
                "architecture": getattr(cell.architecture, "model", None),
                "pretrained": cell.architecture.pretrained,
                "balancer": cell.balancer.name,
                "options": cell.balancer.model_dump(),
                "training": cell.training.model_dump(),
                "intervals": getattr(cell.selector, "intervals", [(0, 1)] * (cell.selector.name == "pool")),
                "query": cell.query and cell.query.name,
                "budgets": budgets,
            }
        )
    paths = [data.locations[file] for file in data.files]
    return {"cells": cells, "paths": paths, "labels": data.labels.tolist(), "size": plan.study.frames.size}


def baseline(
    job: dict[str, Any], expert: tuple[int, int] | None, scratch: Path
) -> tuple[Measured, dict[str, float]]:
    """The plain one takes Tune's default of a core a trial or, on a GPU, the card and four loader workers."""
    at_once, workers = expert or ((1, 4) if GPU else (CORES, 0))
    folder = Path(tempfile.mkdtemp(dir=scratch))
    settings = {
        "habits": {"expert": bool(expert), "device": DEVICE, "loader_workers": workers, "size": job["size"]},
        "cpus": CORES,
        "gpus": int(GPU),
        "each": {"cpu": max(1, CORES // at_once), "gpu": GPU / at_once},
    }
    (folder / "job.json").write_text(json.dumps(job | settings))
    measured = measure(
        [sys.executable, Path(__file__).with_name("baseline.py"), folder / "job.json"], folder / "log", GPU
    )
    return measured, json.loads((folder / "summary.json").read_text())


def product(study: dict[str, Any], cache: Path, scratch: Path) -> tuple[Measured, dict[str, float]]:
    folder = Path(tempfile.mkdtemp(dir=scratch))
    (folder / "study.yaml").write_text(yaml.safe_dump(study))
    command = [
        sys.executable,
        "-P",
        "-m",
        "skewgrid.grid.cli",
        "run",
        folder / "study.yaml",
        "--out",
        folder / "out",
    ]
    measured = measure(command, folder / "log", GPU, os.environ | {"SKEWGRID_CACHE": str(cache)})
    table = pd.read_csv(folder / "out" / "results.csv")
    if len(unfinished := table.query("status != 'finished'")):
        raise SystemExit(f"a skipped cell would flatter the product: {unfinished.reason.iloc[0]}")
    stages = {
        path.name.split(".")[0]: float(metadata(path)["seconds"])
        for path in (folder / "out").glob("stages/*/*")
        if ".weights" not in path.name
    }
    # What the cells would have cost alone, as the baselines run them, over what they did cost.
    alone = (
        table[table.labels_percent.isin([table.labels_percent[table["query"] != "all"].max(), 100])]
        if "query" in table
        else table
    )
    fits = table.drop_duplicates("fit")
    scoring = sum(
        stages[fit] - seconds for fit, seconds in zip(fits.fit, fits.fit_seconds, strict=True) if seconds
    )
    shared = alone.total_seconds.sum() / (sum(stages.values()) - scoring)
    return measured, {"g_mean": table.g_mean.mean(), "shared": shared, "working": sum(stages.values())}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("frames", type=Path)
    parser.add_argument("--clips", type=Path)
    parser.add_argument("--view", choices=VIEWS, default="still", help="of the frames that --clips gives")
    parser.add_argument(
        "--brief", action="store_true", help="smaller workloads, and an end after ten minutes"
    )
    parser.add_argument("--random-weights", action="store_true")
    parser.add_argument("--only", nargs="+", metavar="WORKLOAD")
    parser.add_argument(
        "--expert", nargs=2, type=int, metavar=("TRIALS", "LOADER_WORKERS"), help="skip its tuning"
    )
    given = parser.parse_args()
    if GPU:  # The product would take every card, and the baselines one.
        os.environ["CUDA_VISIBLE_DEVICES"] = os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0]
    manifest = extract(given.clips, given.frames.absolute(), SCALES[DEVICE]["per_clip"], VIEWS[given.view]())
    studies = workloads(DEVICE, manifest, not given.random_weights, given.brief)
    if given.brief:
        signal.signal(signal.SIGALRM, lambda *_: sys.exit("Ten minutes are over. Run the rest with --only."))
        signal.alarm(round(BRIEF_SECONDS - (time.time() - psutil.Process().create_time())))
    print(f"{hardware_name(DEVICE)}, {CORES} cores", flush=True)
    with tempfile.TemporaryDirectory() as temporary:
        scratch, expert, totals = Path(temporary), given.expert, {}
        if given.brief:
            expert = expert or EXPERT_CHOICES[0]
        if not expert:
            probe = job_of(studies["balancing"], scratch)
            probe["cells"] = probe["cells"][:1] * 2 * max(trials for trials, _ in EXPERT_CHOICES)
            spans = {choice: baseline(probe, choice, scratch)[1]["span"] for choice in EXPERT_CHOICES}
            expert = min(spans, key=spans.__getitem__)
            print(f"expert's seconds by (trials at once, loader workers): {spans}", flush=True)
        for name in given.only or studies:
            job, cache = job_of(studies[name], scratch), scratch / f"cache-{name}"
            sides = {
                "plain": partial(baseline, job, None),
                "expert": partial(baseline, job, tuple(expert)),
                "cold": partial(product, studies[name], cache),
                "warm": partial(product, studies[name], cache),
            }
            seconds = {}
            for side, run in sides.items():
                measured, facts = run(scratch)
                seconds[side] = measured.seconds
                totals[side] = totals.get(side, 0) + measured.seconds
                line = f"{name:11}{side:7}{measured.seconds:6.0f} s {measured.gigabytes:5.1f} GB"
                line += f"  g-mean {facts['g_mean']:.3f}"
                if "shared" in facts:
                    plain, best = (seconds[other] / measured.seconds for other in ("plain", "expert"))
                    line += f"  {plain:.1f}× plain, {best:.1f}× expert"
                    line += f"; shared work {facts['shared']:.1f}×, stages {facts['working']:.0f} s"
                busy = "" if measured.gpu_busy is None else f"  GPU busy {measured.gpu_busy:.0%}"
                print(line + busy, flush=True)
    for side in ("cold", "warm"):
        plain, best = (totals[other] / totals[side] for other in ("plain", "expert"))
        print(f"all, {side}: {plain:.1f}× plain, {best:.1f}× expert")


if __name__ == "__main__":
    main()

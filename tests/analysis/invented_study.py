"""Results as the grid would hand them over, from simulated logits whose true quality is known."""

import itertools
import zlib

import numpy as np
import pandas as pd

from skewgrid.analysis import metrics
from skewgrid.analysis.results import PoolScores, Predictions, Results, Samples, SearchHistory

DEFAULTS = {
    "dataset": ["fights"],
    "balance_percent": [5],
    "balancer": ["none"],
    "architecture": ["resnet18"],
    "selector": ["all"],
    "sigma": [None],
    "view": ["still"],
    "seed": [0, 1],
    "fold": [0],
    "split_by": ["group"],
}


def predictions(key, separation=1.0, groups=12, frames=10):
    random = np.random.default_rng(zlib.crc32(key.encode()))
    group = np.repeat(np.arange(groups), frames)
    labels = group % 2
    margin = (2 * labels - 1) * separation - 0.4 + random.normal(size=len(group))
    return Predictions(np.arange(len(group)), labels, np.stack([0 * margin, margin], axis=1), group, group)


def cells(**axes):
    axes = DEFAULTS | axes
    return [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]


def results(rows, separation=lambda cell: 1.0, blind=False, frames=10, **fields):
    """A finished cell for each of `rows`; what a row already holds is kept."""
    axes = [*DEFAULTS, *(a for a in ("test_dataset", "query", "labels_percent") if any(a in r for r in rows))]
    table, made = [], {}
    for cell in rows:
        key = cell.get("key") or "/".join(str(cell.get(axis)).lower() for axis in axes)
        made[key] = separation(cell)
        if cell.get("status", "finished") != "finished":
            table.append({"key": key} | cell)
            continue
        run = predictions(key, made[key], frames=frames)
        p = metrics.probabilities(run.logits)
        scores = metrics.metrics(run.labels, p)
        scores["g_mean_at_prior"] = metrics.g_mean(run.labels, p, 0.45)
        scores["g_mean_tuned"] = metrics.g_mean(run.labels, p, 0.4)
        scores |= {
            f"clip_{k}": v for k, v in metrics.metrics(*metrics.by_clip(run.labels, p, run.clips)).items()
        }
        if blind:
            scores = {f"validation_{name}": value for name, value in scores.items()}
        seconds = 1.0 + zlib.crc32(cell["balancer"].encode()) % 40
        cost = {
            "samples": 400,
            "epochs": 2,
            "steps": 26,
            "fit_seconds": seconds,
            "total_seconds": seconds + 1,
        }
        table.append({"key": key, "status": "finished"} | scores | cost | cell)
    return Results(
        fields.pop("name", "invented"),
        pd.DataFrame(table),
        axes,
        lambda key: predictions(key, made[key], frames=frames),
        blind=blind,
        **fields,
    )


def everything(name="dcgan"):
    """A study that has something for every section. `name` is a balancer's and part of other names."""
    sizes = {
        "train_frames": 900,
        "train_positives": 43,
        "validation_positive_groups": 3,
        "balance_seconds": 0.1,
    }
    made = {"synthetic_distance": 12.0, "real_distance": 30.0, "blur_rate": 0.5, "sharp_rate": 0.125}
    rows = [
        cell | sizes | (made if cell["balancer"] == name else {})
        for cell in cells(balancer=["none", name], dataset=["fights", f"{name} set"])
    ]
    rows += [row | {"architecture": "hale_net", "family": "forest"} for row in rows]
    rows += cells(split_by=["frame"], g_mean=[0.99])
    rows += cells(test_dataset=[f"{name} set"], g_mean=[0.25])
    for cell in cells(selector=["border"], sigma=[0.1, 0.25]):
        key = f"border {cell['sigma']} {cell['seed']}"
        kept = cell | {"share_kept": 2 * cell["sigma"]}
        rows.append(kept | {"key": key, "g_mean": 0.75, "chosen": name, "weak_choice": 1})
        rows.append(kept | {"selector": "random as border", "control_of": key, "g_mean": 0.625})
    rows += cells(query=["all"], labels_percent=[100], g_mean=[0.8], view=["motion"])
    for query, scores in {"random": [0.5, 0.6, 0.73], "hale": [0.6, 0.72, 0.77]}.items():
        for percent, score in zip([10, 20, 40], scores, strict=True):
            rows += cells(query=[query], labels_percent=[percent], g_mean=[score], view=["motion"])
    rows += cells(seed=[2], status=["failed"], reason=[f"{name} broke\nbadly"])
    trials = pd.DataFrame(
        {
            "number": range(5),
            "state": ["complete", "complete", "pruned", "complete", "failed"],
            "validation_g_mean": [0.6, 0.7, 0.9, 0.65, None],
            "share_kept": [0.1, 0.4, 0.05, 0.5, None],
            "chosen": [False, True, False, False, False],
            "param_sigma": [0.05, 0.2, 0.02, 0.25, 0.3],
        }
    )
    random = np.random.default_rng(0)
    images = random.integers(256, size=(2, 8, 8, 8, 1), dtype=np.uint8)
    pool = random.beta(0.7, 0.7, 300)
    facts = {
        "files": 300,
        "classes": {name: 150, "calm": 150},
        "groups": 46,
        "duplicates": 2,
        "unreadable": [],
    }
    return results(
        rows,
        name=name,
        setup={"study": f"name: {name}", "versions": {"torch": "2.14"}, "hardware": {"cpu": name}},
        datasets={"fights": facts | {"warnings": [f"Duration alone predicts {name}."]}},
        samples=lambda key: Samples(*images) if f"/{name.lower()}/" in key else None,
        pool_scores=lambda key: PoolScores(
            pool, (pool > 0.6) * 1, [(0.5 - (s := float(key.split()[1])), 0.5 + s)]
        ),
        searches=[SearchHistory("border 0.1 0", "pareto", trials)],
    )

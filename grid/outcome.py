"""Running one cell to its record: the metrics all come from the fit's logits."""

import time
from dataclasses import replace
from typing import Any

import numpy as np

from ..analysis.metrics import best_threshold, by_clip, g_mean, metrics, probabilities
from ..imagesets.imageset import ImageSet
from ..trainers.card import Card
from ..trainers.rows import Skip
from .cells import Cell
from .errors import LaunchFailed, StageFailed
from .folder import Record
from .lab import Lab
from .ledger import Ledger, Trial
from .stages import Fitted
from .store import Stored
from .trial import begin, run_trial

WEAK_GROUPS = 5


async def settle(cell: Cell, lab: Lab, ledger: Ledger) -> tuple[Trial, Stored[Fitted]]:
    """The cell's trial and its fit, after its search if it has one."""
    if cell.searched:
        from .search import searched

        found = await searched(cell, lab)
        cell = cell.proposing(found.values)
        ledger.values["chosen"] = ", ".join(f"{name}={value:.6g}" for name, value in found.values.items())
        if not cell.control:
            ledger.search = found.trials
            ledger.spend("choice", found.seconds)
    trial = begin(cell, lab, ledger)
    return trial, await run_trial(trial)


async def run_cell(cell: Cell, key: str, lab: Lab, versions: dict[str, str]) -> Record:
    plan, ledger = lab.plan, Ledger()
    record = Record(key, plan.axes(cell), "finished", time.time(), 0.0)
    record.environment = versions | {"data": plan.data[cell.dataset].key}
    try:
        trial, fit = await settle(cell, lab, ledger)
        _measure(trial, fit, record)
        cell = trial.cell
    except Skip as reason:
        record.status, record.reason = "skipped", str(reason)
    except (OSError, LaunchFailed):
        # A full disk or a lost cluster is not this cell's result.
        raise
    except Exception as error:
        failure = StageFailed.of(error)
        record.status, record.reason, record.traceback = "failed", failure.reason, failure.trace
    if cell.control:
        record.values["control_of"] = plan.key(replace(cell.unsearched or cell, control=False))
    record.values |= {"family": cell.architecture.family, "notes": "; ".join(dict.fromkeys(ledger.notes))}
    record.curves |= ledger.curves
    record.parameters, record.search, record.ended = _parameters(cell, lab), ledger.search, time.time()
    # So that MLflow shows the cell's own cost as its duration, and not its wait for a worker.
    record.started = record.ended - ledger.seconds.total()
    lab.folder.write_record(record, ledger.arrays)
    return record


def _measure(trial: Trial, fit: Stored[Fitted], record: Record) -> None:
    cell, plan, ledger, fitted = trial.cell, trial.lab.plan, trial.ledger, fit.load()
    tested, tested_on = plan.data[cell.test_dataset], plan.tested_on(cell)
    if cell.test_dataset not in tested_on:
        raise Skip(f"the {cell.view.name} view needs videos, and {cell.test_dataset} has still images")
    frames, logits = (
        plan.split(cell, cell.test_dataset).test,
        fitted.tests[tested_on.index(cell.test_dataset)],
    )
    if cell.test_dataset != cell.dataset and (seen := plan.seen_in_training(cell)[frames]).any():
        ledger.notes.append(
            f"{seen.sum()} of {len(seen)} test frames were left out, as {cell.dataset} has copies of them"
        )
        frames, logits = frames[~seen], logits[~seen]
        if len(np.unique(tested.labels[frames])) < 2:
            raise Skip(f"{cell.dataset} has copies of every test frame of a class of {cell.test_dataset}")

    own = {name: value for name, value in fitted.values.items() if name not in ("prior", "score_seconds")}
    costs = {f"{stage}_seconds": seconds for stage, seconds in ledger.seconds.items()}
    validation = _scores(trial.data, trial.parts.validation, fitted.validation)
    values: dict[str, Any] = (
        {"fit": fit.key} | own | ledger.values | costs | {"total_seconds": ledger.seconds.total()}
    )
    for part, data, members in (
        ("train", trial.data, trial.parts.train),
        ("validation", trial.data, trial.parts.validation),
        ("test", tested, frames),
    ):
        positive = members[data.labels[members] == 1]
        values |= {f"{part}_frames": len(members), f"{part}_positives": len(positive)}
        values |= {
            f"{part}_{name}": len(np.unique(data.groups[of]))
            for name, of in (("groups", members), ("positive_groups", positive))
        }
    if "chosen" in values or cell.training.early_stopping or cell.training.plateau_patience:
        values["weak_choice"] = int(values["validation_positive_groups"] < WEAK_GROUPS)
    test = _scores(tested, frames, logits)
    for prefix, (labels, p) in validation.items():
        thresholds = {"at_prior": fitted.values["prior"], "tuned": best_threshold(labels, p)}
        values[f"{prefix}tuned_threshold"] = thresholds["tuned"]
        values |= {
            f"validation_{prefix}{name}": value for name, value in _metrics(labels, p, thresholds).items()
        }
        if prefix in test:
            record.test |= {
                f"{prefix}{name}": value for name, value in _metrics(*test[prefix], thresholds).items()
            }
    record.values, record.curves = values, fitted.curves
    card = Card.of(plan.blueprint(cell), trial.data, cell.view, plan.study.frames, plan.compute.precision)
    record.model = card.model_dump(mode="json")
    record.environment["hardware"] = fitted.hardware
    ledger.arrays["predictions"] = _arrays(
        "validation", trial.data, trial.parts.validation, fitted.validation
    )
    ledger.arrays["predictions"] |= _arrays("test", tested, frames, logits)


def _scores(
    data: ImageSet, frames: np.ndarray, logits: np.ndarray
) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """Labels and probabilities, by the prefix of their metrics."""
    labels, p = data.labels[frames], probabilities(logits)
    return {"": (labels, p)} | ({"clip_": by_clip(labels, p, data.clips[frames])} if data.video else {})


def _metrics(labels: np.ndarray, p: np.ndarray, thresholds: dict[str, float]) -> dict[str, float]:
    found = metrics(labels, p)
    moved = {f"g_mean_{name}": g_mean(labels, p, threshold) for name, threshold in thresholds.items()}
    return {"g_mean": found["g_mean"]} | found | moved


def _arrays(part: str, data: ImageSet, frames: np.ndarray, logits: np.ndarray) -> dict[str, np.ndarray]:
    columns = {name: getattr(data, name)[frames] for name in ("labels", "groups", "clips")}
    return {
        f"{part}_{name}": array for name, array in (columns | {"frames": frames, "logits": logits}).items()
    }


def _parameters(cell: Cell, lab: Lab) -> dict[str, Any]:
    sections = {
        "training": cell.training,
        "frames": lab.plan.study.frames,
        "split": cell.split,
        "view": cell.view,
        "architecture": cell.architecture,
        "balancer": cell.balancer,
        "selector": cell.selector,
    }
    options = {
        f"{section}.{name}": str(value) for section, model in sections.items() for name, value in model
    }
    return options | {f"compute.{name}": value for name, value in vars(lab.plan.compute).items()}

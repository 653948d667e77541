"""The confidence protocol up to the subset: a base model scores the pool, and a selector cuts it."""

import time
from dataclasses import replace

import numpy as np

from ..analysis.metrics import probabilities
from ..imagesets.keys import stream
from ..imagesets.options import InputError
from ..imagesets.splits import base_and_pool
from ..selectors.bands import ByBand
from ..selectors.base import Selector
from ..selectors.controls import random_control
from ..trainers.rows import Skip
from .fitting import balance_and_fit
from .ledger import Ledger, Trial
from .stages import Fitted, Select
from .store import Stored


async def select(trial: Trial, selector: Selector) -> tuple[Stored[Fitted], np.ndarray]:
    """The base model, and the frames to fine-tune it on."""
    cell, ledger, study = trial.cell, trial.ledger, trial.lab.plan.study
    if cell.architecture.family in ("linear", "forest"):
        raise Skip(f"a subset fine-tunes the base model, and {cell.architecture.name} cannot be fine-tuned")
    try:
        frames, pool = base_and_pool(
            trial.data, trial.parts.train, cell.split, cell.stream_seed, study.confidence.base_share
        )
    except InputError as error:
        raise Skip(str(error)) from None

    # A search changes the fine-tuning alone, so that it too needs one base model.
    training = (cell.unsearched or cell).training
    for_base = replace(
        trial, cell=replace(cell, balancer=study.confidence.base_balancer, training=training), ledger=Ledger()
    )
    base = await balance_and_fit(for_base, frames, pool=pool, track_pool=selector.needs_history, is_base=True)
    fitted, labels = base.load(), trial.data.labels[pool]
    ledger.spend("base", for_base.ledger.seconds.total())
    ledger.spend("score", fitted.values["score_seconds"])

    stage = Select(selector, base, labels, cell.stream_seed)
    if selector.quick:
        began = time.perf_counter()
        chosen = stage.apply(fitted)
        ledger.spend("select", time.perf_counter() - began)
    else:
        stored = await trial.lab.get(stage)
        chosen = stored.load()
        ledger.spend("select", stored.seconds)
    if cell.control:
        chosen = random_control(labels, chosen, stream(cell.stream_seed, "control"))
    else:
        assert fitted.pool
        kept = np.reshape(selector.intervals if isinstance(selector, ByBand) else [], (-1, 2))
        ledger.arrays["pool"] = {
            "probabilities": probabilities(fitted.pool.logits),
            "labels": labels,
            "kept": kept,
        }
    ledger.values |= {
        "pool_frames": len(pool),
        "kept_frames": len(chosen),
        "share_kept": len(chosen) / len(pool),
    }
    return base, pool[chosen]

"""Balancing and fitting, each after the shared stages that it needs."""

import asyncio
import time
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from ..balancers.base import Balancer, ByNeighbours
from ..balancers.generative import Generative
from ..balancers.neighbours import Table
from ..balancers.registry import Auto
from ..imagesets.imageset import Pixels
from ..imagesets.keys import content_key
from ..trainers.backbones import Backbone, Wanted
from ..trainers.clips import lead_frames
from ..trainers.fit import Task
from ..trainers.rows import Rows, Skip
from .fit_stage import Fit, Probe
from .ledger import Ledger, Trial
from .stages import Balance, Embed, Fitted, Generate, Neighbours
from .store import Stored


async def balance_and_fit(trial: Trial, frames: np.ndarray, **options: Any) -> Stored[Fitted]:
    """`options` are fields of `Fit`."""
    cell = trial.cell
    if isinstance(cell.balancer, Auto):
        return await _choose(trial, cell.balancer, frames, options | {"floor": ()})
    by_clip = cell.architecture.family == "clip"
    rows = await _balance(
        trial, cell.balancer, trial.rows(lead_frames(frames, trial.data.clips) if by_clip else frames)
    )
    cell.architecture.check(rows)
    plan = trial.lab.plan
    blueprint = plan.blueprint(cell)
    clips, members = (trial.data.clips, frames) if by_clip else (None, None)
    validation = trial.rows(trial.parts.validation)
    task = Task(blueprint, cell.training, trial.pixels, rows, validation, cell.stream_seed, clips, members)
    tests = []
    for name in plan.tested_on(cell):
        data = plan.data[name]
        pixels = data.pixels[cell.view.label]
        features = await embedded(trial, pixels, blueprint.frozen)
        tests.append(Probe(pixels, plan.split(cell, name).test, features, data.clips if by_clip else None))
    features = await embedded(trial, trial.pixels, blueprint.frozen)
    stage = Fit(task, features, tuple(tests), **options)
    fit = await trial.lab.get(
        stage, None if stage.is_base or cell.query or cell.repeat else best_weights(trial)
    )
    if features:
        trial.ledger.spend("features", sum(stored.seconds for stored in features))
    trial.ledger.spend("fit", fit.load().values["fit_seconds"])
    return fit


def best_weights(trial: Trial) -> Path | None:
    cell = trial.cell
    if not trial.lab.plan.study.resources.keep_weights:
        return None
    return trial.lab.folder.best_weights(
        content_key(trial.data.key, cell.percent, cell.split, cell.seed, cell.fold)
    )


async def embedded(
    trial: Trial, pixels: Pixels, backbones: tuple[Backbone, ...]
) -> tuple[Stored[np.ndarray], ...]:
    return tuple(await asyncio.gather(*(trial.lab.get(Embed(pixels, backbone)) for backbone in backbones)))


async def _balance(trial: Trial, balancer: Balancer, rows: Rows) -> Rows:
    ledger, links, seed = trial.ledger, balancer.links, trial.cell.stream_seed
    if trial.cell.architecture.family == "clip" and not all(link.whole_clips for link in links):
        raise Skip(
            f"{balancer.label} works on single frames, and {trial.cell.architecture.name} learns from clips"
        )
    if not rows.counts.all():
        ledger.notes.append("the training frames hold one class only, so nothing was balanced")
        return rows
    stage = Balance(trial.pixels, balancer, rows, seed)
    if all(link.quick for link in links):
        began = time.perf_counter()
        rows = stage.apply()
        ledger.spend("balance", time.perf_counter() - began)
    else:
        wanted = tuple(dict.fromkeys(link.wanted for link in links if isinstance(link, ByNeighbours)))
        spaces = tuple([await _space(trial, one) for one in wanted])
        generator = await _generator(trial, links[0], rows)
        stored = await trial.lab.get(replace(stage, spaces=spaces, wanted=wanted, generator=generator))
        ledger.spend("balance", stored.seconds)
        balanced = stored.load()
        rows = balanced.rows
        if balanced.realism:
            found = asdict(balanced.realism)
            ledger.arrays["samples"] = {name: found.pop(name) for name in ("real", "synthetic")}
            ledger.values |= found
    ledger.notes += rows.notes
    return rows


async def _space(trial: Trial, wanted: Wanted | None) -> tuple[Neighbours, Stored[Table]]:
    stage = Neighbours(trial.pixels)
    if wanted:
        backbone = trial.lab.plan.backbone(wanted)
        (features,) = await embedded(trial, trial.pixels, (backbone,))
        trial.ledger.spend("neighbours", features.seconds)
        stage = Neighbours(trial.pixels, backbone, features)
    table = await trial.lab.get(stage)
    trial.ledger.spend("neighbours", table.seconds)
    return stage, table


async def _generator(trial: Trial, balancer: Balancer, rows: Rows) -> Stored | None:
    if not isinstance(balancer, Generative) or not rows.shortfall:
        return None
    balancer.check(rows)
    stage = Generate(trial.pixels, balancer.for_fitting(), balancer.learns_from(rows), trial.cell.stream_seed)
    generator = await trial.lab.get(stage)
    trial.ledger.spend("generator", generator.seconds)
    trial.ledger.curves |= generator.load()
    return generator


async def _choose(trial: Trial, auto: Auto, frames: np.ndarray, options: dict[str, Any]) -> Stored[Fitted]:
    """The first of the candidates with the best validation g-mean."""

    async def attempt(balancer: Balancer) -> tuple[Trial, Stored[Fitted]] | None:
        candidate = replace(trial, cell=replace(trial.cell, balancer=balancer), ledger=Ledger())
        try:
            return candidate, await balance_and_fit(candidate, frames, **options)
        except Skip as reason:
            trial.ledger.notes.append(f"auto left out {balancer.label}: {reason}")
            return None

    ran = [one for one in await asyncio.gather(*map(attempt, auto.candidates)) if one]
    trial.ledger.notes.sort()
    if not ran:
        raise Skip("every candidate of auto was skipped")
    winner, fit = max(ran, key=lambda one: trial.validation_g_mean(one[1]))
    trial.ledger.adopt(winner.ledger)
    trial.ledger.spend("choice", sum(other.ledger.seconds.total() for other, _ in ran if other is not winner))
    searched = trial.ledger.values.get("chosen")
    trial.ledger.values["chosen"] = ", ".join(filter(None, [searched, winner.cell.balancer.label]))
    return fit

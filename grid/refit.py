"""Fitting a cell again, from the stages that its study stored, to get the weights that were not kept."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch

from ..analysis.metrics import best_threshold, probabilities
from ..imagesets.options import InputError
from ..trainers.device import Compute, best_precision
from ..trainers.saved import spare_threads
from ..trainers.workbench import Workbench
from .fit_stage import Fit
from .folder import Folder, Record
from .interrupts import complete
from .jobs import Reply
from .lab import Lab
from .ledger import Ledger
from .outcome import settle
from .plan import Plan
from .progress import Display
from .stages import Stage
from .store import Stored, Weights
from .study_file import parse_study

T = TypeVar("T")
_RUN_AGAIN = "`skewgrid run STUDY --out DIR` brings the folder up to date, and repeats only what has changed."


@dataclass(frozen=True)
class Refitted:
    weights: Weights
    threshold: float
    deviation: float
    """The largest difference from a probability that the study recorded."""
    compute: Compute


class _NothingNew:
    """A stage run here could have another device's rounding, and must not enter the study's folder."""

    async def run(self, stage: Callable[[], Stage], key: str, priority: tuple) -> Reply:
        raise InputError(
            "a refit needs the study's stages, and one is gone. Run the study into a new folder."
        )


class _Replay(Lab):
    def __init__(self, plan: Plan, folder: Folder) -> None:
        super().__init__(plan, folder, _NothingNew())
        self.fits: dict[str, Fit] = {}

    async def get(self, stage: Stage[T], best: Path | None = None) -> Stored[T]:
        stored = await super().get(stage, best)
        if isinstance(stage, Fit):
            self.fits[stored.key] = stage
        return stored


def study_plan(folder: Folder, display: Display) -> Plan:
    """The folder's study as it was launched, which also fetches its backbones."""
    manifest = folder.manifest()
    try:
        file = parse_study(manifest.text, Path(manifest.path))
        plan = Plan(file, folder, lambda name: display.counter(f"decoding {name}"))
    except InputError as error:
        raise InputError(f"{error}\nThis export needs the study's data. {_RUN_AGAIN}") from error
    plan.compute = Compute(**manifest.compute)
    return plan


def refit(folder: Folder, record: Record, display: Display) -> Refitted:
    plan = study_plan(folder, display)
    cells = (cell for cell in plan.cells if plan.axes(cell) == record.axes and plan.key(cell) == record.key)
    if not (cell := next(cells, None)):
        raise InputError(f"the data or the code has changed since this cell ran. {_RUN_AGAIN}")
    lab = _Replay(plan, folder)
    with ExitStack() as stack:
        _, stored = complete(settle(cell, lab, Ledger()), stack)
    stage = replace(lab.fits[stored.key], to_beat=-1.0, floor=(), pool=None)
    compute = plan.compute
    if compute.device == "cuda" and not torch.cuda.is_available():
        compute = Compute("cpu", best_precision("cpu"), spare_threads())
    display.say(
        f"Fitting the cell again, as its weights were not kept. It took {stored.seconds:.0f} s before."
    )
    output = stage.run(Workbench(compute))
    assert output.contender
    before, after = (
        probabilities(np.concatenate([one.validation, *one.tests])) for one in (stored.load(), output.value)
    )
    threshold = best_threshold(stage.task.validation.labels, probabilities(output.value.validation))
    return Refitted(output.contender[1], threshold, float(np.abs(after - before).max()), compute)

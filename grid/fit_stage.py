"""The stage that fits a model and keeps its answers."""

import time
from dataclasses import dataclass, field, replace

import numpy as np

from ..analysis.metrics import g_mean, probabilities
from ..imagesets.imageset import Pixels
from ..trainers.device import hardware_name
from ..trainers.fit import Task, fit
from ..trainers.images import resize, to_uint8
from ..trainers.model import Model, Scores
from ..trainers.rows import Rows
from ..trainers.workbench import Workbench
from .errors import Pruned
from .stages import Fitted, Output, Stage
from .store import Stored

_BLUR_IMAGES = 256


def hopeless(curve: list[float], floor: tuple[float, ...]) -> bool:
    """Whether, at some epoch, the best so far was under the floor."""
    return any(best < lowest for best, lowest in zip(np.maximum.accumulate(curve), floor, strict=False))


@dataclass(frozen=True)
class Probe:
    """Frames to score. It holds no label."""

    pixels: Pixels
    frames: np.ndarray
    features: tuple[Stored[np.ndarray], ...]
    clips: np.ndarray | None


@dataclass(frozen=True)
class Fit(Stage[Fitted]):
    output = Fitted
    task: Task
    features: tuple[Stored[np.ndarray], ...]
    """Of the frozen backbones."""
    tests: tuple[Probe, ...]
    start: Stored[Fitted] | None = None
    pool: np.ndarray | None = None
    """Frames to score for a selector or a query rule."""
    track_pool: bool = False
    is_base: bool = False
    floor: tuple[float, ...] = field(default=(), compare=False)
    to_beat: float | None = field(default=None, compare=False)
    """Send the weights back if the validation g-mean is higher."""

    def run(self, bench: Workbench) -> Output[Fitted]:
        task, source = self.task, bench.source(self.task.pixels)
        known = [stored.load() for stored in self.features]
        curve: list[float] = []
        calls: list[np.ndarray] = []

        def watch(model: Model, logits: np.ndarray) -> dict[str, float]:
            curve.append(g_mean(task.validation.labels, probabilities(logits)))
            if hopeless(curve, self.floor):
                raise Pruned
            if self.track_pool and self.pool is not None:
                calls.append(model.score(source, self.pool, clips=task.clips).logits.argmax(axis=1) == 1)
            return {"validation_g_mean": curve[-1]}

        start = self.start.weights() if self.start else None
        began = time.perf_counter()
        model, validation, history = fit(task, bench, known, start, watch)
        fitted = time.perf_counter()
        pool = None if self.pool is None else model.score(source, self.pool, known, task.clips)
        values = {
            "samples": len(task.rows),
            "epochs": history.epochs,
            "steps": history.steps,
            "seconds_per_epoch": history.epoch_seconds / history.epochs if history.epochs else np.nan,
            "fit_seconds": fitted - began,
            "score_seconds": time.perf_counter() - fitted,
            "prior": float(task.rows.labels.mean()),
        }
        value = Fitted(
            validation,
            tuple(self._logits(model, probe, known) for probe in self.tests),
            history.curves,
            values | _blur_check(model, task, known),
            hardware_name(bench.compute.device),
            pool and _compact(pool),
            np.array(calls) if calls else None,
        )
        score = g_mean(task.validation.labels, probabilities(validation))
        contender = (score, model.state()) if self.to_beat is not None and score > self.to_beat else None
        return Output(value, model.state() if self.is_base else None, contender)

    def _logits(self, model: Model, probe: Probe, known: list[np.ndarray]) -> np.ndarray:
        known = known if probe.features == self.features else [stored.load() for stored in probe.features]
        return model.score(model.bench.source(probe.pixels), probe.frames, known, probe.clips).logits


def _compact(scores: Scores) -> Scores:
    return replace(scores, features=scores.features.clip(-6e4, 6e4).astype(np.float16))


def _blur_check(model: Model, task: Task, known: list[np.ndarray]) -> dict[str, float]:
    """How often real majority images are called minority, as they are and at the generator's resolution."""
    made = task.rows.labels[task.rows.first < 0]
    if task.rows.generated is None or not len(made):
        return {}
    source, sharp = model.bench.source(task.pixels), task.validation[task.validation.labels != made[0]]
    sharp = sharp[:: -(-len(sharp) // _BLUR_IMAGES)]
    small = to_uint8(resize(source.render(sharp), task.rows.generated.shape[1]))
    blurred = Rows.unlabelled(np.arange(0)).with_generated(small, 0)
    return {
        name: float(np.mean(model.score_rows(source, rows, known).logits.argmax(axis=1) == made[0]))
        for name, rows in (("sharp_rate", sharp), ("blur_rate", blurred))
    }

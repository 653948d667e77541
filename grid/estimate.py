"""A rough time for a study, from a few timed steps of each network on this machine."""

import time
from collections.abc import Callable
from functools import cached_property

import numpy as np

from ..balancers.base import Balancer, ByNeighbours
from ..balancers.generative import Generative
from ..balancers.registry import Auto
from ..imagesets.atomic import atomic
from ..imagesets.cache import cache_folder
from ..imagesets.keys import content_key
from ..selectors.base import Selector
from ..trainers.device import hardware_name
from ..trainers.fit import Task, fit
from ..trainers.model import Blueprint
from ..trainers.networks import Design
from ..trainers.options import Training
from ..trainers.rows import Rows
from ..trainers.workbench import Workbench
from .cells import Cell
from .plan import Plan

_START_SECONDS, _TRIAL_SECONDS, _HEAD_SECONDS = 15, 0.05, 0.3
_INFERENCE = 0.3
"""The cost of scoring an image, where training on it costs 1."""
_PAIR_VALUES_A_SECOND = 1e11


class Estimate:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self.seconds: dict[tuple, float] = {}
        """By stage; a key starts with the stage's kind."""
        self._known: dict[tuple, float] = {}
        self._counts: dict[tuple, tuple[np.ndarray, int, int]] = {}

    def wall_seconds(self, workers: int) -> float:
        stages = list(self.seconds.values())
        return (
            _START_SECONDS + max(sum(stages) / workers, *stages) + _TRIAL_SECONDS * len(stages)
            if stages
            else 0
        )

    def add(self, cell: Cell) -> None:
        data, study = self._plan.data[cell.dataset], self._plan.study
        if cell.view.label not in data.pixels:
            return
        place = (cell.dataset, cell.percent, id(cell.split), cell.seed, cell.fold)
        if place not in self._counts:
            parts = self._plan.thinned(cell)
            self._counts[place] = (
                np.bincount(data.labels[parts.train]),
                len(parts.validation),
                len(parts.test),
            )
        counts, validation, test = self._counts[place]
        frames = (cell.dataset, id(cell.view))
        model = (*place, id(cell.view), id(cell.architecture), id(cell.training))
        tuned, frozen = self._speeds(cell)
        if frozen:
            self.seconds["embed", *frames, id(cell.architecture)] = frozen * _INFERENCE * len(data.labels)

        def fitting(balancer: Balancer, share: float) -> float:
            role, training = balancer.links[0].role, cell.training
            rows = share * {"oversampler": 2 * counts.max(), "undersampler": 2 * counts.min()}.get(
                role, counts.sum()
            )
            trained = training.steps * training.batch_size if training.steps else training.epochs * rows
            return float(
                tuned * (trained + _INFERENCE * (training.epochs * validation + test))
            ) + _HEAD_SECONDS * bool(frozen)

        share = cell.budget / 100
        if isinstance(cell.selector, Selector):
            self.seconds["base fit", *model] = fitting(
                study.confidence.base_balancer, study.confidence.base_share
            )
            kept = {"pool": 1, "base": 0}.get(cell.selector.name, getattr(cell.selector, "share", 0.5))
            share = kept * (1 - study.confidence.base_share)
        fits = (
            study.search.trials * study.search.repeats
            if study.search and cell.searched and not cell.control
            else 1
        )
        for balancer in cell.balancer.candidates if isinstance(cell.balancer, Auto) else [cell.balancer]:
            method = (id(balancer), id(cell.selector), cell.control, id(cell.query), cell.budget)
            for number in range(fits):
                self.seconds["fit", *model, *method, bool(cell.searched), number] = fitting(balancer, share)
            for link in balancer.links:
                if isinstance(link, ByNeighbours):
                    values = len(data.labels) ** 2 * 3 * study.frames.size**2
                    self.seconds["neighbours", *frames, link.wanted] = values / _PAIR_VALUES_A_SECOND
                if isinstance(link, Generative):
                    images = len(
                        link.learns_from(Rows.of(np.arange(counts.sum()), np.arange(2).repeat(counts)))
                    )
                    each = self._generator_speed(cell, link)
                    self.seconds["generate", *place, *frames, id(link)] = (
                        each * link.epochs * max(16, share * images)
                    )

    @cached_property
    def _bench(self) -> Workbench:
        return Workbench(self._plan.compute)

    def _speeds(self, cell: Cell) -> tuple[float, float]:
        """Seconds to train on one image: for the network, and summed over the frozen backbones."""
        identity = (id(cell.architecture), id(cell.training))
        if identity not in self._known:
            blueprint = self._plan.blueprint(cell)
            design = blueprint.design
            # A clip model costs about what its backbone does on the same frames.
            backbones = [design.backbone] if design and design.backbone else []
            self._known[identity] = sum(self._network_speed(cell, Design(one, one.size)) for one in backbones)
            self._known[*identity, "frozen"] = sum(
                self._network_speed(cell, Design(one, one.size)) for one in blueprint.frozen
            )
        return self._known[identity], self._known[*identity, "frozen"]

    def _network_speed(self, cell: Cell, design: Design) -> float:
        pixels, batch = self._plan.data[cell.dataset].pixels[cell.view.label], cell.training.batch_size
        rows = Rows.of(np.zeros(batch), np.arange(batch) % 2)
        steps = 8 if self._plan.compute.device == "cuda" else 1
        task = Task(
            Blueprint(design), Training(epochs=1, steps=steps, batch_size=batch), pixels, rows, rows[:2], 0
        )
        return self._timed((design, batch), lambda: fit(task, self._bench)[2].epoch_seconds / (steps * batch))

    def _generator_speed(self, cell: Cell, balancer: Generative) -> float:
        pixels = self._plan.data[cell.dataset].pixels[cell.view.label]

        def measure() -> float:
            rows, began = Rows.of(np.zeros(32), np.arange(32) % 2), time.perf_counter()
            balancer.model_copy(update={"epochs": 3}).fit(rows, self._bench.source(pixels), self._bench, 0)
            return (time.perf_counter() - began) / (3 * 32)

        if (identity := (id(balancer), pixels.key)) not in self._known:
            self._known[identity] = self._timed((balancer, pixels.open().shape[1:]), measure)
        return self._known[identity]

    def _timed(self, what: tuple, measure: Callable[[], float]) -> float:
        """The second of two measurements, since the first warms up. It is remembered in the cache."""
        compute = self._plan.compute
        path = cache_folder(None) / "speeds" / content_key(what, compute, hardware_name(compute.device))
        if not path.exists():
            measure()
            with atomic(path) as partial:
                partial.write_text(repr(measure()))
        return float(path.read_text())

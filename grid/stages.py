"""The pieces of work that a worker runs. A stage's fields are all that its output depends on."""

import time
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Generic, TypeVar

import numpy as np

from ..analysis.metrics import probabilities
from ..balancers import chain
from ..balancers.base import Balancer, Context, Materials
from ..balancers.generative import Generative
from ..balancers.neighbours import Space, Table
from ..balancers.realism import Realism, assess
from ..imagesets.imageset import Pixels
from ..imagesets.keys import stream
from ..selectors import base
from ..selectors.base import Pool, Selector
from ..selectors.queries import Query, Unlabelled
from ..trainers.backbones import Backbone, Wanted
from ..trainers.model import Scores
from ..trainers.rows import Rows
from ..trainers.workbench import Workbench
from .store import Stored, Weights

T = TypeVar("T")

VERSION = 1
"""Part of every key. Raise it when the same stage starts to give another output."""


@dataclass(frozen=True)
class Output(Generic[T]):
    value: T
    weights: Weights | None = None
    """Stored beside the value, for later stages."""
    contender: tuple[float, Weights] | None = None
    """The validation score and weights of a model that may be the best of its split."""
    uncounted: float = 0.0
    """Seconds spent on checks for the report, which are not the method's own cost."""


class Stage(ABC, Generic[T]):
    output: ClassVar[type]

    @abstractmethod
    def run(self, bench: Workbench) -> Output[T]: ...


@dataclass(frozen=True)
class Embed(Stage[np.ndarray]):
    """A frozen backbone's features of every frame."""

    output = np.ndarray
    pixels: Pixels
    backbone: Backbone

    def run(self, bench: Workbench) -> Output[np.ndarray]:
        source = bench.source(self.pixels)
        return Output(bench.embed(self.backbone, source, Rows.unlabelled(np.arange(len(source.array)))))


@dataclass(frozen=True)
class Neighbours(Stage[Table]):
    output = Table
    pixels: Pixels
    backbone: Backbone | None = None
    features: Stored[np.ndarray] | None = None

    def space(self, bench: Workbench, table: Table | None = None) -> Space:
        features = self.features.load() if self.features else None
        return Space(bench, bench.source(self.pixels), table, self.backbone, features)

    def run(self, bench: Workbench) -> Output[Table]:
        return Output(self.space(bench).tabulate())


@dataclass(frozen=True)
class Generate(Stage[dict[str, list[float]]]):
    """Fits a generator. Its value is the loss curves."""

    output = dict[str, list[float]]
    pixels: Pixels
    balancer: Generative
    rows: Rows
    seed: int

    def run(self, bench: Workbench) -> Output[dict[str, list[float]]]:
        weights, curves = self.balancer.fit(self.rows, bench.source(self.pixels), bench, self.seed)
        return Output(curves, weights)


@dataclass(frozen=True)
class Balanced:
    rows: Rows
    realism: Realism | None = None


@dataclass(frozen=True)
class Balance(Stage[Balanced]):
    output = Balanced
    pixels: Pixels
    balancer: Balancer
    rows: Rows
    seed: int
    spaces: tuple[tuple[Neighbours, Stored[Table]], ...] = ()
    wanted: tuple[Wanted | None, ...] = ()
    """What the balancer calls each of `spaces`."""
    generator: Stored | None = None

    def apply(self, materials: Materials | None = None) -> Rows:
        return chain.apply(self.balancer, self.rows, Context(np.random.RandomState(self.seed), materials))

    def run(self, bench: Workbench) -> Output[Balanced]:
        source = bench.source(self.pixels)
        spaces = {
            wanted: stage.space(bench, table.load())
            for wanted, (stage, table) in zip(self.wanted, self.spaces, strict=True)
        }
        rows = self.apply(
            Materials(bench, source, spaces, self.generator.weights() if self.generator else {})
        )
        began = time.perf_counter()
        realism = assess(self.rows, rows, source, Space(bench, source))
        return Output(Balanced(rows, realism), uncounted=time.perf_counter() - began)


@dataclass(frozen=True)
class Fitted:
    validation: np.ndarray
    """Logits."""
    tests: tuple[np.ndarray, ...]
    curves: dict[str, list[float]]
    values: dict[str, float]
    """Columns of `results.csv`."""
    hardware: str
    pool: Scores | None = None
    pool_calls: np.ndarray | None = None
    """Epochs × frames of the pool: whether the frame was called positive."""


@dataclass(frozen=True)
class Select(Stage[np.ndarray]):
    output = np.ndarray
    selector: Selector
    base: Stored[Fitted]
    labels: np.ndarray
    seed: int

    def apply(self, fitted: Fitted) -> np.ndarray:
        assert fitted.pool
        history = None if fitted.pool_calls is None else fitted.pool_calls == self.labels
        pool = Pool(probabilities(fitted.pool.logits), self.labels, fitted.pool.features, history)
        return base.apply(self.selector, pool, stream(self.seed, "select"))

    def run(self, bench: Workbench) -> Output[np.ndarray]:
        return Output(self.apply(self.base.load()))


@dataclass(frozen=True)
class Ask(Stage[np.ndarray]):
    """One round of active learning: the units to label next. It holds no label."""

    output = np.ndarray
    query: Query
    model: Stored[Fitted]
    frames: np.ndarray
    """Those that the model scored."""
    units: np.ndarray
    """For each of them, from 0: the frame or the clip that one label covers."""
    labelled: np.ndarray
    """A mask over the units."""
    count: int
    seed: int
    frozen: tuple[Stored[np.ndarray], ...] = ()

    def run(self, bench: Workbench) -> Output[np.ndarray]:
        scores = self.model.load().pool
        assert scores
        features = np.concatenate(
            [*(one.load()[self.frames] for one in self.frozen), scores.features], 1, dtype="f4"
        )
        pool = Unlabelled.by_unit(
            self.units, self.labelled, probabilities(scores.logits), features, scores.votes
        )
        random = stream(self.seed, f"query after {self.labelled.sum()}")
        return Output(np.flatnonzero(~self.labelled)[self.query.choose(pool, self.count, random)])

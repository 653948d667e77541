"""What a trial gathers on its way: notes, costs, and what the report shows of it."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..analysis.metrics import g_mean, probabilities
from ..imagesets.imageset import ImageSet, Parts, Pixels
from ..trainers.rows import Rows, Skip
from .cells import Cell
from .lab import Lab
from .stages import Fitted
from .store import Stored


@dataclass
class Ledger:
    notes: list[str] = field(default_factory=list)
    seconds: Counter[str] = field(default_factory=Counter)
    values: dict[str, Any] = field(default_factory=dict)
    curves: dict[str, list[float]] = field(default_factory=dict)
    arrays: dict[str, dict[str, np.ndarray]] = field(default_factory=dict)
    search: list[dict[str, Any]] = field(default_factory=list)

    def spend(self, stage: str, seconds: float) -> None:
        self.seconds[stage] += seconds  # pyright: ignore[reportArgumentType]

    def adopt(self, other: "Ledger") -> None:
        self.notes += other.notes
        self.seconds.update(other.seconds)
        for name in ("values", "curves", "arrays"):
            getattr(self, name).update(getattr(other, name))


@dataclass(frozen=True)
class Trial:
    """One cell on its split."""

    cell: Cell
    lab: Lab
    parts: Parts
    ledger: Ledger

    @property
    def data(self) -> ImageSet:
        return self.lab.plan.data[self.cell.dataset]

    @property
    def pixels(self) -> Pixels:
        if self.cell.view.label not in self.data.pixels:
            raise Skip(
                f"the {self.cell.view.name} view needs videos, and {self.cell.dataset} has still images"
            )
        return self.data.pixels[self.cell.view.label]

    def rows(self, frames: np.ndarray) -> Rows:
        return Rows.of(frames, self.data.labels[frames])

    def validation_g_mean(self, fit: Stored[Fitted]) -> float:
        return g_mean(self.data.labels[self.parts.validation], probabilities(fit.load().validation))

"""What a balancer is, and what it may use."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import ClassVar, Literal, Self

import numpy as np
from pydantic import Field

from ..imagesets.options import Method
from ..trainers.backbones import Wanted
from ..trainers.images import Source
from ..trainers.rows import Rows, Skip
from ..trainers.workbench import Workbench
from .neighbours import Space

Role = Literal["none", "oversampler", "undersampler", "cleaner", "loss"]


@dataclass(frozen=True)
class Materials:
    """What only a worker has."""

    bench: Workbench
    source: Source
    spaces: Mapping[Wanted | None, Space] = field(default_factory=dict)
    generator: Mapping[str, np.ndarray] = field(default_factory=dict)
    """The weights of the balancer's fitted generator."""


@dataclass(frozen=True)
class Context:
    random: np.random.RandomState
    """The same kind as imbalanced-learn's, so that one seed gives both the same draws."""
    materials: Materials | None = None

    @property
    def worker(self) -> Materials:
        if self.materials is None:
            raise RuntimeError("a balancer that looks at images must leave `quick` false")
        return self.materials

    def images(self, rows: Rows) -> np.ndarray:
        """The rows made real: float32 from 0 to 255, N × C × H × W."""
        return self.worker.source.render(rows).cpu().numpy()


class Balancer(Method):
    role: ClassVar[Role] = "oversampler"
    """Decides where it may stand in a chain."""
    quick: ClassVar[bool] = False
    """It needs labels alone, so the driver runs it without sending it to a worker."""
    whole_clips: ClassVar[bool] = False
    """It has a meaning when a row stands for a clip."""

    @abstractmethod
    def balance(self, rows: Rows, context: Context) -> Rows:
        """`rows` holds both classes. Raise `Skip`, with a reason, where there is no result."""

    @property
    def links(self) -> tuple["Balancer", ...]:
        """The balancers that this one applies, in order."""
        return (self,)


class ByNeighbours(Balancer):
    space: Literal["pixels", "features"] = "pixels"
    embedding: str = "resnet18"
    """The pretrained timm model that gives `features`."""
    embedding_weights: str | None = Field(default=None, exclude=True)
    """A local file in place of the download."""

    @property
    def wanted(self) -> Wanted | None:
        return Wanted(self.embedding, weights=self.embedding_weights) if self.space == "features" else None

    def measure(self, context: Context) -> Space:
        return context.worker.spaces[self.wanted]


class Cleaner(ByNeighbours):
    role = "cleaner"

    both_classes: bool = False
    """Clean the minority too. A chain sets this after an oversampler."""

    def after_oversampler(self) -> Self:
        return self.model_copy(update={"both_classes": True})

    def without(self, rows: Rows, noisy: np.ndarray) -> Rows:
        return rows[~noisy if self.both_classes else ~noisy | (rows.labels == rows.minority)]


def fitting_neighbours(rows: Rows, wanted: int, available: int) -> tuple[Rows, int]:
    """Lowers the number of neighbours to what the data has, and notes it."""
    if available < 1:
        raise Skip("a single minority image has no neighbour")
    if wanted <= available:
        return rows, wanted
    return rows.noting(f"neighbors lowered from {wanted} to {available}"), available

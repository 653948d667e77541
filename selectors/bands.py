"""Confidence bands (Primero Primero et al., Symmetry 17(9):1536, 2025)."""

from abc import abstractmethod
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from .base import Pool, Selector

PAPER_SIGMA = 0.25
Edge = Annotated[float, Field(ge=0, le=1)]
# Left out of the label, since σ has a column of its own.
Sigma = Annotated[float, Field(ge=0, le=1, exclude=True, description="Widens the band on both sides.")]


class ByBand(Selector):
    quick = True

    @abstractmethod
    def _intervals(self) -> list[tuple[float, float]]: ...

    @property
    def intervals(self) -> list[tuple[float, float]]:
        """The closed intervals of probability that are kept."""
        # Rounded, so that 0.4 − 0.25 is the 0.15 that the user means.
        return [(max(0.0, round(low, 12)), min(1.0, round(high, 12))) for low, high in self._intervals()]

    def select(self, pool: Pool, random: np.random.Generator) -> np.ndarray:
        p = pool.probabilities
        return np.flatnonzero(np.any([(low <= p) & (p <= high) for low, high in self.intervals], axis=0))


class _TwoEdges(ByBand):
    low: Edge
    high: Edge

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.low > self.high:
            raise ValueError(f"low must not exceed high, got {self.low} and {self.high}")
        return self


class Safe(_TwoEdges):
    """Frames that the base model is sure of: p ≤ low + σ or p ≥ high − σ."""

    name = "safe"

    low: Edge = 0.1
    high: Edge = 0.9
    sigma: Sigma = PAPER_SIGMA

    def _intervals(self) -> list[tuple[float, float]]:
        return [(0, self.low + self.sigma), (self.high - self.sigma, 1)]


class Border(ByBand):
    """Frames at the decision boundary: centre − σ ≤ p ≤ centre + σ."""

    name = "border"

    centre: Edge = 0.5
    sigma: Sigma = PAPER_SIGMA

    def _intervals(self) -> list[tuple[float, float]]:
        return [(self.centre - self.sigma, self.centre + self.sigma)]


class Average(_TwoEdges):
    """Frames of middling confidence: low − σ ≤ p ≤ high + σ."""

    name = "average"

    low: Edge = 0.4
    high: Edge = 0.6
    sigma: Sigma = PAPER_SIGMA

    def _intervals(self) -> list[tuple[float, float]]:
        return [(self.low - self.sigma, self.high + self.sigma)]


class Band(_TwoEdges):
    """Free edges: low ≤ p ≤ high, or with `outside`, p ≤ low or p ≥ high."""

    name = "band"

    low: Edge = 0.25
    high: Edge = 0.75
    outside: bool = False

    def _intervals(self) -> list[tuple[float, float]]:
        return [(0, self.low), (self.high, 1)] if self.outside else [(self.low, self.high)]

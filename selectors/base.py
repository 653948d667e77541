"""What a selector is. (This folder has no __init__.py, so that the standard library's `selectors` wins.)"""

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from pydantic import Field

from ..imagesets.options import Method


@dataclass(frozen=True)
class Pool:
    """What the base model makes of the pool, a row per frame."""

    probabilities: np.ndarray
    """Of the positive class."""
    labels: np.ndarray
    features: np.ndarray
    history: np.ndarray | None = None
    """Epochs × frames: whether the base model was right after that epoch."""

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def errors(self) -> np.ndarray:
        """The norm of the difference between the predicted distribution and the label."""
        return np.sqrt(2) * np.abs(self.probabilities - self.labels)


class Selector(Method):
    quick: ClassVar[bool] = False
    """It is cheap, so the driver runs it without sending it to a worker."""
    controlled: ClassVar[bool] = True
    """A random subset with the same class counts is run beside it."""
    needs_history: ClassVar[bool] = False

    @abstractmethod
    def select(self, pool: Pool, random: np.random.Generator) -> np.ndarray:
        """Distinct positions in the pool, in any order."""


class ByShare(Selector):
    share: float = Field(default=0.25, ge=0, le=1)
    """Of the pool."""

    def count(self, pool: Pool) -> int:
        return round(self.share * len(pool))


def apply(selector: Selector, pool: Pool, random: np.random.Generator) -> np.ndarray:
    """Sorted, so that equal subsets have equal keys."""
    chosen = np.asarray(selector.select(pool, random))
    if chosen.size and (chosen.dtype.kind not in "iu" or chosen.min() < 0 or chosen.max() >= len(pool)):
        raise ValueError(f"{selector.name} must return integer positions from 0 to {len(pool) - 1}")
    return np.unique(chosen).astype(np.int64)

"""Selectors that take a share of the pool by difficulty or by coverage."""

import numpy as np
from pydantic import Field

from .base import ByShare, Pool
from .geometry import farthest_first


class El2n(ByShare):
    """The largest error norms (Paul, Ganguli and Dziugaite, 2021)."""

    name = "el2n"
    quick = True

    def select(self, pool: Pool, random: np.random.Generator) -> np.ndarray:
        return np.argsort(-pool.errors, kind="stable")[: self.count(pool)]


class Forgetting(ByShare):
    """The most changes from right to wrong over the base model's epochs (Toneva et al., 2019)."""

    name = "forgetting"
    quick = True
    needs_history = True

    def select(self, pool: Pool, random: np.random.Generator) -> np.ndarray:
        assert pool.history is not None
        events = (pool.history[:-1] & ~pool.history[1:]).sum(axis=0)
        # As in the paper, what was never learnt counts as the most forgotten.
        events[~pool.history.any(axis=0)] = len(pool.history)
        return np.lexsort((-pool.errors, -events))[: self.count(pool)]


class KCenter(ByShare):
    """Farthest-first in the base model's features (Sener and Savarese, 2018)."""

    name = "k_center"

    def select(self, pool: Pool, random: np.random.Generator) -> np.ndarray:
        return farthest_first(pool.features, pool.features[:0], self.count(pool))


class CoverageCentric(ByShare):
    """Drops the hardest few, then samples evenly over strata of error (Zheng et al., 2023)."""

    name = "ccs"
    quick = True

    drop: float = Field(default=0.1, ge=0, lt=1)
    """The hardest share, left out unless the subset needs it."""
    strata: int = Field(default=50, ge=1, le=10_000)

    def select(self, pool: Pool, random: np.random.Generator) -> np.ndarray:
        count, errors = self.count(pool), pool.errors
        kept = np.argsort(errors, kind="stable")[: max(count, len(pool) - round(self.drop * len(pool)))]
        kept = random.permutation(kept)
        stratum = np.digitize(errors[kept], np.histogram_bin_edges(errors[kept], self.strata)[1:-1])
        turn = np.empty(len(kept), int)
        for value in np.unique(stratum):
            turn[stratum == value] = np.arange((stratum == value).sum())
        # One from each stratum in turn, so that what a small stratum lacks goes to the others.
        return kept[np.argsort(turn, kind="stable")[:count]]

"""The yardsticks that a subset is held against."""

import numpy as np

from .base import ByShare, Pool, Selector


class WholePool(Selector):
    """Every frame of the pool: the upper bound."""

    name = "pool"
    quick = True
    controlled = False

    def select(self, pool: Pool, random: np.random.Generator) -> np.ndarray:
        return np.arange(len(pool))


class BaseOnly(Selector):
    """No frame, which leaves the base model: the lower bound."""

    name = "base"
    quick = True
    controlled = False

    def select(self, pool: Pool, random: np.random.Generator) -> np.ndarray:
        return np.arange(0)


class RandomShare(ByShare):
    """A share of the pool at random."""

    name = "random"
    quick = True
    controlled = False

    def select(self, pool: Pool, random: np.random.Generator) -> np.ndarray:
        return random.permutation(len(pool))[: self.count(pool)]


def random_control(labels: np.ndarray, chosen: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Sorted positions of a random subset with the class counts of `chosen`."""
    counts = np.bincount(labels[chosen], minlength=2)
    parts = [
        random.permutation(np.flatnonzero(labels == label))[:count] for label, count in enumerate(counts)
    ]
    return np.sort(np.concatenate(parts))

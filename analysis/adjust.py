"""Adjusted p-values that hold the family-wise error rate (García and Herrera, JMLR 9, 2008)."""

from functools import cache

import numpy as np

BERGMANN_HOMMEL_METHODS = 9
"""The procedure visits every partition of the methods: 21,147 for nine, over 4 million for twelve."""


def holm(p: np.ndarray) -> np.ndarray:
    # statsmodels agrees, but runs the garbage collector on every call.
    return _step_down(p, np.arange(len(p), 0, -1))


def shaffer(p: np.ndarray, methods: int) -> np.ndarray:
    """Shaffer's static procedure, for the p-values of all pairs of `methods`."""
    return _step_down(p, shaffer_multipliers(methods))


def shaffer_multipliers(methods: int) -> np.ndarray:
    """At each step, the most hypotheses that can still be true together."""
    possible = np.array(true_hypothesis_counts(methods))
    remaining = np.arange(methods * (methods - 1) // 2, 0, -1)
    return possible[np.searchsorted(possible, remaining, side="right") - 1]


@cache
def true_hypothesis_counts(methods: int) -> tuple[int, ...]:
    """How many pairwise equalities can hold at once among `methods`."""
    sets = [1]  # Bit i of sets[k] says that i is possible among k methods.
    for k in range(1, methods + 1):
        bits = 0
        for equal in range(1, k + 1):
            bits |= sets[k - equal] << (equal * (equal - 1) // 2)
        sets.append(bits)
    return tuple(i for i in range(sets[-1].bit_length()) if sets[-1] >> i & 1)


def bergmann_hommel(p: np.ndarray, methods: int, *, monotone: bool = True) -> np.ndarray:
    """For pairs in the order of `np.triu_indices`. `monotone` keeps the raw p-values' order."""
    sets = _exhaustive_sets(methods)
    bound = sets.sum(axis=1) * np.where(sets, p, 1.0).min(axis=1)
    adjusted = np.minimum(1.0, (sets * bound[:, None]).max(axis=0))
    return np.where(p <= p[:, None], adjusted, 0.0).max(axis=1) if monotone else adjusted


@cache
def _exhaustive_sets(methods: int) -> np.ndarray:
    """A row per partition of the methods, true for the pairs that it makes equal."""
    partitions = [[0]]
    for _ in range(methods - 1):
        partitions = [[*parts, part] for parts in partitions for part in range(max(parts) + 2)]
    first, second = np.triu_indices(methods, 1)
    membership = np.array(partitions)
    return membership[:, first] == membership[:, second]


def _step_down(p: np.ndarray, multipliers: np.ndarray) -> np.ndarray:
    order = np.argsort(p)
    adjusted = np.empty(len(p))
    adjusted[order] = np.minimum(1.0, np.maximum.accumulate(p[order] * multipliers))
    return adjusted

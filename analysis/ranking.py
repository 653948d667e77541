"""Methods compared over data sets: mean ranks, the omnibus test and what may follow it."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from . import adjust
from .friedman import Omnibus, block_ranks, omnibus, rounded
from .wilcoxon import wilcoxon
from .wording import listing, natural_order


@dataclass(frozen=True)
class Ranking:
    methods: list[str]
    """Best first. Every array here follows this order, and pairs follow `np.triu_indices`."""
    scores: np.ndarray
    """Complete blocks × methods."""
    ranks: np.ndarray
    alpha: float

    @property
    def blocks(self) -> int:
        return len(self.scores)

    @property
    def mean_ranks(self) -> np.ndarray:
        return self.ranks.mean(axis=0)

    @property
    def standard_error(self) -> float:
        """Of the difference between two mean ranks."""
        return math.sqrt(len(self.methods) * (len(self.methods) + 1) / (6 * self.blocks))

    @cached_property
    def omnibus(self) -> Omnibus:
        result = omnibus(self.ranks)
        if len(self.methods) > 2 or result.p is None:
            return result
        return Omnibus(result.friedman, result.iman_davenport, float(self.p_raw[0]), "Wilcoxon")

    @property
    def rejected(self) -> bool:
        return self.omnibus.p is not None and self.omnibus.p <= self.alpha

    @cached_property
    def z(self) -> np.ndarray:
        sums = self.ranks.sum(axis=0)  # Exact, so equal gaps get equal p-values.
        first, second = self._pairs
        return (sums[first] - sums[second]) / self.blocks / self.standard_error

    @cached_property
    def p_raw(self) -> np.ndarray:
        # For two methods z is a sign test's normal approximation, which four wins would pass.
        return self.p_wilcoxon if len(self.methods) == 2 else 2 * stats.norm.sf(np.abs(self.z))

    @cached_property
    def p_holm(self) -> np.ndarray:
        return adjust.holm(self.p_raw)

    @cached_property
    def p_shaffer(self) -> np.ndarray:
        return adjust.shaffer(self.p_raw, len(self.methods))

    @cached_property
    def p_bergmann_hommel(self) -> np.ndarray | None:
        if len(self.methods) > adjust.BERGMANN_HOMMEL_METHODS:
            return None
        return adjust.bergmann_hommel(self.p_raw, len(self.methods))

    @cached_property
    def p_wilcoxon(self) -> np.ndarray:
        pairs = zip(*self._pairs, strict=True)
        return np.array([wilcoxon(self.scores[:, a], self.scores[:, b]) for a, b in pairs])

    @property
    def critical_difference(self) -> float:
        """Nemenyi's."""
        return _studentized_range(self.alpha, len(self.methods)) / math.sqrt(2) * self.standard_error

    @property
    def smallest_gap(self) -> float:
        """The gap in mean rank that the first step of Holm and Shaffer needs."""
        return float(stats.norm.isf(self.alpha / 2 / len(self.z))) * self.standard_error

    def significant(self, p: np.ndarray) -> np.ndarray:
        """A post hoc p counts only after the omnibus test has rejected."""
        return (p <= self.alpha) & self.rejected

    @cached_property
    def apart(self) -> np.ndarray:
        """Methods × methods: which differ, by Shaffer's procedure."""
        return square(self.significant(self.p_shaffer), len(self.methods))

    @property
    def bars(self) -> list[tuple[int, int]]:
        """The first and last method of each longest run in which no two differ."""
        bars: list[tuple[int, int]] = []
        for first in range(len(self.methods)):
            last = first
            while last + 1 < len(self.methods) and not self.apart[first : last + 1, last + 1].any():
                last += 1
            if last > first and (not bars or last > bars[-1][1]):
                bars.append((first, last))
        return bars

    def pairs(self) -> list[dict[str, Any]]:
        """Every pair, `a` ranking at least as well as `b`."""
        wilcoxon_holm = adjust.holm(self.p_wilcoxon)
        return [
            {
                "a": self.methods[a],
                "b": self.methods[b],
                "z": float(self.z[i]),
                "p_raw": float(self.p_raw[i]),
                "p_holm": float(self.p_holm[i]),
                "p_shaffer": float(self.p_shaffer[i]),
                "p_bergmann_hommel": None if (p := self.p_bergmann_hommel) is None else float(p[i]),
                "p_wilcoxon": float(self.p_wilcoxon[i]),
                "p_wilcoxon_holm": float(wilcoxon_holm[i]),
                "different": bool(self.apart[a, b]),
            }
            for i, (a, b) in enumerate(zip(*self._pairs, strict=True))
        ]

    def against(self, control: str) -> list["Contrast"]:
        return contrasts(self.methods, self.p_raw, control, self.significant)

    @property
    def _pairs(self) -> tuple[np.ndarray, ...]:
        return np.triu_indices(len(self.methods), 1)


@dataclass(frozen=True)
class Contrast:
    """One method against the control."""

    method: str
    ahead: bool
    p_raw: float
    p_holm: float
    different: bool


def contrasts(
    methods: list[str], p: np.ndarray, control: str, significant: Callable[[np.ndarray], np.ndarray]
) -> list[Contrast]:
    """Each other method against `control`, adjusted by Holm for these comparisons alone."""
    index = methods.index(control)
    others = [i for i in range(len(methods)) if i != index]
    p_raw = square(p, len(methods))[index, others]
    p_holm = adjust.holm(p_raw)
    # The order, not the gap, gives the side: Wilcoxon can tell apart two methods of equal mean rank.
    return [
        Contrast(methods[other], other < index, float(raw), float(adjusted), bool(different))
        for other, raw, adjusted, different in zip(others, p_raw, p_holm, significant(p_holm), strict=True)
    ]


def rank_methods(table: pd.DataFrame, *, lower_is_better: bool = False, alpha: float = 0.05) -> Ranking:
    """For a complete table with a row per block and a column per method."""
    names = sorted(table.columns, key=natural_order)
    scores = table.loc[sorted(table.index, key=natural_order), names].to_numpy(dtype=float)
    merit = -scores if lower_is_better else scores
    ranks = block_ranks(merit)
    order = np.lexsort((-rounded(merit.mean(axis=0)), ranks.sum(axis=0)))
    if len(names) == 2:
        # Wilcoxon decides between two, so its signed ranks say which leads; they can overrule the wins.
        difference = rounded(merit[:, 0] - merit[:, 1], np.abs(merit).max(axis=1))
        difference = difference[difference != 0]
        if lead := np.sum(np.sign(difference) * stats.rankdata(np.abs(difference))):
            order = np.array([0, 1] if lead > 0 else [1, 0])
    return Ranking([names[i] for i in order], scores[:, order], ranks[:, order], alpha)


def complete(table: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """The part of a table with no missing value, and sentences that name what was left out."""
    table = table.loc[sorted(table.index, key=natural_order), sorted(table.columns, key=natural_order)]
    present: Any = table.notna().to_numpy()
    methods = present.any(axis=0)
    notes = []
    if not methods.all():
        notes.append(f"Left out for having no result: {listing(table.columns[~methods])}.")
    blocks = present[:, methods].all(axis=1)
    started = present.any(axis=1)
    everywhere = present[started].all(axis=0)
    if blocks.sum() < 2 <= min(started.sum(), everywhere.sum()):
        # Dropping blocks would leave nothing to test, so the patchy methods go instead.
        notes.append(f"Left out for lacking some data sets: {listing(table.columns[methods & ~everywhere])}.")
        methods, blocks = everywhere, started
    if not blocks.all():
        gaps = [
            f"{table.index[row]} (no {listing(table.columns[methods & ~present[row]], most=4)})"
            for row in np.flatnonzero(~blocks)
        ]
        notes.append(f"Left out as incomplete: {listing(gaps, most=len(gaps))}.")
    return table.loc[blocks, methods], notes


def square(values: np.ndarray, methods: int) -> np.ndarray:
    """Values for pairs as a symmetric matrix."""
    matrix = np.zeros((methods, methods), dtype=values.dtype)
    first, second = np.triu_indices(methods, 1)
    matrix[first, second] = matrix[second, first] = values
    return matrix


@cache
def _studentized_range(alpha: float, methods: int) -> float:
    return float(stats.studentized_range.isf(alpha, methods, np.inf))

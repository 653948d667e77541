"""Do the methods differ at all? Friedman's test with its Iman-Davenport and permutation forms."""

import itertools
import math
from collections import Counter
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import stats

PERMUTATION_BLOCKS = 20
"""Up to here the permutation p decides: Iman-Davenport rejects 19% of null 3 × 3 tables."""
ENUMERATED_TABLES = 350_000
DRAWS = 19_999
SIGNIFICANT_DIGITS = 12


@dataclass(frozen=True)
class Statistic:
    """None where the table leaves it undefined."""

    statistic: float | None = None
    p: float | None = None


@dataclass(frozen=True)
class Omnibus:
    friedman: Statistic = Statistic()
    iman_davenport: Statistic = Statistic()
    p: float | None = None
    """The p-value that decides."""
    test: str | None = None
    """Where that p-value comes from."""


def rounded(values: np.ndarray, scale: np.ndarray | None = None) -> np.ndarray:
    """Without the last digits of `scale`, so that 0.1 + 0.2 ties with 0.3."""
    scale = np.abs(values if scale is None else scale)
    exponent = np.floor(np.log10(np.maximum(scale, 1e-280))) + 1 - SIGNIFICANT_DIGITS
    coarse = np.round(values / 10.0**exponent) * 10.0**exponent
    # The product leaves noise of its own that depends on the exponent; decimal text has none.
    return np.array([float(f"{value:.{SIGNIFICANT_DIGITS}g}") for value in coarse.flat]).reshape(values.shape)


def block_ranks(scores: np.ndarray) -> np.ndarray:
    """Ranks within each row: 1 for the highest score, ties sharing the average."""
    return stats.rankdata(-rounded(scores), axis=1)


def omnibus(ranks: np.ndarray) -> Omnibus:
    """For a blocks × methods table of ranks, corrected for ties."""
    blocks, methods = ranks.shape
    centred = np.rint(2 * ranks - (methods + 1)).astype(np.int64)  # Integers, so that equal means equal.
    between, total = int(np.sum(centred.sum(axis=0) ** 2)), int(np.sum(centred**2))
    if total == 0 or blocks < 2:
        return Omnibus()
    chi_squared = (methods - 1) * between / total
    friedman = Statistic(chi_squared, float(stats.chi2.sf(chi_squared, methods - 1)))
    if between == blocks * total:
        # Perfect agreement: F is infinite, and the chance of it has a closed form.
        p = math.exp(-(blocks - 1) * math.log(_arrangements(tuple(centred[0]))))
        return Omnibus(friedman, Statistic(), p, "exact permutation")
    f = (blocks - 1) * between / (blocks * total - between)
    iman_davenport = Statistic(f, float(stats.f.sf(f, methods - 1, (methods - 1) * (blocks - 1))))
    # A block of ties says nothing, so it does not make the table large.
    rows = tuple(sorted(tuple(sorted(row)) for row in centred.tolist() if any(row)))
    if len(rows) > PERMUTATION_BLOCKS:
        return Omnibus(friedman, iman_davenport, iman_davenport.p, "Iman-Davenport")
    null, exact = _null(rows)
    reached = int(np.count_nonzero(null >= between))
    if exact:
        return Omnibus(friedman, iman_davenport, reached / len(null), "exact permutation")
    return Omnibus(friedman, iman_davenport, (reached + 1) / (len(null) + 1), "sampled permutation")


def _arrangements(row: tuple[int, ...]) -> int:
    return math.factorial(len(row)) // math.prod(map(math.factorial, Counter(row).values()))


@lru_cache(maxsize=32)
def _null(rows: tuple[tuple[int, ...], ...]) -> tuple[np.ndarray, bool]:
    """The statistic when each row is shuffled. Rows come sorted, so the table's order cannot matter."""
    methods = len(rows[0])
    if math.factorial(methods) ** (len(rows) - 1) <= ENUMERATED_TABLES:
        sums = np.array(rows[:1])
        for row in rows[1:]:
            sums = (sums[:, None] + np.array(list(itertools.permutations(row)))).reshape(-1, methods)
        return np.sum(sums**2, axis=1), True
    random = np.random.default_rng(0)
    sums = np.tile(rows[0], (DRAWS, 1))
    for row in rows[1:]:
        sums += random.permuted(np.tile(row, (DRAWS, 1)), axis=1)
    return np.sum(sums**2, axis=1), False

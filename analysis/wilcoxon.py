"""The Wilcoxon signed-rank test, exact with ties too, which SciPy's is only up to 13 pairs."""

import numpy as np
from scipy import stats

from .friedman import rounded

EXACT_BLOCKS = 200


def wilcoxon(first: np.ndarray, second: np.ndarray) -> float:
    """The two-sided p. Blocks in which the two are equal carry no evidence and are left out."""
    differences = rounded(first - second, np.maximum(np.abs(first), np.abs(second)))
    differences = differences[differences != 0]
    if len(differences) > EXACT_BLOCKS:
        _, p = stats.wilcoxon(differences, method="asymptotic")
        return float(np.asarray(p))
    doubled = np.rint(2 * stats.rankdata(np.abs(differences))).astype(int)
    smaller = min(doubled[differences > 0].sum(), doubled[differences < 0].sum())
    ways = np.zeros(smaller + 1)  # ways[s]: the choices of signs whose positive ranks sum to s.
    ways[0] = 1.0
    for rank in doubled[doubled <= smaller]:
        ways[rank:] += ways[:-rank]
    return min(1.0, float(2 * ways.sum() / 2.0 ** len(doubled)))

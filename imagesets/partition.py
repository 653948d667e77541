"""Dealing whole units into parts, so that each part gets its share of both classes."""

from collections.abc import Sequence

import numpy as np

_CLOSE_ENOUGH = 0.01
"""Of a class. Stopping here leaves seeds free to differ, which a search for the one best deal would not."""
_MOST_STEPS = 40
_CANDIDATES = 64


def class_counts(units: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Negative and positive frames of each distinct unit, and each frame's row in that table."""
    distinct, rows = np.unique(units, return_inverse=True)
    return np.bincount(2 * rows + labels, minlength=2 * len(distinct)).reshape(-1, 2), rows


def most_parts(counts: np.ndarray) -> int:
    """How many parts can each have both classes."""
    return int((counts > 0).sum(axis=0).min(initial=len(counts)))


def deal(counts: np.ndarray, shares: Sequence[float], rng: np.random.Generator) -> np.ndarray:
    """The part of each unit. As many parts as the units allow, from the first on, have both classes."""
    order = rng.permutation(len(counts))
    counts, wanted = counts[order], np.asarray(shares) / sum(shares)
    kinds = (counts[:, 0] > 0) + 2 * (counts[:, 1] > 0)
    negative, positive, mixed = (np.flatnonzero(kinds == kind) for kind in (1, 2, 3))
    parts = np.zeros(len(counts), dtype=np.int64)
    for members in (negative, positive, mixed):
        sizes = counts[members].sum(axis=1)
        middles = (np.cumsum(sizes) - sizes / 2) / max(sizes.sum(), 1)
        parts[members] = np.searchsorted(np.cumsum(wanted)[:-1], middles)

    covered = min(len(wanted), most_parts(counts))
    if not (_held(counts, parts, len(wanted))[:covered] > 0).all():
        first = min(len(mixed), covered)
        parts[mixed[:first]] = np.arange(first)
        parts[negative[: covered - first]] = parts[positive[: covered - first]] = np.arange(first, covered)
    _improve(counts, parts, wanted, covered, rng)
    return parts[np.argsort(order)]


def _held(counts: np.ndarray, parts: np.ndarray, number: int) -> np.ndarray:
    return np.stack([np.bincount(parts, column, number) for column in counts.T], axis=1)


def _improve(
    counts: np.ndarray, parts: np.ndarray, wanted: np.ndarray, covered: int, rng: np.random.Generator
) -> None:
    """Move or swap units, the best step first, while that brings the parts nearer their shares."""
    number, totals = len(wanted), np.maximum(counts.sum(axis=0), 1)
    least = (np.arange(number) < covered)[:, None]
    for _ in range(_MOST_STEPS):
        held = _held(counts, parts, number)
        excess = held / totals - wanted[:, None]
        if np.abs(excess).max() <= _CLOSE_ENOUGH:
            return
        units = rng.choice(len(counts), min(len(counts), _CANDIDATES), replace=False)
        # A move is a swap with an empty unit, of which each part has one.
        sizes = np.concatenate([counts[units], np.zeros((number, 2))])
        where = np.concatenate([parts[units], np.arange(number)])
        leaves = sizes[:, None] - sizes[None]
        share = leaves / totals
        gain = (share * (excess[where][:, None] - excess[where][None] - share)).sum(axis=2)
        keeps_classes = (held[where][:, None] - leaves >= least[where][:, None]).all(axis=2)
        gain[~(keeps_classes & keeps_classes.T) | (where[:, None] == where[None])] = 0
        one, other = np.unravel_index(gain.argmax(), gain.shape)
        if gain[one, other] <= 1e-12:
            return
        for mover, goal in ((one, other), (other, one)):
            if mover < len(units):
                parts[units[mover]] = where[goal]

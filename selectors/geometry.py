"""Greedy coverage of a feature space, shared by a selector and two query rules."""

from collections.abc import Callable

import numpy as np

_BLOCK = 1024
_MOST_PAIRS = 2**27


def _squared_distances(points: np.ndarray, others: np.ndarray, norms: np.ndarray) -> np.ndarray:
    """others × points; `norms` are the points' squared norms."""
    squared = others @ points.T
    squared *= -2
    squared += norms
    squared += np.einsum("ij,ij->i", others, others)[:, None]
    return np.maximum(squared, 0, out=squared)


def spread_out(
    points: np.ndarray, nearest: np.ndarray, count: int, pick: Callable[[np.ndarray], int]
) -> np.ndarray:
    """Take `count` points. `pick` sees each one's squared distance to those taken, and −1 for the taken."""
    points = np.asarray(points, np.float32)
    norms = np.einsum("ij,ij->i", points, points)
    # One product of matrices is far quicker than many of a matrix and a vector.
    whole = 20 * count > len(points) and len(points) ** 2 <= _MOST_PAIRS
    table = _squared_distances(points, points, norms) if whole else None
    taken = np.empty(count, np.int64)
    for turn in range(count):
        index = taken[turn] = pick(nearest)
        distances = _squared_distances(points, points[[index]], norms)[0] if table is None else table[index]
        nearest = np.minimum(nearest, distances)
        nearest[index] = -1
    return taken


def farthest_first(points: np.ndarray, covered: np.ndarray, count: int) -> np.ndarray:
    """With nothing covered yet, it starts from the first point."""
    points, covered = np.asarray(points, np.float32), np.asarray(covered, np.float32)
    norms, nearest = np.einsum("ij,ij->i", points, points), np.full(len(points), np.inf, np.float32)
    for start in range(0, len(covered), _BLOCK):
        nearest = np.minimum(
            nearest, _squared_distances(points, covered[start : start + _BLOCK], norms).min(axis=0)
        )
    return spread_out(points, nearest, count, lambda distances: int(distances.argmax()))

"""Which thumbnails look alike, without comparing all pairs."""

from collections.abc import Iterator

import numpy as np

_BAND = 16
_LEAF = 1024
_TREES = 6
_NEIGHBOURS = 6
_BLOCK = 8192


def describe(thumbnails: np.ndarray) -> np.ndarray:
    """The perceptual hash's low DCT frequencies, before they are cut to bits.

    Each is weighted by its frequency, or the broad light and shade that all scenes share would decide.
    """
    from scipy.fft import dctn

    weights = np.hypot(*np.mgrid[:_BAND, :_BAND]).astype(np.float32)
    described = np.empty((len(thumbnails), _BAND * _BAND), dtype=np.float32)
    for start in range(0, len(thumbnails), _BLOCK):
        block = thumbnails[start : start + _BLOCK, :, :, 0].astype(np.float32)
        low = np.asarray(dctn(block, axes=(1, 2), norm="ortho"))[:, :_BAND, :_BAND]
        described[start : start + _BLOCK] = (low * weights).reshape(len(block), -1)
    return described


def alike(vectors: np.ndarray, owners: np.ndarray, least: float) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of rows with different owners whose cosine is at least `least`, and those cosines.

    Each row names its few nearest. Rows are compared within the leaves of random projection trees.
    """
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    vectors = vectors / np.maximum(lengths, 1e-6)
    rng = np.random.default_rng(0)
    pairs, cosines = [np.empty((0, 2), dtype=np.int64)], [np.empty(0, dtype=np.float32)]
    for _ in range(_TREES if len(vectors) > _LEAF else 1):
        for rows in _leaves(vectors, np.arange(len(vectors)), rng):
            table = vectors[rows] @ vectors[rows].T
            table[owners[rows, None] == owners[None, rows]] = -1
            near = np.flatnonzero(table.max(axis=1) >= least)
            count = min(_NEIGHBOURS, len(rows))
            one = np.repeat(near, count)
            other = np.argpartition(table[near], -count, axis=1)[:, -count:].ravel()
            close = table[one, other] >= least
            pairs.append(np.stack([rows[one[close]], rows[other[close]]], axis=1))
            cosines.append(table[one[close], other[close]])
    return np.concatenate(pairs), np.concatenate(cosines)


def _leaves(vectors: np.ndarray, rows: np.ndarray, rng: np.random.Generator) -> Iterator[np.ndarray]:
    if len(rows) <= _LEAF:
        yield rows
        return
    one, other = vectors[rng.choice(rows, 2, replace=False)]
    for half in np.array_split(rows[np.argsort(vectors[rows] @ (one - other), kind="stable")], 2):
        yield from _leaves(vectors, half, rng)

"""Which thumbnails look alike, without comparing all pairs.

Two measures serve two kinds of data. Footage from many places falls into scenes by plain correlation. Where
everything correlates (one fixed camera, or photographs of one kind of object), a pair must instead be much
closer to each other than to their other neighbours.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

TINY = 32
"""Images of at most this side are icons, not frames: unrelated ones correlate, and only copies are sought."""
SAME_SCENE = 0.55
"""A correlation. It joins 99% of same-clip pairs of surveillance frames, and scenes chain below 0.45."""
SAME_PICTURE = 0.9
SUCCESSIVE = 0.6
"""A gap. Successive frames mostly lie under it, and unrelated look-alikes begin to chain at 0.7."""
COPY = 0.2

_BAND = 16
_LEAF = 512
_TREES = 8
_CROWD = 30
_BLOCK = 8192


class Links(NamedTuple):
    pairs: np.ndarray
    """N × 2 rows."""
    gaps: np.ndarray
    """A pair's distance, over the distance at which its neighbours crowd. In rising order."""


def describe(thumbnails: np.ndarray) -> np.ndarray:
    """The perceptual hash's low DCT frequencies before they are cut to bits, as unit vectors.

    Higher frequencies weigh more, or the broad light and shade that all scenes share would decide.
    A blank picture gives zeros.
    """
    from scipy.fft import dctn

    weights = np.sqrt(np.hypot(*np.mgrid[:_BAND, :_BAND])).astype(np.float32)
    described = np.empty((len(thumbnails), _BAND * _BAND), dtype=np.float32)
    for start in range(0, len(thumbnails), _BLOCK):
        block = thumbnails[start : start + _BLOCK, :, :, 0].astype(np.float32)
        low = np.asarray(dctn(block, axes=(1, 2), norm="ortho"))[:, :_BAND, :_BAND]
        vectors = (low * weights).reshape(len(block), -1)
        lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
        described[start : start + _BLOCK] = vectors / np.where(lengths > 1, lengths, np.inf)
    return described


def components(pairs: np.ndarray, count: int) -> np.ndarray:
    """The connected component of each of `count` nodes, numbered by first appearance."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    graph = coo_array((np.ones(len(pairs), dtype=bool), (pairs[:, 0], pairs[:, 1])), shape=(count, count))
    return connected_components(graph, directed=False)[1].astype(np.int64)


def same_scene(vectors: np.ndarray, declared: np.ndarray) -> np.ndarray:
    """Pairs of rows that connect each scene. Two rows with `declared` groups must show the same picture."""
    pairs = [np.empty((0, 2), dtype=np.int64)]
    for rows in _leaves(vectors):
        least = np.where(declared[rows, None] & declared[rows], SAME_PICTURE, SAME_SCENE)
        scenes = components(np.argwhere(np.triu(vectors[rows] @ vectors[rows].T >= least, 1)), len(rows))
        firsts = np.unique(scenes, return_index=True)[1]
        pairs.append(np.stack([rows, rows[firsts[scenes]]], axis=1))
    return np.concatenate(pairs)


def standing_out(vectors: np.ndarray, owners: np.ndarray, most: float) -> Links:
    """The links with a gap of at most `most` between rows of different owners."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import minimum_spanning_tree

    shown = np.flatnonzero(vectors.any(axis=1))
    if len(shown) < 3:
        return Links(np.empty((0, 2), dtype=np.int64), np.empty(0))
    # Centred, as float32 would lose small differences against a shared background.
    centred, owners = vectors[shown], owners[shown]
    centred -= centred.mean(axis=0)
    squares = np.einsum("ij,ij->i", centred, centred)
    # A scene that stands still for many frames is its own crowd, so the whole set's spread is a floor.
    floor = max(0.3 * float(np.sqrt(2 * np.median(squares))), 1e-3)
    crowd = np.full(len(shown), np.inf, dtype=np.float32)
    pairs, distances = [], []
    for rows in _leaves(centred):
        table = np.sqrt(
            (squares[rows, None] + squares[rows] - 2 * centred[rows] @ centred[rows].T).clip(1e-12)
        )
        rank = min(_CROWD, len(rows) * 2 // 3)
        crowd[rows] = np.minimum(crowd[rows], np.partition(table, rank, axis=1)[:, rank].clip(floor))
        close = table <= most * np.minimum(crowd[rows, None], crowd[rows])
        one, other = np.nonzero(np.triu(close & (owners[rows, None] != owners[rows])))
        ends = one.astype(np.int32), other.astype(np.int32)  # Older SciPy takes no wider indices here.
        tree = minimum_spanning_tree(coo_array((table[one, other], ends), shape=table.shape)).tocoo()
        pairs.append(np.sort(np.stack([rows[tree.row], rows[tree.col]], axis=1)))
        distances.append(tree.data)
    found = np.concatenate(pairs)
    once = np.unique(found[:, 0] * len(shown) + found[:, 1], return_index=True)[1]
    gaps = np.concatenate(distances)[once] / crowd[found[once]].min(axis=1)
    order = np.argsort(gaps, kind="stable")[: np.count_nonzero(gaps <= most)]
    return Links(shown[found[once][order]], gaps[order])


def _leaves(vectors: np.ndarray) -> Iterator[np.ndarray]:
    """The leaves of random projection trees: near rows meet in one of them, at a cost of n log n."""
    rng = np.random.default_rng(0)
    if len(vectors) <= 2 * _LEAF:
        yield np.arange(len(vectors))
        return
    for _ in range(_TREES):
        pending = [np.arange(len(vectors))]
        while pending:
            rows = pending.pop()
            if len(rows) <= _LEAF:
                yield rows
                continue
            one, other = vectors[rng.choice(rows, 2, replace=False)]
            pending += np.array_split(rows[np.argsort(vectors[rows] @ (one - other), kind="stable")], 2)

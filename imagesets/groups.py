"""Which files must stay on one side of a split."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from .likeness import COPY, SUCCESSIVE, TINY, Links, components, describe, same_scene, standing_out
from .sequences import sequences
from .survey import File

LARGEST_SCENE = 0.2
"""Of all frames. A larger scene would not fit a test part, and is divided."""
_LARGEST_OF_A_CLASS = 0.4
"""Leaves a class at least the three groups that a split needs."""


@dataclass(frozen=True)
class Grouping:
    groups: np.ndarray
    """Of each file."""
    joined: int = 0
    """Groups that likeness and numbering took away."""
    divided: int = 0
    """Files in scenes that were too large to be one group."""
    near_copies: list[tuple[int, int]] = field(default_factory=list)


def group_files(
    files: list[File], of_frame: np.ndarray, labels: np.ndarray, thumbnails: np.ndarray, similar: bool
) -> Grouping:
    given = _given(files)
    if not similar:
        return Grouping(given)
    vectors = describe(thumbnails)
    tiny = max(max(file.facts.width, file.facts.height) for file in files) <= TINY
    parts = np.array([file.entry.part for file in files])
    declared = np.array([bool(file.entry.group) for file in files])
    lengths = np.bincount(of_frame)

    runs = sequences([file.entry for file in files], vectors[np.cumsum(lengths) - lengths])
    named = _joined(given, np.array([(run[0], at) for run in runs for at in run], dtype=np.int64))
    # Sizes as shares of the limits. An official test part's labels have no say.
    loads = np.zeros((len(files), labels.max() + 2))
    np.add.at(loads, (of_frame, labels), parts[of_frame] != "test")
    loads[:, -1] = lengths
    loads /= np.maximum(loads.sum(axis=0), 1) * _LARGEST_OF_A_CLASS
    loads[:, -1] *= _LARGEST_OF_A_CLASS / LARGEST_SCENE

    groups, crowded = named, np.zeros(len(files), dtype=bool)
    if not tiny:
        scenes = _joined(named, of_frame[same_scene(vectors, declared[of_frame])])
        several = np.bincount(scenes[np.unique(named, return_index=True)[1]]) > 1
        crowded = (several & (_summed(loads, scenes).max(axis=1) > 1))[scenes]
        groups = np.where(crowded, named + len(files), scenes)

    links = standing_out(vectors, named[of_frame], SUCCESSIVE if crowded.any() else COPY)
    copies = _near_copies(links, of_frame, lengths)
    one, other = of_frame[links.pairs].T
    # Only a copy may cost an official training part its frames, or overrule the groups that a user gave.
    may_follow = (
        crowded[one] & crowded[other] & (parts[one] == parts[other]) & ~(declared[one] & declared[other])
    )
    pairs = of_frame[links.pairs[may_follow | (links.gaps <= COPY)]]
    groups = _joined_within_limits(_joined(groups, _couples(copies, declared)), pairs, 2 * loads)
    return Grouping(groups, int(given.max() - groups.max()), int(crowded.sum()), copies)


def _given(files: list[File]) -> np.ndarray:
    """The groups that the data set names. Identical files tie their groups together."""
    first: dict[str, int] = {}
    pairs = [
        (at, first.setdefault(entry.group, at))
        for at, file in enumerate(files)
        for entry in (file.entry, *file.copies)
        if entry.group
    ]
    return _joined(np.arange(len(files)), np.array(pairs, dtype=np.int64))


def _joined(groups: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """Groups after joining pairs of files, numbered by their first file."""
    _, firsts, rows = np.unique(groups, return_index=True, return_inverse=True)
    within = np.stack([np.arange(len(groups)), firsts[rows]], axis=1)
    return components(np.concatenate([within, pairs.reshape(-1, 2)]), len(groups))


def _summed(loads: np.ndarray, groups: np.ndarray) -> np.ndarray:
    return np.stack([np.bincount(groups, column) for column in loads.T], axis=1)


def _near_copies(links: Links, of_frame: np.ndarray, lengths: np.ndarray) -> list[tuple[int, int]]:
    """Pairs of files of about one length that match closely in most of their frames, the closest first."""
    matches = Counter(map(tuple, of_frame[links.pairs[links.gaps <= COPY / 2]].tolist()))
    return [
        (one, other) for (one, other), count in matches.items() if count > lengths[[one, other]].max() / 2
    ]


def _couples(copies: list[tuple[int, int]], declared: np.ndarray) -> np.ndarray:
    """Each file with its closest copy. These join past any limit, which in a small set is under two files."""
    taken: set[int] = set()
    couples = []
    for pair in copies:
        if taken.isdisjoint(pair) and not declared[list(pair)].all():
            taken.update(pair)
            couples.append(pair)
    return np.array(couples, dtype=np.int64)


def _joined_within_limits(groups: np.ndarray, pairs: np.ndarray, loads: np.ndarray) -> np.ndarray:
    """Join pairs in order, but none that would load a group above 1: a chain breaks at its weakest links."""
    from scipy.cluster.hierarchy import DisjointSet

    held, ends = _summed(loads, groups), groups[pairs].tolist()
    sets = DisjointSet(np.unique(ends).tolist())
    accepted = []
    for at, (one, other) in enumerate(ends):
        roots = [sets[one], sets[other]]
        if roots[0] != roots[1] and (both := held[roots].sum(axis=0)).max() <= 1:
            sets.merge(one, other)
            held[sets[one]] = both
            accepted.append(at)
    return _joined(groups, pairs[accepted])

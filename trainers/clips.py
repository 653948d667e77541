"""For clip models, one row stands for a whole clip."""

from dataclasses import replace

import numpy as np

from .rows import Rows


def lead_frames(frames: np.ndarray, clips: np.ndarray) -> np.ndarray:
    """The first of `frames` in each clip, in order."""
    return np.sort(frames[np.unique(clips[frames], return_index=True)[1]])


class Sequences:
    """`length` frames for each clip, spread evenly over those of `frames` and no others."""

    def __init__(self, frames: np.ndarray, clips: np.ndarray, length: int) -> None:
        self._clips, self._length = clips, length
        ordered = frames[np.argsort(clips[frames], kind="stable")]
        self._ids, starts, counts = np.unique(clips[ordered], return_index=True, return_counts=True)
        steps = (np.arange(length) + 0.5) / length
        self._table = ordered[starts[:, None] + (steps * counts[:, None]).astype(np.int64)]

    def expand(self, rows: Rows) -> Rows:
        """Each row as `length` successive rows, which share its transform."""
        frames = self._table[np.searchsorted(self._ids, self._clips[rows.first])].ravel()
        return replace(rows[np.arange(len(rows)).repeat(self._length)], first=frames, second=frames)

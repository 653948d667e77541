"""A data set as the rest of the product sees it: one entry per frame."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Pixels:
    """One view of every frame: a `.npy` file of uint8, N × H × W × C, where C is 1 or 3.

    H equals W, and is below `frames.size` for small images, which the trainer enlarges.
    """

    key: str
    """Covers the pixels and their order, and no label."""
    motion: bool
    """The values are differences centred on 128, not colours."""
    path: Path = field(compare=False)

    def open(self) -> np.ndarray:
        return np.load(self.path, mmap_mode="r")


@dataclass(frozen=True)
class ImageSet:
    key: str
    """Covers the files' content, the frames taken, and their labels, clips, groups and official parts."""
    class_names: tuple[str, str]
    """Negative, then positive."""
    labels: np.ndarray
    """int64; 1 is the positive class."""
    clips: np.ndarray
    """int64. A clip is a run of frames in time order, from one file and with one label, or one image."""
    groups: np.ndarray
    """int64. A group never straddles a split."""
    files: np.ndarray
    """int64, an index into `paths`."""
    times: np.ndarray
    """Seconds into the file; 0 for an image."""
    official: np.ndarray
    """The part that the data set itself assigns: "", "train", "base", "pool", "validation" or "test"."""
    paths: tuple[str, ...]
    video: bool
    """Whether any clip has several frames, so that per-clip metrics have a meaning."""
    pixels: Mapping[str, Pixels]
    """By the view's label."""
    findings: Mapping[str, Any]
    """What `skewgrid inspect --json` prints, with `warnings`: a list of plain sentences."""
    digests: tuple[str, ...] = ()
    """A hash of each file's bytes, beside `paths`."""
    thumbnails: Pixels | None = None
    """A tiny grey picture of each frame, by which copies are recognised."""
    locations: tuple[str, ...] = ()
    """Where each file lies on this machine, beside `paths`. Part of no key."""


@dataclass(frozen=True)
class Parts:
    """Sorted int64 frame indices."""

    train: np.ndarray
    validation: np.ndarray
    test: np.ndarray
    notes: tuple[str, ...] = ()

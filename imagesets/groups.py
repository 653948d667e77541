"""Which files must stay on one side of a split."""

from dataclasses import dataclass

import numpy as np

from .survey import File


@dataclass(frozen=True)
class Grouping:
    groups: np.ndarray
    """Of each file."""


def group_files(files: list[File], of_frame: np.ndarray, thumbnails: np.ndarray, similar: bool) -> Grouping:
    names = [file.entry.group or file.digest for file in files]
    numbers: dict[str, int] = {}
    return Grouping(np.array([numbers.setdefault(name, len(numbers)) for name in names]))

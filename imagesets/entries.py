"""What a data set lists, before any file is opened."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

PART_NAMES = {
    "train": "train",
    "training": "train",
    "base": "base",
    "pool": "pool",
    "val": "validation",
    "valid": "validation",
    "validation": "validation",
    "test": "test",
    "testing": "test",
}
PARTS_BY_RANK = ("test", "validation", "pool", "base", "train", "")
"""Where footage is claimed by two parts, the earlier one keeps it."""


class Span(NamedTuple):
    """A labelled stretch of a video, in seconds or, with `in_frames`, in frame numbers."""

    label: str
    """Empty for a stretch that is not to be used."""
    start: float
    end: float = math.inf
    in_frames: bool = False


class Entry(NamedTuple):
    """One file. Paths are strings, because a million `Path` objects take seconds to make."""

    location: str
    name: str
    """The path as the user knows it: relative to the data set, with forward slashes."""
    label: str | None
    """Of the whole file, or of what `spans` leave. None leaves that footage unused."""
    group: str = ""
    part: str = ""
    spans: tuple[Span, ...] = ()

    @property
    def labels(self) -> list[str]:
        if not self.spans:
            return [self.label] if self.label else []
        return [label for label in dict.fromkeys([*(span.label for span in self.spans), self.label]) if label]


@dataclass
class Listing:
    entries: list[Entry]
    warnings: list[str] = field(default_factory=list)


def some(names: list[str], shown: int = 3) -> str:
    """The first few names, for a message."""
    more = f" and {len(names) - shown} more" if len(names) > shown else ""
    return ", ".join(names[:shown]) + more

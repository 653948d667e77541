"""Everything about a data set but its pixels, in one cache file, so that opening it again reads no media."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from .atomic import atomic


@dataclass(frozen=True)
class Index:
    arrays: dict[str, np.ndarray]
    """The per-frame fields of an `ImageSet`."""
    paths: list[str]
    locations: list[str]
    digests: list[str]
    frames_key: str
    folder: str
    """Of the pixels, within the cache."""
    side: int
    channels: int
    moving: bool
    """Whether a motion view has a meaning."""
    findings: dict[str, Any]

    def save(self, path: Path) -> None:
        rest = json.dumps({key: value for key, value in vars(self).items() if key != "arrays"})
        with atomic(path) as temporary, temporary.open("wb") as file:
            np.savez(file, allow_pickle=False, rest=np.frombuffer(rest.encode(), np.uint8), **self.arrays)

    @classmethod
    def read(cls, path: Path) -> "Index":
        with np.load(path) as saved:
            arrays = dict(saved)
        rest = json.loads(arrays.pop("rest").tobytes())
        return cls(arrays, **rest)

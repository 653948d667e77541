"""What the report is made from. docs/results.md describes the table's columns."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Predictions:
    """One model's answers on one part of a split, a row per frame."""

    frames: np.ndarray
    """Indices into the data set, which pair the rows of two cells."""
    labels: np.ndarray
    logits: np.ndarray
    """N × 2; column 1 is the positive class."""
    groups: np.ndarray
    clips: np.ndarray


@dataclass(frozen=True)
class PoolScores:
    """What a base model made of the pool, and the band that a cell cut from it."""

    probabilities: np.ndarray
    labels: np.ndarray
    kept: Sequence[tuple[float, float]]
    """The intervals of probability that the selector keeps; empty if it is not a band."""


@dataclass(frozen=True)
class Samples:
    """A few training images of the minority beside images that a balancer made, uint8 N × H × W × C."""

    real: np.ndarray
    synthetic: np.ndarray


@dataclass(frozen=True)
class SearchHistory:
    key: str
    """The key of the cell that holds the chosen settings' scores."""
    objective: str
    """`g_mean`, `capped` or `pareto`."""
    trials: pd.DataFrame
    """In order: `number`, `state` (complete, pruned, failed), `validation_g_mean`, `share_kept`,
    `chosen` (bool), and a `param_<name>` column for each searched option."""


def _absent(key: str) -> None:
    return None


@dataclass(frozen=True)
class Results:
    name: str
    table: pd.DataFrame
    """`results.csv`: a row per cell that has ended."""
    axes: Sequence[str]
    """The columns that identify a cell."""
    predictions: Callable[[str], Predictions | None]
    """By cell key: the test part, or the validation part in a blind study."""
    blind: bool = False
    """The table then has the `validation_` metrics and no test metric."""
    pending: int = 0
    """Cells that have not ended yet."""
    setup: Mapping[str, Any] = field(default_factory=dict)
    """`study` (the study file's text), `versions` and `hardware` (names to strings)."""
    datasets: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """By name, what `skewgrid inspect --json` prints."""
    pool_scores: Callable[[str], PoolScores | None] = _absent
    samples: Callable[[str], Samples | None] = _absent
    searches: Sequence[SearchHistory] = ()

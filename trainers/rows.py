"""A training set as rows over cached frames, so that balancing copies no pixels."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from .options import TRANSFORM


class Skip(Exception):
    """This combination has no result. The message is the reason that the user reads."""


@dataclass(frozen=True)
class Loss:
    """The per-class terms of the one loss. The defaults are plain cross-entropy."""

    weights: tuple[float, float] = (1.0, 1.0)
    weights_from: float = 0.0
    """The share of training after which `weights` apply."""
    offsets: tuple[float, float] = (0.0, 0.0)
    """Added to the logits in training."""
    margins: tuple[float, float] = (0.0, 0.0)
    """Taken from the true class's logit in training."""
    gamma: float = 0.0
    """The focal exponent."""
    mixup: float = 0.0
    """The parameter of the beta distribution; 0 mixes nothing."""
    head_epochs: int = 0
    """Epochs of retraining the head alone, on balanced batches."""


@dataclass(frozen=True)
class Rows:
    """Row i is the image `first[i] + blend[i] * (second[i] - first[i])` under `transform[i]`."""

    first: np.ndarray
    """A frame's index; -1, -2, … stand for `generated[0]`, `generated[1]`, …"""
    second: np.ndarray
    blend: np.ndarray
    transform: np.ndarray
    labels: np.ndarray
    generated: np.ndarray | None = None
    """uint8, G × H × W × C, at the generator's resolution."""
    loss: Loss = Loss()
    notes: tuple[str, ...] = field(default=(), compare=False)

    @classmethod
    def of(cls, frames: np.ndarray, labels: np.ndarray) -> Self:
        """These frames as they are. `labels` has one entry for each of them."""
        frames = np.asarray(frames, np.int64)
        blend = np.zeros(len(frames), np.float32)
        transform = np.zeros((len(frames), len(TRANSFORM)), np.float32)
        return cls(frames, frames, blend, transform, np.asarray(labels, np.int64))

    @classmethod
    def unlabelled(cls, frames: np.ndarray) -> Self:
        return cls.of(frames, np.zeros(len(frames)))

    def __len__(self) -> int:
        return len(self.first)

    def __getitem__(self, which: np.ndarray | slice) -> Self:
        return replace(self, **{name: getattr(self, name)[which] for name in _COLUMNS})

    def __add__(self, other: "Rows") -> Self:
        columns = {name: np.concatenate([getattr(self, name), getattr(other, name)]) for name in _COLUMNS}
        return replace(self, **columns)

    def with_generated(self, images: np.ndarray, label: int) -> Self:
        added = Rows.of(-1 - np.arange(len(images)), np.full(len(images), label))
        return replace(self + added, generated=images)

    def with_loss(self, loss: Loss) -> Self:
        return replace(self, loss=loss)

    def noting(self, note: str) -> Self:
        return replace(self, notes=(*self.notes, note))

    @property
    def counts(self) -> np.ndarray:
        return np.bincount(self.labels, minlength=2)

    @property
    def minority(self) -> int:
        """The rarer label; 0 on a tie, as in imbalanced-learn."""
        return int(self.counts.argmin())

    @property
    def shortfall(self) -> int:
        return int(np.ptp(self.counts))

    @property
    def real(self) -> np.ndarray:
        """Which rows are cached frames, unchanged."""
        return (self.first >= 0) & (self.blend == 0) & ~self.transform.any(axis=1)


_COLUMNS = ("first", "second", "blend", "transform", "labels")

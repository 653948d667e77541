"""Balancers that leave the rows alone and change the loss. Each is a setting of the one training step."""

from abc import abstractmethod
from typing import Annotated

import numpy as np
from pydantic import Field

from ..trainers.rows import Loss, Rows
from .base import Balancer, Context

Late = Annotated[
    float, Field(ge=0, le=1, description="The share of training after which classes are reweighted.")
]


def _pair(values: np.ndarray) -> tuple[float, float]:
    return float(values[0]), float(values[1])


def _inverse_frequency(counts: np.ndarray) -> tuple[float, float]:
    return _pair(counts.mean() / counts)


class ByLoss(Balancer):
    role = "loss"
    quick = True
    whole_clips = True

    @abstractmethod
    def loss(self, counts: np.ndarray) -> Loss: ...

    def balance(self, rows: Rows, context: Context) -> Rows:
        return rows.with_loss(self.loss(rows.counts))


class ClassWeights(ByLoss):
    """Weights each class by the inverse of its size."""

    name = "class_weights"

    def loss(self, counts: np.ndarray) -> Loss:
        return Loss(weights=_inverse_frequency(counts))


class Focal(ByLoss):
    """Scales each image's loss by (1 − p)^γ (Lin et al., 2017)."""

    name = "focal"

    gamma: float = Field(default=2, ge=0)

    def loss(self, counts: np.ndarray) -> Loss:
        return Loss(gamma=self.gamma)


class LogitAdjustment(ByLoss):
    """Adds τ times the log prior to the logits in training (Menon et al., 2021)."""

    name = "logit_adjust"

    tau: float = Field(default=1, ge=0)

    def loss(self, counts: np.ndarray) -> Loss:
        return Loss(offsets=_pair(self.tau * np.log(counts / counts.sum())))


class LdamDrw(ByLoss):
    """Margins in proportion to n^(−1/4), and class weights late in training (Cao et al., 2019)."""

    name = "ldam_drw"

    margin: float = Field(default=2, ge=0)
    """The minority's margin, in logits."""
    reweight_from: Late = 0.8

    def loss(self, counts: np.ndarray) -> Loss:
        margins = self.margin * (counts.min() / counts) ** 0.25
        return Loss(_inverse_frequency(counts), self.reweight_from, margins=_pair(margins))


class ClassifierRetraining(ByLoss):
    """Trains as usual, then retrains the head alone on balanced batches (Kang et al., 2020)."""

    name = "crt"

    head_epochs: int = Field(default=10, ge=1, le=10_000)

    def loss(self, counts: np.ndarray) -> Loss:
        return Loss(head_epochs=self.head_epochs)


class MixupDrw(ByLoss):
    """Mixes images and labels in pairs (Zhang et al., 2018), with class weights late in training."""

    name = "mixup_drw"

    alpha: float = Field(default=1, gt=0)
    reweight_from: Late = 0.8

    def loss(self, counts: np.ndarray) -> Loss:
        return Loss(_inverse_frequency(counts), self.reweight_from, mixup=self.alpha)

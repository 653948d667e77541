"""How a network is trained."""

from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, field_validator

from ..imagesets.options import Options

Precision = Literal["bf16", "fp16", "fp32"]
Strength = Annotated[float, Field(ge=0, lt=1)]

TRANSFORM = ("rotation", "scale_x", "scale_y", "flip", "brightness", "contrast", "saturation")
"""The columns of a transform. All zeros leave an image as it is."""


class Augmentation(Options):
    """Each change is drawn evenly from minus to plus its value."""

    rotation: float = Field(default=15, ge=0, le=180)
    """Degrees."""
    scale: Strength = 0
    horizontal_scale: Strength = 0.1
    flip: bool = True
    brightness: Strength = 0.2
    contrast: Strength = 0
    saturation: Strength = 0

    def draw(self, random: np.random.Generator | np.random.RandomState, count: int) -> np.ndarray:
        turn, scale, stretch, flip, light, contrast, colour = random.uniform(-1, 1, (len(TRANSFORM), count))
        columns = (
            turn * self.rotation,
            (1 + scale * self.scale) * (1 + stretch * self.horizontal_scale) - 1,
            scale * self.scale,
            (flip > 0) & self.flip,
            light * self.brightness,
            contrast * self.contrast,
            colour * self.saturation,
        )
        return np.stack(columns, axis=1, dtype=np.float32)


class Training(Options):
    epochs: int = Field(default=2, ge=1, le=10_000)
    steps: int | None = Field(default=None, ge=1, le=10_000_000)
    """A budget of optimiser steps, the same for every balancer, spread evenly over `epochs` validations."""
    batch_size: int = Field(default=32, ge=2, le=65_536)
    learning_rate: float = Field(default=1e-4, gt=0)
    weight_decay: float = Field(default=0, ge=0)
    """Decoupled, as in AdamW."""
    dropout: Strength = 0.0
    """Before the two-way head."""
    early_stopping: int | None = Field(default=None, ge=1)
    """Stop after this many epochs without a lower validation loss, and restore the best weights."""
    plateau_patience: int | None = Field(default=None, ge=1)
    """Lower the learning rate after this many epochs without a lower validation loss."""
    plateau_factor: float = Field(default=0.1, gt=0, lt=1)
    augment: Augmentation | None = None
    """Applied afresh to every training image in every epoch; `true` takes the defaults."""

    @field_validator("augment", mode="before")
    @classmethod
    def _switch(cls, value: Any) -> Any:
        if isinstance(value, bool):
            return {} if value else None
        return value

    @field_validator("early_stopping", "plateau_patience", mode="before")
    @classmethod
    def _patience(cls, value: Any) -> Any:
        if value is True:
            raise ValueError("give a number of epochs, such as 10, not true")
        return None if value is False else value

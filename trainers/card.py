"""All that a saved detector says about itself: how to build it, and how to show it footage."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field

from ..imagesets.dataset import Frames
from ..imagesets.imageset import ImageSet
from ..imagesets.options import Options, parse_method
from ..imagesets.views import VIEWS, View
from .model import Blueprint
from .options import Precision

FORMAT = 1
"""Raise it when a saved detector would no longer give the same answers."""


class Card(Options):
    format: int = FORMAT
    class_names: tuple[str, str]
    """Negative, then positive."""
    threshold: float = Field(default=0.5, ge=0, le=1)
    view: dict[str, dict[str, Any]]
    side: int = Field(ge=1, le=2048)
    """Frames are resized to this. It is below `frames.size` for small images, which the network enlarges."""
    channels: Literal[1, 3]
    frames: Frames
    window: float = Field(gt=0)
    """The seconds that a clip model sees at once in a long video."""
    precision: Precision
    blueprint: Blueprint
    origin: dict[str, Any] = Field(default_factory=dict)
    """The study, the cell and its scores. Nothing is computed from it."""

    @classmethod
    def of(
        cls, blueprint: Blueprint, data: ImageSet, view: View, frames: Frames, precision: Precision
    ) -> Self:
        side, channels = data.pixels[view.label].open().shape[2:]
        return cls(
            class_names=data.class_names,
            view={view.name: view.model_dump()},
            side=side,
            channels=channels,
            frames=frames,
            window=_window(data, frames),
            precision=precision,
            blueprint=with_files(blueprint, [None] * len(blueprint.frozen)),
        )

    def build_view(self) -> View:
        return parse_method(self.view, "view", VIEWS)


def with_files(blueprint: Blueprint, files: Sequence[Path | None]) -> Blueprint:
    """With these weights for the frozen backbones, and none for the network, whose state holds them."""
    design = blueprint.design
    if design and design.backbone:
        design = replace(design, backbone=replace(design.backbone, path=None))
    frozen = tuple(replace(one, path=file) for one, file in zip(blueprint.frozen, files, strict=True))
    return replace(blueprint, design=design, frozen=frozen)


def _window(data: ImageSet, frames: Frames) -> float:
    """The study's clip length where it cut videos, else the median length of the clips that it was given."""
    first = np.flatnonzero(np.diff(data.clips, prepend=-1))
    counts = np.diff(first, append=len(data.clips))
    if not data.video or len(first) > len(data.paths):
        return frames.clip_seconds
    first, counts = first[counts > 1], counts[counts > 1]
    lengths = (data.times[first + counts - 1] - data.times[first]) * counts / (counts - 1)
    return max(0.1, round(float(np.median(lengths)), 1))

"""What the balancers with a generator share: its fit is a stage of its own, and its images are checked."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from ..imagesets.keys import stream
from ..trainers.captured import Captured
from ..trainers.images import Source, resize, to_uint8, upload
from ..trainers.rows import Rows, Skip
from ..trainers.workbench import Workbench
from .base import Balancer, Context

_COLLAPSED = 0.15
"""Generated images with less than this share of the real ones' spread are taken for one image."""
_DIVERGED = 1.25
"""The most that they may lie from the real minority's mean, in units of the training images' spread."""
FEW_IMAGES = 64
"""Fewer are repeated up to this many an epoch, or there would be too few updates to learn."""


@dataclass(frozen=True)
class Learner:
    """One generator in training."""

    keep: nn.Module
    """The part whose weights are stored."""
    step: Callable[[Tensor], Tensor]
    """From a batch of row numbers to the losses, after one update."""
    losses: tuple[str, ...]


class Generative(Balancer):
    resolution: Literal[8, 16, 32, 64, 128, 256] = 64
    """Lowered to the smallest that holds the cached frames."""
    width: int = Field(default=64, ge=4, le=256)
    """Channels at the full resolution; they double with each halving."""
    epochs: int = Field(default=300, ge=1, le=100_000)
    batch_size: int = Field(default=64, ge=2, le=4096)
    learning_rate: float = Field(default=2e-4, gt=0)

    @abstractmethod
    def learns_from(self, rows: Rows) -> Rows: ...

    @abstractmethod
    def learner(self, images: Tensor, labels: np.ndarray, bench: Workbench) -> Learner:
        """`images` are uint8, N × C × H × W, on the device."""

    @abstractmethod
    def generate(self, rows: Rows, context: Context) -> tuple[Rows, np.ndarray]:
        """The rows with any notes, and `rows.shortfall` uint8 images."""

    def for_fitting(self) -> Self:
        """Without the options that only sampling reads, so that they do not fit another generator."""
        return self

    def side(self, source: Source) -> int:
        return min(self.resolution, max(8, 1 << (source.size - 1).bit_length()))

    def small_images(self, rows: Rows, source: Source, bench: Workbench) -> Tensor:
        side = self.side(source)
        return torch.cat(
            [resize(images, side).round().byte() for images in bench.batches(source, rows, source.size)]
        )

    def check(self, rows: Rows) -> None:
        if rows.counts.min() < 2:
            raise Skip(f"{self.name} cannot learn from a single minority image")

    def fit(
        self, rows: Rows, source: Source, bench: Workbench, seed: int
    ) -> tuple[dict[str, np.ndarray], dict[str, list[float]]]:
        """Weights and loss curves. `rows` are those that `learns_from` gave."""
        torch.manual_seed(seed)
        random = stream(seed, "generator")
        learner = self.learner(self.small_images(rows, source, bench), rows.labels, bench)
        step = Captured(learner.step) if bench.compute.captures else learner.step
        batch = min(self.batch_size, max(16, len(rows)))
        steps = -(-max(len(rows), FEW_IMAGES) // batch)
        totals = torch.zeros(self.epochs, len(learner.losses), device=bench.device)
        for epoch in range(self.epochs):
            for chosen in upload(np.resize(random.permutation(len(rows)), (steps, batch)), bench.device):
                totals[epoch] += step(chosen)
                bench.heartbeat()
        curves = (totals / steps).cpu().numpy()
        if not np.isfinite(curves).all():
            epoch = 1 + np.isfinite(curves).all(axis=1).argmin()
            raise FloatingPointError(f"{self.name} diverged: its loss is not finite in epoch {epoch}")
        weights = {
            name: np.array(value.cpu().numpy(), order="C")
            for name, value in learner.keep.state_dict().items()
        }
        return weights, dict(zip(learner.losses, curves.T.tolist(), strict=True))

    def balance(self, rows: Rows, context: Context) -> Rows:
        if not rows.shortfall:
            return rows
        self.check(rows)
        rows, images = self.generate(rows, context)
        self._vet(images, rows, context)
        return rows.with_generated(images, rows.minority)

    def _vet(self, images: np.ndarray, rows: Rows, context: Context) -> None:
        def sample(part: Rows) -> np.ndarray:
            some = part[:: max(1, len(part) // 256)]
            return to_uint8(self.small_images(some, context.worker.source, context.worker.bench).float())

        def spread(some: np.ndarray, centre: np.ndarray) -> float:
            return float(np.sqrt(np.mean((some - centre) ** 2)))

        made, real, everything = images[:256], sample(rows[rows.labels == rows.minority]), sample(rows)
        variety, real_variety = spread(made, made.mean(0)), spread(real, real.mean(0))
        if len(made) >= 8 and variety < _COLLAPSED * real_variety:
            raise Skip(
                f"{self.name} collapsed: its images vary {variety / real_variety:.1%} as much as real ones"
            )
        distance, usual = spread(made, real.mean(0)), max(spread(everything, real.mean(0)), real_variety)
        if distance > _DIVERGED * usual:
            raise Skip(
                f"{self.name} diverged: its images lie {distance:.0f} grey levels from the minority's mean, "
                f"where training images lie {usual:.0f}"
            )


def centred(images: Tensor) -> Tensor:
    return (images / 127.5 - 1).contiguous(memory_format=torch.channels_last)


@torch.no_grad()
def run_stored(module: nn.Module, inputs: Tensor, context: Context) -> Tensor:
    """A part of a restored generator over many inputs, in batches."""
    with context.worker.bench.compute.autocast():
        return torch.cat([module(batch).float() for batch in inputs.split(128)])


def restore(module: nn.Module, context: Context) -> None:
    module.load_state_dict(
        {name: torch.from_numpy(value) for name, value in context.worker.generator.items()}
    )
    context.worker.bench.compute.place(module.eval())


def as_pixels(images: Tensor) -> np.ndarray:
    return to_uint8((images + 1) * 127.5)

"""The ways to show a frame to a model."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import ClassVar

import numpy as np
from pydantic import Field

from .options import Method
from .shot import Moment


class View(Method):
    motion: ClassVar[bool] = False
    """Whether the view needs the frames that follow, and so a video."""

    @property
    def reach(self) -> tuple[int, float]:
        """How many further frames the view looks at, and the seconds between them."""
        return 0, 0.0

    @abstractmethod
    def render(self, moment: Moment, side: int) -> np.ndarray:
        """side × side × 3, uint8."""


class Still(View):
    """The frame's colours."""

    name = "still"

    def render(self, moment: Moment, side: int) -> np.ndarray:
        return moment.shot.colour(side)


class _Differences(View):
    motion = True
    steps: ClassVar[int]

    offset: float = Field(default=0.07, gt=0, le=2)
    """Seconds between the frames compared: two frames at 25 or 30 a second, and never less than one."""
    gain: float = Field(default=2.0, gt=0, le=128)
    signed: bool = True
    """False keeps how much a pixel changed and drops whether it grew lighter or darker."""

    @property
    def reach(self) -> tuple[int, float]:
        return self.steps, self.offset

    def _differences(self, moment: Moment, side: int) -> Sequence[np.ndarray]:
        greys = np.array([shot.grey(side) for shot in moment.run(*self.reach)], dtype=np.int16)
        change = np.arange(-255, 256)
        shades = np.rint(128 + self.gain * (change if self.signed else np.abs(change)))
        return list(shades.clip(0, 255).astype(np.uint8).take(np.diff(greys, axis=0) + 255))


class Motion(_Differences):
    """Three successive grey differences as the three channels."""

    name = "motion"
    steps = 3

    def render(self, moment: Moment, side: int) -> np.ndarray:
        return np.stack(self._differences(moment, side), axis=-1)


class Fused(_Differences):
    """The frame in grey, then two successive differences."""

    name = "fused"
    steps = 2

    def render(self, moment: Moment, side: int) -> np.ndarray:
        return np.stack([moment.shot.grey(side), *self._differences(moment, side)], axis=-1)


VIEWS: dict[str, type[View]] = {view.name: view for view in (Still, Motion, Fused)}

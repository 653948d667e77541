"""What the image and video readers hand to the views."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from .options import InputError

MAX_PIXELS = 80_000_000


class TooLargeError(InputError):
    def __init__(self) -> None:
        super().__init__(f"more than {MAX_PIXELS:,} pixels, which is the limit. Shrink or exclude it.")


class Facts(NamedTuple):
    """What a file says about itself without being decoded."""

    width: int
    height: int
    grey: bool = False
    frames: int = 1
    seconds: float = 0.0
    keyframes: Sequence[float] = ()

    @property
    def rate(self) -> float:
        return self.frames / self.seconds if self.seconds else 0.0


class Shot(Protocol):
    """One decoded picture, upright. It is resized only when asked."""

    time: float

    def colour(self, side: int) -> np.ndarray: ...

    def grey(self, side: int) -> np.ndarray: ...


class Moment(NamedTuple):
    """A shot among its neighbours in time."""

    shots: Sequence[Shot]
    at: int = 0

    @property
    def shot(self) -> Shot:
        return self.shots[self.at]

    def run(self, steps: int, offset: float) -> list[Shot]:
        """`steps` + 1 shots, about `offset` apart, from this one on. Near a file's end it starts earlier."""
        chosen = [self.at]
        while len(chosen) <= steps:
            first, last = chosen[0], chosen[-1]
            if last + 1 < len(self.shots) and self._reaches(last, offset):
                chosen.append(self._nearest(range(last + 1, len(self.shots)), self.shots[last].time + offset))
            elif first > 0:
                chosen.insert(0, self._nearest(range(first), self.shots[first].time - offset))
            else:
                chosen.append(len(self.shots) - 1)
        return [self.shots[index] for index in chosen]

    def _reaches(self, index: int, offset: float) -> bool:
        return self.shots[-1].time - self.shots[index].time >= 0.75 * offset

    def _nearest(self, among: range, time: float) -> int:
        # Rounded, so that a tie falls the same way wherever in the file it is.
        return min(among, key=lambda index: round(abs(self.shots[index].time - time), 6))

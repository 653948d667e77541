"""Footage frame by frame, in constant memory, with the pixels that the cache would hold."""

import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from .decode import moments
from .options import InputError
from .views import View
from .walk import is_video
from .workers import reason


def stream(path: Path, view: View, size: int, rate: float | None) -> Iterator[tuple[float, np.ndarray]]:
    """Seconds and size × size × 3 pixels, at `rate` frames a second, or of every frame with None.

    To repeat a study's pixels, give the side of its cached array: small images are kept below `frames.size`.
    """
    if rate is not None and not 0 < rate <= 1000:
        raise InputError(f"the rate must be above 0 and at most 1000 frames a second, got {rate}")
    times = None if rate is None else (number / rate for number in itertools.count())
    yield from stream_at(path, view, size, times)


def stream_at(
    path: Path, view: View, size: int, times: Iterable[float] | None
) -> Iterator[tuple[float, np.ndarray]]:
    """The frame on show at each of the rising times, each frame once."""
    if view.motion and not is_video(path.name):
        raise InputError(f"{path}: the {view.name} view needs a video")
    shown = False
    try:
        for moment in moments(str(path), times, [view], size, threads=2):
            shown = True
            yield round(moment.shot.time, 6), np.array(view.render(moment, size), order="C")
    except Exception as error:  # Decoders raise every kind of error on damaged files.
        raise InputError(f"{path}: {reason(error)}") from error
    if not shown:
        raise InputError(f"{path}: no frame could be decoded")

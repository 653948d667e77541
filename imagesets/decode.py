"""The work on one file or clip, as the decoder processes and `stream` do it."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import numpy as np

from .options import InputError
from .shot import Facts, Moment
from .views import View
from .walk import is_video

THUMBNAIL = 32


class Take(NamedTuple):
    """The frames to take from one clip."""

    location: str
    times: Sequence[float]
    keyframes: Sequence[float]

    @property
    def seconds(self) -> float:
        """The footage that must be decoded, from the keyframe before the clip, or else the file's start."""
        return self.times[-1] - max((time for time in self.keyframes if time <= self.times[0]), default=0.0)


def probe(location: str) -> tuple[str, Facts]:
    """A hash of the file's bytes, and its facts."""
    if is_video(location):
        from .video import video_facts as read_facts
    else:
        from .image import image_facts as read_facts
    facts = read_facts(location)
    with Path(location).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32], facts


def moments(
    location: str,
    times: Iterable[float] | None,
    views: Sequence[View],
    side: int,
    keyframes: Sequence[float] = (),
    threads: int = 1,
) -> Iterator[Moment]:
    if not is_video(location):
        from .image import ImageShot

        yield Moment([ImageShot(location, side)])
        return
    from .video import Video

    steps = max((view.reach[0] for view in views), default=0)
    offset = max((view.reach[1] for view in views), default=0.0)
    with closing(Video(location, keyframes, threads)) as video:
        yield from video.moments(times, steps, offset)


def take(clip: Take, views: Sequence[View], side: int, channels: int) -> tuple[list[float], list[bytes]]:
    """The frames' times, and their bytes: as thumbnails, then in each view."""
    times: list[float] = []
    pictures: list[list[np.ndarray]] = [[] for _ in range(len(views) + 1)]
    for moment in moments(clip.location, clip.times, views, side, clip.keyframes):
        times.append(round(moment.shot.time, 6))
        pictures[0].append(moment.shot.grey(THUMBNAIL))
        for view, shown in zip(views, pictures[1:], strict=True):
            shown.append(view.render(moment, side)[..., :channels])
    if not times:
        raise ValueError("no frame could be decoded")
    return times, [b"".join(picture.tobytes() for picture in shown) for shown in pictures]


class Target(NamedTuple):
    """A file of rows of pixels."""

    location: str
    header: int
    row_size: int


def take_into(
    task: tuple[Take, int], targets: Sequence[Target], views: Sequence[View], side: int, channels: int
) -> list[float]:
    """Write a clip from the given row on. Sending pixels to one writer would keep the decoders waiting."""
    clip, row = task
    times, pictures = take(clip, views, side, channels)
    try:
        for target, pixels in zip(targets, pictures, strict=True):
            with Path(target.location).open("r+b") as file:
                file.seek(target.header + row * target.row_size)
                file.write(pixels)
    except OSError as error:
        raise InputError(f"its frames cannot be written to the cache: {error.strerror}") from error
    return times

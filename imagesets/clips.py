"""Which stretches of a file become clips, and which frames are taken from them."""

import bisect
import math
from typing import NamedTuple

from .dataset import Frames
from .decode import Take
from .entries import Entry, Span
from .shot import Facts


class Clip(NamedTuple):
    file: int
    label: str
    take: Take
    start: float = 0.0
    end: float = 0.0


def cut(file: int, entry: Entry, facts: Facts, frames: Frames) -> list[Clip]:
    """A file's clips in time order. Their places depend on the times of its spans, never on the labels."""
    if not facts.seconds:
        return [Clip(file, entry.labels[0], Take(entry.location, (0.0,), ()))]
    stretches = labelled_stretches(entry, facts)
    possible = [math.ceil((end - start) / frames.clip_seconds - 0.05) or 1 for _, start, end, _ in stretches]
    clips = []
    for stretch, count, allowed in zip(
        stretches, possible, _shared(possible, frames.clips_per_video), strict=True
    ):
        length = (stretch.end - stretch.start) / count
        for number in range(allowed):
            start = stretch.start + length * int((number + 0.5) * count / allowed)
            take = _take(entry.location, start, length, facts, frames.per_clip)
            clips.append(Clip(file, stretch.label, take, start, start + length))
    return clips


def past_the_end(entry: Entry, facts: Facts) -> list[Span]:
    return [span for span in entry.spans if not span.in_frames and span.start >= facts.seconds]


def labelled_stretches(entry: Entry, facts: Facts) -> list[Span]:
    """The spans in seconds, without overlap, and the time between them under the file's own label."""
    timed = [
        Span(span.label, span.start / facts.rate, span.end / facts.rate) if span.in_frames else span
        for span in entry.spans
    ]
    stretches, now = [], 0.0
    for span in sorted(timed, key=lambda span: (span.start, span.end)):
        start, end = min(max(span.start, now), facts.seconds), min(span.end, facts.seconds)
        stretches += _between(entry, facts, now, start)
        if span.label and end > start:
            stretches.append(Span(span.label, start, end))
        now = max(now, end)
    return stretches + _between(entry, facts, now, facts.seconds)


def _between(entry: Entry, facts: Facts, start: float, end: float) -> list[Span]:
    # A sliver beside a span is a slip of the annotation, such as a list a few lines short of the video.
    least = 5.5 / facts.rate if entry.spans else 0
    return [Span(entry.label, start, end)] if entry.label and end - start > least else []


def _shared(possible: list[int], most: int) -> list[int]:
    """Clips for each stretch, as equal as can be, so that short incidents stay whole under the cap."""
    allowed, left = [1] * len(possible), most
    order = sorted(range(len(possible)), key=possible.__getitem__)
    for done, index in enumerate(order):
        allowed[index] = max(min(possible[index], left // (len(order) - done)), 1)
        left -= allowed[index]
    return allowed


def _take(location: str, start: float, length: float, facts: Facts, per_clip: int) -> Take:
    count = max(min(per_clip, round(length * facts.rate)), 1)
    times = [round(start + length * (number + 0.5) / count, 6) for number in range(count)]
    # With a margin before the clip, for the frames that motion needs and for seeks that land late.
    first = max(bisect.bisect_left(facts.keyframes, start - 15) - 3, 0)
    last = bisect.bisect_right(facts.keyframes, times[-1])
    return Take(location, times, facts.keyframes[first:last])

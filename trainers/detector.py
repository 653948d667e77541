"""A trained model on new footage, a few frames at a time, with the preprocessing of its study."""

import bisect
from array import array
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby, islice
from pathlib import Path
from typing import TypeVar

import numpy as np

from ..imagesets.clips import cut
from ..imagesets.entries import Entry
from ..imagesets.options import InputError
from ..imagesets.shot import Facts
from ..imagesets.stream import stream, stream_at
from ..imagesets.video import video_facts
from ..imagesets.walk import is_video
from ..imagesets.workers import reason
from .card import Card
from .images import Source
from .model import Model

T = TypeVar("T")
Frame = tuple[float, np.ndarray]

RATE = 5.0
"""Frames scored for each second of video, by default."""
_AT_ONCE = {"cpu": 32, "cuda": 128}
_LUMA = np.array([19595, 38470, 7471])
"""Pillow's weights, in 65,536ths, which leave a grey pixel as it is."""


@dataclass(frozen=True)
class Scored:
    """One file. Only these numbers grow with its length: 16 bytes a frame."""

    path: Path
    times: np.ndarray
    logits: np.ndarray
    facts: Facts | None = None
    """Of a video."""
    problem: str = ""
    """Why the file was not read to its end. The frames before that point are kept."""


def parse_rate(rate: float | str | None) -> float | None:
    """None stands for every frame."""
    if rate is None or rate == "all":
        return None
    try:
        if 0 < float(rate) <= 1000:
            return float(rate)
    except ValueError:
        pass
    raise InputError(f'the rate is "all", or above 0 and at most 1000 frames a second; got {rate}')


def _chunks(items: Iterable[T], size: int) -> Iterator[list[T]]:
    waiting = iter(items)
    while chunk := list(islice(waiting, size)):
        yield chunk


class Detector:
    def __init__(self, card: Card, model: Model) -> None:
        self.card, self.view, self._model = card, card.build_view(), model
        self.compute = model.bench.compute
        self.sees_clips = bool(card.blueprint.design and card.blueprint.design.hidden)
        self._at_once = _AT_ONCE[self.compute.device]

    def logits(self, pixels: np.ndarray, clips: np.ndarray | None = None) -> np.ndarray:
        """Of uint8 frames in the card's view and side. Without `clips`, each is a clip of its own."""
        if pixels.shape[-1] > self.card.channels:
            pixels = ((pixels @ _LUMA + 2**15) >> 16).astype(np.uint8)[..., None]
        frames = np.arange(len(pixels))
        source = Source(pixels, self.view.motion, self._model.bench.device)
        return self._model.score(source, frames, clips=frames if clips is None else clips).logits

    def score(self, files: Iterable[Path], rate: float | None = RATE) -> Iterator[Scored]:
        """Each file in turn. A clip model takes its frames as its study did, whatever the `rate`."""
        for videos, run in groupby(files, lambda file: is_video(file.name)):
            if videos:
                yield from (self._video(file, rate) for file in run)
            else:
                for chunk in _chunks(run, self._at_once):
                    yield from self._images(chunk)

    def _images(self, files: list[Path]) -> Iterator[Scored]:
        pictures, problems = [], {}
        for file in files:
            try:
                pictures += [pixels for _, pixels in stream(file, self.view, self.card.side, None)]
            except InputError as error:
                problems[file] = _problem(file, error)
        logits = iter(self.logits(np.stack(pictures)) if pictures else ())
        for file in files:
            if file in problems:
                yield Scored(file, np.empty(0), np.empty((0, 2)), problem=problems[file])
            else:
                yield Scored(file, np.zeros(1), next(logits)[None])

    def _video(self, file: Path, rate: float | None) -> Scored:
        try:
            facts = video_facts(str(file))
        except Exception as error:  # Decoders raise every kind of error on damaged files.
            return Scored(file, np.empty(0), np.empty((0, 2)), problem=reason(error))
        times, logits, problem = array("d"), array("f"), ""
        try:
            for chunk in self._clips(file, facts) if self.sees_clips else self._frames(file, rate):
                pixels = np.stack([picture for _, picture in chunk])
                logits.extend(self.logits(pixels, np.zeros(len(chunk), np.int64)).ravel().tolist())
                times.extend(time for time, _ in chunk)
        except InputError as error:
            problem = _problem(file, error)
        return Scored(file, np.array(times), np.array(logits).reshape(-1, 2), facts, problem)

    def _frames(self, file: Path, rate: float | None) -> Iterator[list[Frame]]:
        return _chunks(stream(file, self.view, self.card.side, rate), self._at_once)

    def _clips(self, file: Path, facts: Facts) -> Iterator[list[Frame]]:
        """A video that the study would have kept whole is one clip; a longer one is cut into windows."""
        frames = self.card.frames.model_copy(update={"clips_per_video": facts.frames})
        entry = Entry(str(file), file.name, "unlabelled")
        clips = cut(0, entry, facts, frames)
        if len(clips) > 1:
            clips = cut(0, entry, facts, frames.model_copy(update={"clip_seconds": self.card.window}))
        ends = [clip.take.times[-1] for clip in clips[:-1]]
        shown = stream_at(file, self.view, self.card.side, (t for clip in clips for t in clip.take.times))
        for _, clip in groupby(shown, lambda frame: bisect.bisect_left(ends, frame[0] - 1e-3)):
            yield list(clip)


def _problem(file: Path, error: InputError) -> str:
    return str(error).removeprefix(f"{file}: ")

"""A trained model on new footage, a few frames at a time, with the preprocessing of its study."""

import bisect
from array import array
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain, groupby, islice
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


@dataclass(frozen=True)
class _Piece:
    file: Path
    frames: Sequence[Frame] = ()
    facts: Facts | None = None
    problem: str = ""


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


def _ahead(items: Iterator[T], count: int = 3) -> Iterator[T]:
    """Decodes on a thread while the model scores."""
    thread = ThreadPoolExecutor(1)
    try:
        coming = deque(thread.submit(next, items, None) for _ in range(count))
        while (item := coming.popleft().result()) is not None:
            coming.append(thread.submit(next, items, None))
            yield item
    finally:
        thread.shutdown(cancel_futures=True)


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
                pieces = _ahead(piece for file in run for piece in self._read_video(file, rate))
                for first in pieces:
                    yield self._video(chain([first], pieces))
            else:
                for pieces in _ahead(
                    [*map(self._read_image, chunk)] for chunk in _chunks(run, self._at_once)
                ):
                    yield from self._images(pieces)

    def _images(self, pieces: list[_Piece]) -> Iterator[Scored]:
        pictures = [pixels for piece in pieces for _, pixels in piece.frames]
        logits = iter(self.logits(np.stack(pictures)) if pictures else ())
        for piece in pieces:
            found = np.reshape([next(logits) for _ in piece.frames], (-1, 2))
            yield Scored(piece.file, np.zeros(len(found)), found, problem=piece.problem)

    def _video(self, pieces: Iterator[_Piece]) -> Scored:
        """Takes the pieces of one file."""
        times, logits = array("d"), array("f")
        while (piece := next(pieces)).frames:
            pixels = np.stack([picture for _, picture in piece.frames])
            logits.extend(self.logits(pixels, np.zeros(len(pixels), np.int64)).ravel().tolist())
            times.extend(time for time, _ in piece.frames)
        return Scored(
            piece.file, np.array(times), np.array(logits).reshape(-1, 2), piece.facts, piece.problem
        )

    def _read_image(self, file: Path) -> _Piece:
        try:
            return _Piece(file, list(stream(file, self.view, self.card.side, None)))
        except InputError as error:
            return _Piece(file, problem=_problem(file, error))

    def _read_video(self, file: Path, rate: float | None) -> Iterator[_Piece]:
        """The last piece has no frames."""
        try:
            facts = video_facts(str(file))
        except Exception as error:  # Decoders raise every kind of error on damaged files.
            yield _Piece(file, problem=reason(error))
            return
        problem = ""
        try:
            for frames in self._clips(file, facts) if self.sees_clips else self._frames(file, rate):
                yield _Piece(file, frames)
        except InputError as error:
            problem = _problem(file, error)
        yield _Piece(file, (), facts, problem)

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

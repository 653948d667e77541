"""Reading a video with PyAV: seeking where that saves work, and converting only the frames that are used."""

import bisect
import math
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import dropwhile, islice
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.error import InvalidDataError
from av.video.reformatter import VideoReformatter

from .shot import MAX_PIXELS, Facts, Moment, TooLargeError

_ROUNDING = 1e-4
_REORDER = 16
"""The most frames by which a codec may store a frame ahead of its turn."""


def _open(location: str) -> tuple[InputContainer, av.VideoStream]:
    # FFmpeg decodes some frames on opening to learn what these containers state anyway.
    options = {"skip_frame": "all"} if location.lower().endswith((".mp4", ".m4v", ".mov")) else {}
    # The prefix keeps a colon in a name from being read as a protocol.
    container = av.open(f"file:{Path(location).absolute()}", options=options)
    stream = container.streams.best("video")
    if not isinstance(stream, av.VideoStream) or stream.codec_context is None:
        container.close()
        raise ValueError("no video stream that can be decoded")
    if stream.codec_context.width * stream.codec_context.height > MAX_PIXELS:
        container.close()
        raise TooLargeError
    return container, stream


def _period(stream: av.VideoStream) -> float:
    return 1 / float(stream.guessed_rate or stream.average_rate or 25)


def _stamped(container: InputContainer, stream: av.VideoStream) -> Iterator[tuple[av.Packet, float | None]]:
    """Packets with their seconds from the start. AVI holds no display times, so its stored order serves."""
    stored_order = container.format.name == "avi"
    origin = 0 if stored_order else stream.start_time or 0
    tick = float(stream.time_base or 0)
    for packet in container.demux(stream):
        stamp = packet.dts if stored_order or packet.pts is None else packet.pts
        if packet.size:
            yield packet, None if stamp is None else (stamp - origin) * tick


def video_facts(location: str) -> Facts:
    """Packets are counted, because headers lie about the number of frames and the duration."""
    container, stream = _open(location)
    with container:
        period, frames, last, keyframes, seekable = _period(stream), 0, -math.inf, [], True
        for packet, time in _stamped(container, stream):
            if packet.is_discard:
                continue
            seekable &= time is not None
            time = frames * period if time is None else time
            frames, last = frames + 1, max(last, time)
            if packet.is_keyframe and (not keyframes or time >= keyframes[-1] + 0.2):
                keyframes.append(time)
        if not frames:
            raise ValueError("no frame")
        seconds = last + (last / (frames - 1) if frames > 1 and last > 0 else period)
        return Facts(
            stream.codec_context.width,
            stream.codec_context.height,
            False,
            frames,
            seconds,
            keyframes if seekable else (),
        )


class VideoShot:
    def __init__(
        self, frame: av.VideoFrame, time: float, scalers: dict[tuple[str, int], VideoReformatter]
    ) -> None:
        self.time = time
        self._frame = frame
        self._scalers = scalers
        self._resized: dict[tuple[str, int], np.ndarray] = {}

    def colour(self, side: int) -> np.ndarray:
        return self._as("rgb24", side)

    def grey(self, side: int) -> np.ndarray:
        return self._as("gray", side)

    def _as(self, form: str, side: int) -> np.ndarray:
        if (form, side) not in self._resized:
            # Setting a scaler up costs more than using it, so each shape keeps its own.
            scaler = self._scalers.setdefault((form, side), VideoReformatter())
            small = scaler.reformat(self._frame, side, side, form, interpolation="BILINEAR", threads=1)
            self._resized[form, side] = np.rot90(small.to_ndarray(), round(self._frame.rotation / 90))
        return self._resized[form, side]


class Video:
    """An open video, read forwards."""

    def __init__(self, location: str, keyframes: Sequence[float] = (), threads: int = 1) -> None:
        self._container, self._stream = _open(location)
        self._stream.codec_context.thread_count = threads
        self._stream.codec_context.thread_type = "AUTO"
        self._keyframes = keyframes
        self._period = _period(self._stream)
        self._scalers: dict[tuple[str, int], VideoReformatter] = {}
        self._shots = self._decode()
        self._held: deque[VideoShot] = deque()

    def close(self) -> None:
        self._container.close()

    def moments(self, times: Iterable[float] | None, steps: int, offset: float) -> Iterator[Moment]:
        """The frame on show at each of the rising times, each frame once; with None, every frame.

        Each comes with enough neighbours for `steps` steps of `offset` seconds.
        """
        held, shown = self._held, -math.inf
        wanted = None if times is None else iter(times)
        reach = 2 * steps * offset
        while True:
            if wanted is not None:
                time = next(wanted, None)
            else:
                self._hold(shown, reach, steps)
                time = next((shot.time for shot in held if shot.time > shown), None)
            if time is None:
                return
            self._seek(time - reach - 2 * steps * self._period)
            at = self._hold(time, reach, steps)
            past_the_end = held and at == len(held) - 1 and time > held[at].time + self._period - _ROUNDING
            if not held or (past_the_end and shown > -math.inf):
                return
            if held[at].time > shown:
                shown = held[at].time
                yield Moment(list(held), at)

    def _hold(self, time: float, reach: float, steps: int) -> int:
        """Decode past `time`, keep what lies around it, and give the place of the frame on show."""
        held, time = self._held, time + _ROUNDING
        while True:
            at = max(bisect.bisect_right(held, time, key=lambda shot: shot.time) - 1, 0)
            while at > steps and held[1].time < held[at].time - reach + _ROUNDING:
                held.popleft()
                at -= 1
            if len(held) > at + max(steps, 1) and held[-1].time > max(time, held[at].time + reach):
                return at
            shot = next(self._shots, None)
            if shot is None:
                return at
            held.append(shot)

    def _seek(self, time: float) -> None:
        """Jump, where a keyframe lies between the decoder and `time`."""
        index = bisect.bisect_right(self._keyframes, time) - 1
        now = self._held[-1].time if self._held else 0.0
        if index < 1 or self._keyframes[index] <= now + 4 * self._period:
            return
        start, tick, back = self._stream.start_time or 0, float(self._stream.time_base or 1), 1
        while True:
            goal = self._keyframes[index] if index > 0 else -1.0
            self._container.seek(start + round(goal / tick), stream=self._stream)
            self._shots = self._decode(sought=index > 0)
            first = next(self._shots, None)
            # MPEG streams have no index, and a seek in them can land late.
            if index <= 0 or (first and first.time <= time + _ROUNDING):
                break
            index, back = index - back, back * 2
        self._held.clear()
        self._held.extend([first] if first else [])

    def _decode(self, sought: bool = False) -> Iterator[VideoShot]:
        """Frames leave the decoder in display order, so in AVI each takes the earliest time not yet used."""
        waiting: list[float] = []
        last = -math.inf
        stored_order = self._container.format.name == "avi"
        start, tick = self._stream.start_time or 0, float(self._stream.time_base or 0)
        for frame in self._frames(waiting if stored_order else None, sought):
            if stored_order and waiting:
                if sought and last == -math.inf:
                    # The decoder has dropped the frames that lean on footage before the keyframe.
                    del waiting[: -1 - self._stream.codec_context.reorder_depth]
                time = waiting.pop(0)
            elif frame.pts is not None and not stored_order:
                time = (frame.pts - start) * tick
            else:
                time = last
            if time <= last:
                time = max(last + self._period, 0.0)
            last = time
            yield VideoShot(frame, time, self._scalers)

    def _frames(self, waiting: list[float] | None, sought: bool) -> Iterator[av.VideoFrame]:
        packets = _stamped(self._container, self._stream)
        if sought and self._container.format.name == "mpeg":
            # A program stream is entered in mid-frame, and its times are wrong until the next block begins.
            packets = dropwhile(lambda item: item[0].pos is None, islice(packets, 1, None))
            packets = dropwhile(lambda item: not item[0].is_keyframe, packets)
        for packet, time in packets:
            try:
                frames = self._stream.decode(packet)
            except InvalidDataError:
                continue  # Recorders drop and damage packets, and players go on.
            if waiting is not None and time is not None:
                bisect.insort(waiting, time)
                if len(waiting) > _REORDER:
                    del waiting[0]
            yield from frames
        yield from self._stream.decode(None)

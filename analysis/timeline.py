"""One video's probabilities over time, with its events and, where known, its incidents."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MultipleLocator

from .canvas import BLUE, COLUMN_INCHES, GREY, ORANGE
from .events import Alarm, Event, Stretch, Truth

_MOST_POINTS = 1000
_TICK_SECONDS = (30, 60, 120, 300, 600, 1800, 3600)
_TITLE = 110


@dataclass(frozen=True)
class Timeline:
    title: str
    positive: str
    times: np.ndarray
    probabilities: np.ndarray
    seconds: float
    alarm: Alarm
    events: Sequence[Event]
    truth: Truth | None = None

    def draw(self, figure: Figure) -> None:
        figure.set_size_inches(2 * COLUMN_INCHES, 1.9)
        # Fixed margins: fitting them is most of the cost, and there is one picture for each video.
        figure.set_layout_engine(None)
        axes = figure.add_axes((0.08, 0.19, 0.89, 0.6))
        smoothed = self.alarm.smoothed(self.times, self.probabilities)
        axes.plot(*_outline(self.times, self.probabilities), ".", color=GREY, markersize=1.5, label="frames")
        axes.plot(*_outline(self.times, smoothed), color=BLUE, linewidth=0.7, label="moving mean")
        threshold = self.alarm.threshold
        axes.axhline(threshold, color="black", ls="--", linewidth=0.6, label=f"threshold {threshold:.2g}")
        bars: list[tuple[str, str, Sequence[Stretch]]] = [
            ("events", ORANGE, [(event.start, event.end) for event in self.events]),
            *([("labelled", "black", self.truth.incidents)] if self.truth else []),
        ]
        places = [-0.14 * number for number in range(1, len(bars) + 1)]
        for place, (_, colour, stretches) in zip(places, bars, strict=True):
            spans = [(start, end - start) for start, end in stretches]
            # The edge keeps a second visible in an hour.
            axes.broken_barh(spans, (place - 0.04, 0.08), color=colour, linewidth=0.4)
        axes.set_yticks([*places, 0, 0.5, 1], [*(name for name, _, _ in bars), "0", "0.5", "1"])
        axes.set(xlim=(0, self.seconds), ylim=(places[-1] - 0.1, 1.03), xlabel="seconds")
        if self.seconds > 120:
            hours = 3600 * np.ceil(self.seconds / 3600 / 8)
            step = next((step for step in _TICK_SECONDS if self.seconds / step <= 8), hours)
            axes.xaxis.set_major_locator(MultipleLocator(step))
            axes.xaxis.set_major_formatter(FuncFormatter(lambda at, _: str(timedelta(seconds=round(at)))))
            axes.set_xlabel("h:mm:ss")
        axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=3, borderaxespad=0)
        axes.text(0, 1.04, f"probability of {self.positive}"[:60], transform=axes.transAxes)
        title = self.title if len(self.title) <= _TITLE else f"…{self.title[-_TITLE:]}"
        figure.text(0.08, 0.92, title.encode(errors="replace").decode(), weight="bold")


def _outline(times: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """In a long video, each stretch's lowest and highest value, so that no peak is lost."""
    if len(times) <= 2 * _MOST_POINTS:
        return times, values
    starts = np.linspace(0, len(times), _MOST_POINTS, endpoint=False).astype(int)
    extremes = [np.minimum.reduceat(values, starts), np.maximum.reduceat(values, starts)]
    return times[starts].repeat(2), np.stack(extremes, axis=1).ravel()

"""From a video's frame probabilities to timed events, and how those compare with labelled incidents."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .metrics import from_counts

Stretch = tuple[float, float]
"""Start and end, in seconds."""
_ROUNDING = 1e-6


@dataclass(frozen=True)
class Event:
    start: float
    end: float
    peak: float
    """The highest probability of a frame."""
    mean: float


@dataclass(frozen=True)
class Alarm:
    """When probabilities make an event. All but the threshold are in seconds."""

    threshold: float
    smooth: float = 1.0
    """The width of the moving mean that is held against the threshold."""
    gap: float = 1.0
    """Events at most this far apart are one."""
    shortest: float = 0.0

    def smoothed(self, times: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
        if not self.smooth:
            return probabilities
        reach = self.smooth / 2 + _ROUNDING
        first, last = np.searchsorted(times, times - reach), np.searchsorted(times, times + reach, "right")
        sums = np.concatenate([[0], np.cumsum(probabilities)])
        # Rounded, so that a run of votes at exactly the threshold does not flicker with the sum's last bit.
        return ((sums[last] - sums[first]) / (last - first)).round(10)

    def events(self, times: np.ndarray, probabilities: np.ndarray, seconds: float) -> list[Event]:
        """Each frame stands for the time that is nearer to it than to another, within 0 to `seconds`."""
        edges = np.concatenate([[0], (times[1:] + times[:-1]) / 2, [max(seconds, times[-1])]])
        above = self.smoothed(times, probabilities) > self.threshold
        runs: list[list[int]] = []
        for first, after in np.flatnonzero(np.diff(above, prepend=False, append=False)).reshape(-1, 2):
            if runs and edges[first] - edges[runs[-1][1]] <= self.gap + _ROUNDING:
                runs[-1][1] = after
            else:
                runs.append([first, after])
        return [
            Event(
                round(float(edges[first]), 3),
                round(float(edges[after]), 3),
                round(float(probabilities[first:after].max()), 6),
                round(float(probabilities[first:after].mean()), 6),
            )
            for first, after in runs
            if edges[after] - edges[first] >= self.shortest - _ROUNDING
        ]


@dataclass(frozen=True)
class Truth:
    """What the labels say of one file. Time in neither list is unlabelled, and counts for nothing."""

    incidents: Sequence[Stretch]
    calm: Sequence[Stretch]

    def verdict(self, event: Event) -> str:
        if _shared(event, self.incidents):
            return "incident"
        return "false alarm" if _shared(event, self.calm) else "unlabelled"


def _shared(event: Event, stretches: Sequence[Stretch]) -> float:
    overlaps = (min(event.end, end) - max(event.start, start) for start, end in stretches)
    # Events are given to the millisecond, so a smaller overlap is rounding.
    return sum(overlap for overlap in overlaps if overlap > 1e-3)


def _within(times: np.ndarray, stretches: Sequence[Stretch]) -> np.ndarray:
    inside = np.zeros(len(times), bool)
    for start, end in stretches:
        inside[np.searchsorted(times, start) : np.searchsorted(times, end)] = True
    return inside


@dataclass
class Tally:
    """The detector against the labels, over all files so far."""

    counts: np.ndarray = field(default_factory=lambda: np.zeros(4))
    """Frames: true positives, false negatives, false positives, true negatives."""
    incidents: int = 0
    delays: list[float] = field(default_factory=list)
    """For each incident caught, the seconds from its start to the first event's."""
    false_alarms: int = 0
    calm_seconds: float = 0.0
    calm_seconds_in_alarm: float = 0.0

    def add_frames(self, times: np.ndarray, called: np.ndarray, truth: Truth) -> None:
        positive, negative = _within(times, truth.incidents), _within(times, truth.calm)
        self.counts += [np.sum(true & said) for true in (positive, negative) for said in (called, ~called)]

    def add_events(self, events: Sequence[Event], truth: Truth) -> None:
        self.incidents += len(truth.incidents)
        for incident in truth.incidents:
            if first := next((event for event in events if _shared(event, [incident])), None):
                self.delays.append(max(0.0, first.start - incident[0]))
        self.false_alarms += sum(truth.verdict(event) == "false alarm" for event in events)
        self.calm_seconds += sum(end - start for start, end in truth.calm)
        self.calm_seconds_in_alarm += sum(_shared(event, truth.calm) for event in events)

    def as_json(self) -> dict[str, Any]:
        """None stands for an undefined value."""
        calm = self.calm_seconds
        return {
            "incidents": self.incidents,
            "caught": len(self.delays),
            "median_delay_seconds": float(np.median(self.delays)) if self.delays else None,
            "false_alarms": self.false_alarms,
            "calm_hours": calm / 3600,
            "false_alarms_per_hour": 3600 * self.false_alarms / calm if calm else None,
            # An alarm that never ends catches everything and is never false, so this belongs beside both.
            "calm_share_in_alarm": self.calm_seconds_in_alarm / calm if calm else None,
            "frames": {
                name: None if np.isnan(value) else float(value)
                for name, value in from_counts(*self.counts).items()
            },
        }

"""`skewgrid predict`: footage to probabilities and timed events, written as each file ends."""

import csv
import json
import math
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, TextIO

from ..analysis.escaping import as_text
from ..analysis.events import Alarm, Tally
from ..analysis.metrics import probabilities
from ..imagesets.options import InputError
from ..imagesets.walk import find_media, is_video
from ..trainers.detector import RATE, Scored, parse_rate
from ..trainers.saved import load
from .destination import destination
from .labelled import Labels
from .progress import Display, duration

_MOST_NAMED = 20


@dataclass(frozen=True)
class Predicted:
    folder: Path
    summary: dict[str, Any]
    """`summary.json`."""
    text: str


def predict(
    model: str | Path,
    paths: str | Path | Sequence[str | Path],
    out: str | Path | None = None,
    *,
    labels: str | Path | None = None,
    positive: Sequence[str] = (),
    rate: float | str = RATE,
    threshold: float | None = None,
    smooth: float = Alarm.smooth,
    gap: float = Alarm.gap,
    shortest: float = Alarm.shortest,
    timelines: bool = True,
    device: str = "auto",
    threads: int | None = None,
    quiet: bool = False,
) -> Predicted:
    """Score images, videos and folders. `labels` is a manifest or class folders; `rate` may be "all"."""
    if threshold is not None and not 0 <= threshold <= 1:
        raise InputError(f"the threshold is a probability from 0 to 1, got {threshold}")
    for name, seconds in (("smooth", smooth), ("gap", gap), ("shortest", shortest)):
        if not 0 <= seconds < math.inf:
            raise InputError(f"--{name} is a number of seconds from 0, got {seconds}")
    if positive and labels is None:
        raise InputError("--positive names a class of --labels, and there are none")
    frame_rate, folder = parse_rate(rate), destination(out, Path("runs") / "predictions")
    files = find_media(map(Path, [paths] if isinstance(paths, str | Path) else paths))
    detector = load(model, device, threads)
    card = detector.card
    if detector.view.motion and not any(is_video(file.name) for file in files):
        raise InputError(
            f"this model has the {detector.view.name} view, which needs videos, and none is given"
        )
    known = None if labels is None else Labels(Path(labels), positive, card.class_names, files)
    alarm = Alarm(card.threshold if threshold is None else threshold, smooth, gap, shortest)

    with Display(quiet) as display, ExitStack() as stack:
        for warning in known.warnings if known else ():
            display.say(warning)
        writer, update = (
            _Writer(folder, stack, card.class_names, alarm, known, timelines),
            display.counter("files"),
        )
        for done, scored in enumerate(detector.score(files, frame_rate), 1):
            writer.add(scored)
            update(done, len(files))
    summary = {
        "model": {"class_names": list(card.class_names), "view": detector.view.label} | card.origin,
        "settings": asdict(alarm)
        | {"rate": None if detector.sees_clips else frame_rate or "all"}
        | asdict(detector.compute),
        "frames": writer.frames,
        "positive_frames": writer.positive_frames,
        "videos": writer.videos,
        "unreadable": writer.unreadable,
        "evaluation": writer.tally.as_json() | {"files": writer.labelled} if known else None,
    }
    (folder / "summary.json").write_text(json.dumps(summary, indent=2))
    if not writer.frames:
        raise InputError("\n".join(["No file could be read.", *_unreadable(writer.unreadable)]))
    return Predicted(folder, summary, f"{_text(summary, len(files))}\n\nPredictions: {folder}")


class _Writer:
    def __init__(
        self,
        folder: Path,
        stack: ExitStack,
        class_names: tuple[str, str],
        alarm: Alarm,
        labels: Labels | None,
        timelines: bool,
    ) -> None:
        self._folder, self._names, self._alarm = folder, class_names, alarm
        self._labels, self._timelines = labels, timelines
        self.frames = self.positive_frames = self.labelled = 0
        self.videos: list[dict[str, Any]] = []
        self.unreadable: dict[str, str] = {}
        self.tally = Tally()
        folder.mkdir(parents=True, exist_ok=True)

        def new(name: str) -> TextIO:
            return stack.enter_context(
                (folder / name).open("x", encoding="utf-8", errors="backslashreplace", newline="")
            )

        def table(name: str, *header: str) -> Callable[[Iterable[Iterable[Any]]], None]:
            rows = csv.writer(new(name))
            rows.writerow(header)
            return rows.writerows

        self._json = new("frames.jsonl")
        self._frames = table("frames.csv", "path", "time", "probability", "label")
        self._events = table(
            "events.csv", "path", "start", "end", "peak", "mean", *["verdict"] * bool(labels)
        )

    def add(self, scored: Scored) -> None:
        name, times, p = str(scored.path), scored.times, probabilities(scored.logits)
        if scored.problem:
            self.unreadable[name] = f"after {times[-1]:.1f} s: {scored.problem}" if len(p) else scored.problem
        if not len(p):
            return
        called, names = p > self._alarm.threshold, [as_text(one) for one in self._names]
        self.frames += len(p)
        self.positive_frames += int(called.sum())
        rows = zip(times, p, called, strict=True)
        self._frames((as_text(name), time, f"{one:.7g}", names[int(call)]) for time, one, call in rows)
        line = {"path": name, "times": times.tolist(), "probabilities": p.round(7).tolist()}
        print(json.dumps(line), file=self._json)
        truth = self._labels.truth(scored) if self._labels else None
        if truth:
            self.labelled += 1
            self.tally.add_frames(times, called, truth)
        if scored.facts is None:
            return

        seconds = scored.facts.seconds
        # What could not be decoded is not part of an event.
        events = self._alarm.events(times, p, times[-1] if scored.problem else seconds)
        found = [asdict(event) for event in events]
        if truth:
            self.tally.add_events(events, truth)
        if self._labels:
            for row, event in zip(found, events, strict=True):
                row["verdict"] = truth.verdict(event) if truth else "unlabelled"
        self._events([as_text(name), *row.values()] for row in found)
        video = {"path": name, "seconds": round(seconds, 3), "frames": len(p), "events": found}
        self.videos.append(video)
        if self._timelines:
            from ..analysis.canvas import save
            from ..analysis.timeline import Timeline

            # Numbered, because cameras' folders hold files of the same name.
            stem = f"timelines/{len(self.videos):04}-{re.sub(r'[^A-Za-z0-9_-]', '_', scored.path.stem)[:80]}"
            (self._folder / "timelines").mkdir(exist_ok=True)
            timeline = Timeline(name, self._names[1], times, p, seconds, self._alarm, events, truth)
            save(timeline.draw, self._folder / stem, pdf=False)
            video["timeline"] = f"{stem}.png"


def _unreadable(problems: dict[str, str]) -> list[str]:
    lines = [f"Unreadable: {name}: {why}" for name, why in problems.items()]
    rest = len(lines) - _MOST_NAMED
    return lines[:_MOST_NAMED] + [f"summary.json names {rest} more."] * (rest > 0)


def _text(summary: dict[str, Any], files: int) -> str:
    videos, found = summary["videos"], summary["evaluation"]
    lines = [
        f"{summary['frames']:,} frames of {files:,} file(s): {summary['positive_frames']:,} are called "
        f'"{summary["model"]["class_names"][1]}" at the threshold {summary["settings"]["threshold"]:.3g}.'
    ]
    if videos:
        events, seconds = sum(len(one["events"]) for one in videos), sum(one["seconds"] for one in videos)
        lines.append(f"{events:,} event(s) in {duration(seconds)} of video.")
    if found:
        scores = ((name, found["frames"][name]) for name in ("recall", "specificity", "g_mean"))
        shown = ", ".join(f"{name} {'undefined' if v is None else f'{v:.3f}'}" for name, v in scores)
        lines.append(f"Against the labels of {found['files']:,} file(s), per frame: {shown}.")
    if found and found["incidents"]:
        lines.append(f"Incidents caught: {found['caught']} of {found['incidents']}.")
    if found and found["calm_hours"]:
        lines.append(
            f"False alarms: {found['false_alarms']} in {duration(3600 * found['calm_hours'])} of calm video, "
            f"or {found['false_alarms_per_hour']:.1f} an hour. "
            f"The alarm was on for {found['calm_share_in_alarm']:.1%} of that time."
        )
    return "\n".join([*lines, *_unreadable(summary["unreadable"])])

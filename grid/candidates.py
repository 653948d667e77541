"""The clips of unlabelled footage that `query` may offer, and the manifest and pictures of those it does."""

import csv
import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from ..imagesets.clips import Clip, cut, labelled_stretches
from ..imagesets.dataset import Dataset, Frames
from ..imagesets.decode import moments
from ..imagesets.entries import Entry
from ..imagesets.imageset import ImageSet
from ..imagesets.listing import list_source
from ..imagesets.sheet import contact_sheet
from ..imagesets.survey import stamps, survey
from ..imagesets.video import video_facts
from ..imagesets.views import Still
from ..imagesets.walk import is_video
from ..imagesets.workers import Workers

_SLIVER = 0.01
"""Seconds of overlap that come from rounding the times in a manifest."""
_SHOWN, _SIDE, _ROWS_A_SHEET = 6, 160, 25


@dataclass(frozen=True)
class Offer:
    path: Path
    start: float | None = None
    end: float | None = None
    """Both are None for a whole file."""


class Candidates:
    def __init__(self, footage: ImageSet, frames: Frames) -> None:
        self._footage, self._frames = footage, frames
        self._first = np.flatnonzero(np.diff(footage.clips, prepend=-1))
        self._middle = (self._first + np.append(self._first[1:], len(footage.clips))) // 2
        self._cut = cache(self._cut_file)

    def _cut_file(self, location: str) -> tuple[list[Clip], float]:
        facts = video_facts(location)
        return cut(0, Entry(location, location, "unlabelled"), facts, self._frames), facts.seconds

    def _location(self, clip: int) -> str:
        return self._footage.locations[self._footage.files[self._first[clip]]]

    def _clip(self, clip: int) -> Clip:
        time = self._footage.times[self._middle[clip]]
        return min(self._cut(self._location(clip))[0], key=lambda one: abs((one.start + one.end) / 2 - time))

    def offer(self, clip: int) -> Offer:
        location = self._location(clip)
        if (
            is_video(location)
            and (own := self._clip(clip)).end - own.start < self._cut(location)[1] - _SLIVER
        ):
            return Offer(Path(location), round(own.start, 3), round(own.end, 3))
        return Offer(Path(location))

    def labelled_in(self, dataset: Dataset) -> np.ndarray:
        """A mask over the clips: the same bytes under any name, and in a recording the same stretch.

        It reads the sources' own lists, since footage that a study leaves out has been labelled all the same.
        """
        footage = self._footage
        sizes = {Path(location).stat().st_size for location in footage.locations}
        listed = [entry for source in dataset.all_sources() for entry in list_source(source)[0].entries]
        alike = [(one, size) for one, (size, *_) in zip(listed, stamps(listed), strict=True) if size in sizes]
        with Workers() as workers:
            files, _ = survey([one for one, _ in alike], [s for _, s in alike], workers, self._frames.timeout)
        by_digest = {file.digest: file for file in files}
        labelled = np.zeros(len(self._first), bool)
        for clip, number in enumerate(footage.files[self._first]):
            if (file := by_digest.get(footage.digests[number])) is None:
                continue
            entries = (file.entry, *file.copies)
            if not file.facts.seconds or any(entry.label for entry in entries):
                labelled[clip] = True
                continue
            own = self._clip(clip)
            labelled[clip] = any(
                min(own.end, span.end) - max(own.start, span.start) > _SLIVER
                for span in labelled_stretches(file.entry, file.facts)
            )
        return labelled

    def write(self, clips: Sequence[int], folder: Path) -> list[Offer]:
        offers = [self.offer(clip) for clip in clips]
        folder.mkdir(parents=True, exist_ok=True)
        with (folder / "manifest.csv").open("x", encoding="utf-8", errors="replace", newline="") as file:
            rows = csv.writer(file)
            rows.writerow(["path", "label", "group", "start", "end"])
            for offer in offers:
                rows.writerow([_written(offer.path, folder), "", "", offer.start, offer.end])

        # A video takes a row of the sheet, and an image one place in it.
        each = _SHOWN if any(is_video(offer.path.name) for offer in offers) else 1
        at_once = _ROWS_A_SHEET * _SHOWN // each
        for page, first in enumerate(range(0, len(clips), at_once), 1):
            tiles = [
                tile
                for row, clip in enumerate(clips[first : first + at_once], first + 2)
                for tile in self._tiles(clip, row, each)
            ]
            name = "contact-sheet.png" if page == 1 else f"contact-sheet-{page}.png"
            contact_sheet(
                [one for one, _ in tiles], [text for _, text in tiles], folder / name, _SHOWN, _SIDE
            )
        return offers

    def _tiles(self, clip: int, row: int, count: int) -> list[tuple[np.ndarray, str]]:
        """In colour, whatever the model's view. `row` counts the manifest's lines, as a spreadsheet does."""
        location, times, keyframes = self._location(clip), None, ()
        if is_video(location):
            own = self._clip(clip)
            times = (own.start + (own.end - own.start) * (np.arange(count) + 0.5) / count).tolist()
            keyframes = own.take.keyframes
        tiles = [
            (moment.shot.colour(_SIDE), f"{moment.shot.time:.1f} s")
            for moment in moments(location, times, [Still()], _SIDE, keyframes)
        ]
        tiles += [(np.full((1, 1, 3), 255, np.uint8), "")] * (count - len(tiles))
        return [(tiles[0][0], f"row {row}: {Path(location).name}"), *tiles[1:]]


def _written(path: Path, folder: Path) -> str:
    """Relative where the two could move together. A leading dot or slash is no formula to a spreadsheet."""
    if path.parts[:2] != folder.parts[:2]:
        return path.as_posix()
    relative = Path(os.path.relpath(path, folder)).as_posix()
    return relative if relative.startswith("../") else f"./{relative}"

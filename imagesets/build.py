"""From a catalogue of files to decoded, grouped frames."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from .cache import THUMBNAILS, VERSION, Store
from .classes import Catalogue
from .clips import cut
from .dataset import Dataset, Frames
from .entries import some
from .findings import Evidence, findings
from .groups import group_files
from .index import Index
from .keys import content_key
from .options import InputError
from .survey import stamps, survey
from .views import View
from .workers import Workers


@dataclass(frozen=True)
class Job:
    dataset: Dataset
    frames: Frames
    views: Sequence[View]
    cache: Path
    progress: Callable[[int, int], None]


def build(job: Job, listed: Catalogue, stamped: list[tuple[int, int, int]]) -> Index:
    def unchanged() -> None:
        if stamps(listed.entries) != stamped:
            raise InputError(f"{job.dataset.name}: files changed while they were read. Try again.")

    with Workers() as workers:
        sizes = [size for size, _, _ in stamped]
        files, unreadable = survey(listed.entries, sizes, workers, job.frames.timeout)
        _check_readable(job.dataset, unreadable, len(listed.entries))
        clips = [
            clip for at, file in enumerate(files) for clip in cut(at, file.entry, file.facts, job.frames)
        ]
        if not clips:
            raise InputError(f"{job.dataset.name}: every start lies past the end of its video")
        largest = max(max(file.facts.width, file.facts.height) for file in files)
        side = min(job.frames.size, largest)
        channels = 1 if all(file.facts.grey for file in files) else 3
        moving = all(file.facts.seconds for file in files) and any(file.facts.frames > 1 for file in files)
        plan = [(files[clip.file].digest, clip.take.times) for clip in clips]
        folder = job.cache / "frames" / content_key(VERSION, plan, channels, job.frames.timeout)
        store = Store(folder, [clip.take for clip in clips], side, channels, job.frames.timeout)
        views = [view for view in job.views if moving or not view.motion]
        taken = store.fill(views, workers, job.progress, unchanged)

    decoded = {clips[at].file for at in np.flatnonzero(taken.counts)}
    damaged = {}
    for at, why in zip(np.flatnonzero(taken.counts == 0), taken.reasons.tolist(), strict=True):
        file = files[clips[at].file]
        record = damaged if clips[at].file in decoded else unreadable
        record.update({entry.name: why for entry in (file.entry, *file.copies)})
    _check_readable(job.dataset, unreadable, len(listed.entries))

    counts = taken.counts[taken.counts > 0]
    clips = [clip for clip, count in zip(clips, taken.counts, strict=True) if count]
    used, of_clip = np.unique([clip.file for clip in clips], return_inverse=True)
    kept = [files[at] for at in used]
    of_frame = np.repeat(of_clip, counts)
    number = {name: label for label, name in enumerate(listed.classes)}
    labels = np.repeat([number[clip.label] for clip in clips], counts)
    thumbnails = np.load(folder / THUMBNAILS, mmap_mode="r")
    grouping = group_files(kept, of_frame, labels, thumbnails, job.dataset.group_similar)
    digests = [file.digest for file in kept]
    return Index(
        arrays={
            "labels": labels,
            "clips": np.repeat(np.arange(len(clips)), counts),
            "groups": grouping.groups[of_frame],
            "files": of_frame,
            "times": taken.times,
            "official": np.array([file.entry.part for file in kept])[of_frame],
        },
        paths=[file.entry.name for file in kept],
        locations=[file.entry.location for file in kept],
        digests=digests,
        frames_key=content_key(VERSION, digests, of_frame, taken.times),
        folder=folder.name,
        side=side,
        channels=channels,
        moving=moving,
        findings=findings(Evidence(listed, files, kept, of_frame, labels, grouping, unreadable, damaged)),
    )


def _check_readable(dataset: Dataset, unreadable: dict[str, str], listed: int) -> None:
    if len(unreadable) > dataset.max_unreadable * listed or len(unreadable) == listed:
        named = some([f"{name} ({why})" for name, why in sorted(unreadable.items())])
        raise InputError(
            f"{dataset.name}: {len(unreadable)} of {listed} files cannot be read, and max_unreadable "
            f"allows {dataset.max_unreadable:.0%}: {named}"
        )

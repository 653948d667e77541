"""What a user should know about a data set before trusting a score on it."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from .classes import Catalogue
from .clips import past_the_end
from .entries import PARTS_BY_RANK, some
from .groups import Grouping
from .shortcuts import beats_chance, shortcuts
from .survey import File

_FEW_GROUPS = 5


@dataclass(frozen=True)
class Evidence:
    listed: Catalogue
    opened: list[File]
    kept: list[File]
    """Those that gave frames."""
    of_frame: np.ndarray
    labels: np.ndarray
    grouping: Grouping
    unreadable: dict[str, str]
    damaged: dict[str, str]


def findings(seen: Evidence) -> dict[str, Any]:
    classes, groups = seen.listed.classes, seen.grouping.groups
    # A recording with incidents is a file of both classes.
    files, labels = np.divmod(np.unique(seen.of_frame * len(classes) + seen.labels), len(classes))
    guessed = shortcuts([seen.kept[file].facts for file in files], labels, groups[files])
    class_groups = {name: len(np.unique(groups[files[labels == at]])) for at, name in enumerate(classes)}
    sizes = Counter(f"{file.facts.width}×{file.facts.height}" for file in seen.kept)
    warnings = [*seen.listed.warnings, *_about_files(seen), *_about_groups(seen, class_groups)]
    warnings += [
        f"The {name} alone tells the class with a balanced accuracy of {accuracy:.0%}. "
        "A model can score by its traces without seeing the event."
        for name, accuracy in guessed.items()
        if beats_chance(accuracy, labels)
    ]
    return {
        "files": len(seen.kept),
        "classes": dict(zip(classes, np.bincount(labels, minlength=len(classes)).tolist(), strict=True)),
        "groups": int(groups.max()) + 1,
        "duplicates": sum(len(file.copies) for file in seen.kept),
        "unreadable": sorted(seen.unreadable),
        "listed": len(seen.listed.entries),
        "frames": len(seen.labels),
        "seconds": round(sum(file.facts.seconds for file in seen.kept), 1),
        "class_groups": class_groups,
        "largest_group": int(np.bincount(groups).max()),
        "sizes": dict(sizes.most_common(10)),
        "largest_side": max(max(file.facts.width, file.facts.height) for file in seen.kept),
        "official": dict(Counter(file.entry.part for file in seen.kept if file.entry.part)),
        "copies": [[one.name for one in (file.entry, *file.copies)] for file in seen.kept if file.copies],
        "opposite_labels": _opposite(seen),
        "shortcuts": guessed,
        "warnings": warnings,
    }


def _opposite(seen: Evidence) -> list[list[str]]:
    pairs = [(file.entry, copy) for file in seen.kept for copy in file.copies]
    pairs += [(seen.kept[one].entry, seen.kept[other].entry) for one, other in seen.grouping.near_copies]
    return [[one.name, other.name] for one, other in pairs if set(one.labels).isdisjoint(other.labels)]


def _about_files(seen: Evidence) -> Iterator[str]:
    for found, what in (
        (seen.unreadable, "cannot be read and are left out"),
        (seen.damaged, "have stretches that cannot be decoded, which are left out"),
    ):
        if found:
            yield f"{len(found)} files {what}: {some([f'{name} ({found[name]})' for name in sorted(found)])}."
    if copies := [f"{copy.name} = {file.entry.name}" for file in seen.kept for copy in file.copies]:
        yield f"{len(copies)} files are identical to others and count once: {some(copies)}."
    if opposite := [" and ".join(pair) for pair in _opposite(seen)]:
        yield (
            f"{len(opposite)} pairs of files look the same and have opposite labels: {some(opposite)}. "
            "Of identical files the first is used."
        )
    late = [
        f"{file.entry.name} (starts at {span.start:g} s of {file.facts.seconds:.1f})"
        for file in seen.opened
        for span in past_the_end(file.entry, file.facts)
    ]
    if late:
        yield f"{len(late)} timed rows start after their video ends and are left out: {some(late)}."
    if partly := [file.entry.name for file in seen.kept if file.entry.spans and not file.entry.label]:
        yield (
            f"Only the listed times of {len(partly)} recordings are used: {some(partly)}. "
            "`background` gives the rest a class."
        )
    videos = sum(file.facts.seconds > 0 for file in seen.kept)
    if 0 < videos < len(seen.kept):
        yield f"{len(seen.kept) - videos} images lie among {videos} videos, so there is no motion view."


def _about_groups(seen: Evidence, class_groups: dict[str, int]) -> Iterator[str]:
    grouping = seen.grouping
    if grouping.joined:
        yield (
            f"Files that look alike or are numbered like the frames of a video were joined, which left "
            f"{grouping.groups.max() + 1} groups of {grouping.groups.max() + 1 + grouping.joined}."
        )
    if grouping.divided:
        yield (
            f"{grouping.divided} files look like one scene or one kind of object, too many to keep on one "
            "side of a split. Only the closest among them share a group, so a score says nothing of "
            "other scenes."
        )
    ranks = np.array([PARTS_BY_RANK.index(file.entry.part) for file in seen.kept])
    held_out = ranks <= PARTS_BY_RANK.index("validation")
    best = np.full(len(ranks), len(PARTS_BY_RANK))
    np.minimum.at(best, grouping.groups[held_out], ranks[held_out])
    crossing = [seen.kept[at].entry.name for at in np.flatnonzero(ranks > best[grouping.groups])]
    crossing += [copy.name for file in seen.kept for copy in file.copies if copy.part != file.entry.part]
    if crossing:
        yield (
            f"{len(crossing)} files share footage or a group with a held-out part of the official split, "
            f"and leave the training side: {some(crossing)}."
        )
    for name, count in class_groups.items():
        if count < _FEW_GROUPS and len(class_groups) > 1:
            yield f'The class "{name}" occurs in only {count} groups. A split needs at least 3.'

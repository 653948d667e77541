"""The test lists and frame-level annotations that come with a data set."""

from collections.abc import Sequence
from pathlib import Path, PurePosixPath

import numpy as np

from .entries import Entry, Listing, Span, some
from .layouts import Layout
from .options import InputError
from .walk import is_media, is_video


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8 (in Excel: CSV UTF-8).") from error
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error


def annotate(listing: Listing, layout: Layout, files: Sequence[Path]) -> Listing:
    """The listing with the parts and spans that the layout's side files give."""
    videos = any(is_video(entry.name) for entry in listing.entries)
    if layout.test_list and not any(entry.part for entry in listing.entries):
        lists = [file for file in files if file.name.lower() == layout.test_list.lower()]
        if lists:
            tested = {_stem(line.split(",")[0]) for line in read_text(lists[0]).splitlines()}
            listing.entries = [
                entry._replace(part="test" if _stem(entry.name) in tested else "train")
                for entry in listing.entries
            ]
        else:
            listing.warnings.append(f"{layout.test_list} was not found, so there is no official split.")
    if layout.annotations and videos:
        read = _flags if layout.annotations == "frame_flags" else _ranges
        marked = read(files, {_stem(entry.name) for entry in listing.entries})
        listing.entries = [_marked(entry, marked, layout.background) for entry in listing.entries]
        whole = [
            entry.name for entry in listing.entries if str(entry.label).lower() != layout.background.lower()
        ]
        if whole:
            listing.warnings.append(
                f"{len(whole)} videos have no frame-level annotation, so their calm frames "
                f"bear the video's class too: {some(whole)}."
            )
    return listing


def _stem(name: str) -> str:
    """Lists give stems, file names, or paths that differ from the folders."""
    path = PurePosixPath(name.strip().strip('"').replace("\\", "/"))
    return (path.stem if is_media(path.name) else path.name).lower()


def _marked(entry: Entry, marked: dict[str, list[tuple[int, int]]], background: str) -> Entry:
    ranges = marked.get(_stem(entry.name))
    if ranges is None or entry.label is None or entry.label.lower() == background.lower():
        return entry
    spans = tuple(Span(entry.label, start, end, in_frames=True) for start, end in ranges)
    return entry._replace(label=background, spans=spans)


def _flags(files: Sequence[Path], stems: set[str]) -> dict[str, list[tuple[int, int]]]:
    marked = {}
    for file in files:
        if file.suffix.lower() != ".csv" or file.stem.lower() not in stems:
            continue
        flags = read_text(file).split()
        if odd := set(flags) - {"0", "1"}:
            raise InputError(f"{file}: each line must be 0 or 1, got {min(odd)!r}")
        edges = np.flatnonzero(np.diff([False, *(flag == "1" for flag in flags), False])).tolist()
        marked[file.stem.lower()] = list(zip(edges[::2], edges[1::2], strict=True))
    return marked


def _ranges(files: Sequence[Path], stems: set[str]) -> dict[str, list[tuple[int, int]]]:
    marked = {}
    for file in files:
        if file.suffix.lower() != ".txt" or "annotation" not in file.name.lower():
            continue
        for number, line in enumerate(read_text(file).splitlines(), 1):
            words = line.split()
            if not words or _stem(words[0]) not in stems:
                continue
            try:
                pairs = list(zip(map(int, words[2::2]), map(int, words[3::2]), strict=True))
            except ValueError as error:
                raise InputError(
                    f"{file}, line {number}: expected a video, a class and pairs of frame numbers"
                ) from error
            # Frames count from 1, both ends are included, and -1 fills unused pairs.
            marked[_stem(words[0])] = [(max(first - 1, 0), last) for first, last in pairs if last > 0]
    return marked

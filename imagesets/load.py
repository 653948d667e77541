"""Opening a data set: from the cache where no file has changed, else by decoding."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from .build import Job, build
from .cache import THUMBNAILS, VERSION, cache_folder, view_file
from .classes import Catalogue, catalogue
from .dataset import Dataset, Frames
from .digits import as_folders
from .entries import Entry
from .imageset import ImageSet, Pixels
from .index import Index
from .keys import content_key
from .options import InputError
from .survey import stamps
from .views import View
from .walk import find_media

Progress = Callable[[int, int], None]
"""Called with the clips decoded and their total."""


def open_dataset(
    dataset: Dataset,
    frames: Frames,
    views: Sequence[View],
    cache: Path | None = None,
    progress: Progress | None = None,
) -> ImageSet:
    """The data set's frames. Motion views are left out of `pixels` unless every file is a video."""
    dataset = as_folders(dataset, cache_folder(cache))
    data = open_catalogue(catalogue(dataset), dataset, frames, views, cache, progress)
    for label, name in enumerate(data.class_names):
        if not np.any(data.labels == label):
            why = " ".join(data.findings["warnings"])
            raise InputError(f'{dataset.name}: the class "{name}" is left with no frame. {why}')
    return data


def open_unlabelled(
    paths: Sequence[Path],
    frames: Frames,
    views: Sequence[View],
    cache: Path | None = None,
    progress: Progress | None = None,
) -> ImageSet:
    """Files and folders with no labels. All labels are 0, and `paths` are absolute."""
    locations = [os.path.abspath(file) for file in find_media(paths)]  # noqa: PTH100
    listed = Catalogue([Entry(one, one, "unlabelled") for one in locations], ("unlabelled",), [])
    dataset = Dataset(name="unlabelled footage", path=Path(paths[0]), max_unreadable=1)
    return open_catalogue(listed, dataset, frames, views, cache, progress)


def open_catalogue(
    listed: Catalogue,
    dataset: Dataset,
    frames: Frames,
    views: Sequence[View],
    cache: Path | None = None,
    progress: Progress | None = None,
) -> ImageSet:
    cache = cache_folder(cache)
    stamped = stamps(listed.entries)
    state = content_key(VERSION, listed, stamped, frames, dataset.group_similar, dataset.max_unreadable)
    saved = cache / "sets" / f"{state}.npz"
    if saved.exists():
        data = _assemble(Index.read(saved), listed, views, cache)
        if all(pixels and pixels.path.exists() for pixels in (data.thumbnails, *data.pixels.values())):
            return data
    index = build(Job(dataset, frames, views, cache, progress or (lambda done, total: None)), listed, stamped)
    index.save(saved)
    return _assemble(index, listed, views, cache)


def _assemble(index: Index, listed: Catalogue, views: Sequence[View], cache: Path) -> ImageSet:
    folder = cache / "frames" / index.folder
    pixels = {
        view.label: Pixels(
            content_key(index.frames_key, view, index.side, index.channels),
            view.motion,
            view_file(folder, view, index.side),
        )
        for view in views
        if index.moving or not view.motion
    }
    clips = index.arrays["clips"]
    return ImageSet(
        key=content_key(index.frames_key, index.arrays),
        class_names=(listed.classes[0], listed.classes[-1]),
        paths=tuple(index.paths),
        video=bool(clips[-1] + 1 < len(clips)),
        pixels=pixels,
        findings=index.findings,
        digests=tuple(index.digests),
        thumbnails=Pixels(content_key(index.frames_key), False, folder / THUMBNAILS),
        locations=tuple(index.locations),
        **index.arrays,
    )

"""Decoded frames on disk: one folder for each choice of frames, one array for each view and size."""

import math
import os
import shutil
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
from filelock import FileLock
from platformdirs import user_cache_path

from .atomic import PARTIAL, atomic
from .decode import THUMBNAIL, Take, Target, take_into
from .keys import content_key
from .options import InputError
from .views import View
from .workers import Failure, Workers

VERSION = 3
"""Raise it when the same files start to give other frames, pixels or groups."""
THUMBNAILS = "thumbnails.npy"


class Taken(NamedTuple):
    counts: np.ndarray
    """Frames of each clip; 0 where it could not be decoded."""
    times: np.ndarray
    reasons: np.ndarray
    """Why, for each clip with no frames."""


def cache_folder(given: Path | None) -> Path:
    folder = Path(given or os.environ.get("SKEWGRID_CACHE") or user_cache_path("skewgrid"))
    folder = folder.expanduser().absolute()
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot make the cache {folder}: {error.strerror}. Set SKEWGRID_CACHE.") from error
    return folder


def view_file(folder: Path, view: View, side: int) -> Path:
    return folder / f"{view.name}-{side}-{content_key(view)}.npy"


class _Rows:
    """A `.npy` file that the decoders fill in any order, then closed up over rows that never came."""

    def __init__(self, file: BinaryIO, shape: tuple[int, int, int]) -> None:
        self._file, self._shape, self._size = file, shape, math.prod(shape)
        self._start = self._header(0)
        self.target = Target(file.name, self._start, self._size)

    def _header(self, rows: int) -> int:
        # NumPy pads a header so that its length does not depend on the first axis.
        self._file.seek(0)
        header = {"descr": "|u1", "fortran_order": False, "shape": (rows, *self._shape)}
        np.lib.format.write_array_header_1_0(self._file, header)
        return self._file.tell()

    def finish(self, places: Sequence[int], counts: Sequence[int]) -> None:
        row = 0
        for place, count in zip(places, counts, strict=True):
            if place != row and count:
                self._file.seek(self._start + place * self._size)
                pixels = self._file.read(count * self._size)
                self._file.seek(self._start + row * self._size)
                self._file.write(pixels)
            row += count
        self._header(row)
        self._file.truncate(self._start + row * self._size)


class Store:
    """The frames of one list of clips."""

    def __init__(self, folder: Path, takes: Sequence[Take], side: int, channels: int, timeout: float) -> None:
        self.folder = folder
        self._takes, self._side, self._channels, self._timeout = takes, side, channels, timeout

    def fill(
        self,
        views: Sequence[View],
        workers: Workers,
        progress: Callable[[int, int], None],
        unchanged: Callable[[], None],
    ) -> Taken:
        """Decode the views that are not there yet. `unchanged` raises if the files changed meanwhile."""
        self.folder.mkdir(parents=True, exist_ok=True)
        record = self.folder / "taken.npz"
        with FileLock(self.folder / "lock"):
            for left_by_a_kill in self.folder.glob(f".*{PARTIAL}"):
                left_by_a_kill.unlink()
            earlier = _read(record) if record.exists() else None
            files = {view_file(self.folder, view, self._side): view for view in views}
            missing = {file: view for file, view in files.items() if not (earlier and file.exists())}
            if earlier and not missing and (self.folder / THUMBNAILS).exists():
                return earlier
            shapes = {self.folder / THUMBNAILS: (THUMBNAIL, THUMBNAIL, 1)}
            shapes |= dict.fromkeys(missing, (self._side, self._side, self._channels))
            self._check_disk(shapes)
            with ExitStack() as stack:
                arrays = [
                    _Rows(stack.enter_context(stack.enter_context(atomic(file)).open("w+b")), shape)
                    for file, shape in shapes.items()
                ]
                taken = self._decode(list(missing.values()), arrays, earlier, workers, progress)
                unchanged()
            if not earlier:
                with atomic(record) as temporary, temporary.open("wb") as file:
                    np.savez(file, **taken._asdict())
            return earlier or taken

    def _check_disk(self, shapes: Mapping[Path, tuple[int, int, int]]) -> None:
        frames = sum(len(clip.times) for clip in self._takes)
        needed, free = frames * sum(map(math.prod, shapes.values())), shutil.disk_usage(self.folder).free
        if needed > free:
            raise InputError(
                f"the cache needs {needed / 1e9:.2f} GB for {frames:,} frames, and {self.folder.parent} has "
                f"{free / 1e9:.2f} GB free. Set SKEWGRID_CACHE to a larger disk, or lower frames.size, "
                "frames.per_clip or max_per_class."
            )

    def _decode(
        self,
        views: list[View],
        arrays: list[_Rows],
        earlier: Taken | None,
        workers: Workers,
        progress: Callable[[int, int], None],
    ) -> Taken:
        places = np.cumsum([0, *(len(clip.times) for clip in self._takes)]).tolist()
        counts, times = [0] * len(self._takes), np.full(places[-1], np.nan)
        reasons = {}
        wanted = np.flatnonzero(earlier.counts).tolist() if earlier else range(len(self._takes))
        targets = [array.target for array in arrays]
        work = partial(take_into, targets=targets, views=views, side=self._side, channels=self._channels)
        tasks = [(self._takes[clip], places[clip]) for clip in wanted]
        results = workers.map(work, tasks, [self._timeout + clip.seconds for clip, _ in tasks])
        for done, (at, result) in enumerate(results, 1):
            clip = wanted[at]
            failed = isinstance(result, Failure)
            if (failed and result.fatal) or (earlier and (failed or len(result) != earlier.counts[clip])):
                cause = result.reason if failed else f"its frames differ from those in {self.folder}"
                raise InputError(f"{self._takes[clip].location}: {cause}")
            if failed:
                reasons[clip] = result.reason
            else:
                counts[clip] = len(result)
                times[places[clip] : places[clip] + counts[clip]] = result
            progress(done, len(wanted))
        for array in arrays:
            array.finish(places[:-1], counts)
        why = np.array([reasons[clip] for clip in sorted(reasons)], dtype=str)
        return Taken(np.array(counts, dtype=np.int64), times[~np.isnan(times)], why)


def _read(record: Path) -> Taken:
    with np.load(record) as saved:
        return Taken(**saved)

"""Finding the images and videos under a folder."""

import fnmatch
import os
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from .options import InputError

IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".gif", ".tif", ".tiff"),
    *(".webp", ".avif", ".jp2", ".pgm", ".ppm", ".pbm", ".heic"),
)
VIDEO_SUFFIXES = (
    *(".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".wmv", ".asf", ".flv", ".3gp"),
    *(".ts", ".mts", ".m2ts", ".ogv", ".vob", ".dav", ".h264", ".264", ".h265", ".hevc", ".mjpeg"),
)
MEDIA_SUFFIXES = IMAGE_SUFFIXES + VIDEO_SUFFIXES
_SYSTEM_FOLDERS = {"__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information"}


def is_video(name: str) -> bool:
    return name.lower().endswith(VIDEO_SUFFIXES)


def is_media(name: str) -> bool:
    return name.lower().endswith(MEDIA_SUFFIXES)


def walk(folder: str | Path, prefix: str = "", above: tuple[str, ...] = ()) -> Iterator[str]:
    """The relative names of all files but hidden ones, in order, following links but not their loops."""
    real = os.path.realpath(folder)
    if real in above:
        return
    try:
        with os.scandir(folder) as found:
            items = sorted(found, key=lambda item: item.name)
    except OSError as error:
        raise InputError(f"cannot list {folder}: {error.strerror}") from error
    for item in items:
        if item.name.startswith(".") or item.name in _SYSTEM_FOLDERS:
            continue
        if item.is_dir():
            yield from walk(item.path, f"{prefix}{item.name}/", (*above, real))
        else:
            yield prefix + item.name


def excluder(patterns: Iterable[str]) -> Callable[[str], bool]:
    """A test for names of which a file, a folder or a run of them matches a shell pattern, in any case."""
    bare = [pattern.replace("\\", "/").strip("/") for pattern in patterns]
    if not bare:
        return lambda name: False
    either = re.compile("|".join(fnmatch.translate(f"*/{pattern}/*") for pattern in bare), re.IGNORECASE)
    return lambda name: either.match(f"/{name}/") is not None


def find_media(paths: Iterable[Path]) -> list[Path]:
    """The given files, and the images and videos under the given folders, each once."""
    found: list[Path] = []
    for path in map(Path, paths):
        if not path.exists():
            raise InputError(f"{path} does not exist")
        inside = [path / name for name in walk(path) if is_media(name)] if path.is_dir() else [path]
        if not inside:
            raise InputError(f"{path} holds no image or video")
        found += inside
    return list(dict.fromkeys(found))

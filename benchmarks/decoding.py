"""Decoding beside plain PyAV loops, opening a cached data set, and growth with the number of files.

python benchmarks/decoding.py FOLDER_OF_VIDEO_CLASS_FOLDERS POSITIVE
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

import av
import numpy as np
from PIL import Image

from skewgrid.imagesets.dataset import Dataset, Frames
from skewgrid.imagesets.load import open_dataset
from skewgrid.imagesets.views import Motion, Still, View
from skewgrid.imagesets.walk import find_media

FRAMES = Frames()
REOPEN = """
import sys, pathlib
from skewgrid.imagesets.dataset import Dataset, Frames
from skewgrid.imagesets.load import open_dataset
from skewgrid.imagesets.views import Still
open_dataset(Dataset.model_validate_json(sys.argv[1]), Frames(), [Still()], pathlib.Path(sys.argv[2]))
"""


def plain_loop(folder: Path, convert_all: bool) -> None:
    """Decode every frame and keep ten. With `convert_all` each becomes RGB, as OpenCV's `read` does it."""
    for path in find_media([folder]):
        with av.open(str(path)) as container:
            step = max(container.streams.video[0].frames // FRAMES.per_clip, 1)
            for number, frame in enumerate(container.decode(video=0)):
                if convert_all or number % step == 0:
                    pixels = frame.to_ndarray(format="rgb24")
                    if number % step == 0:
                        Image.fromarray(pixels).resize((FRAMES.size,) * 2, Image.Resampling.BILINEAR)


def cold(dataset: Dataset, views: list[View]) -> None:
    with tempfile.TemporaryDirectory() as cache:
        open_dataset(dataset, FRAMES, views, Path(cache))


def compare(title: str, runs: Mapping[str, Callable[[], object]], repeats: int) -> None:
    """Interleaved, so that a busy machine slows all alike."""
    seconds: dict[str, list[float]] = {name: [] for name in runs}
    for _ in range(repeats):
        for name, run in runs.items():
            start = time.perf_counter()
            run()
            seconds[name].append(time.perf_counter() - start)
    print(title)
    for name, taken in seconds.items():
        print(
            f"  {name:44} {statistics.median(taken):6.2f} s  ({min(taken):.2f} to {max(taken):.2f})",
            flush=True,
        )


def decoding(title: str, dataset: Dataset, folder: Path, repeats: int) -> None:
    runs = {
        "plain loop, every frame to RGB": partial(plain_loop, folder, True),
        "plain loop, only kept frames to RGB": partial(plain_loop, folder, False),
        "skewgrid, still": partial(cold, dataset, [Still()]),
        "skewgrid, still and motion": partial(cold, dataset, [Still(), Motion()]),
    }
    compare(title, runs, repeats)


def long_recording(folder: Path, source: Path, minutes: int) -> Dataset:
    """One clip's packets over and over, with one incident."""
    folder.mkdir()
    with av.open(str(folder / "long.mp4"), "w") as output:
        stream, offset, seconds = None, 0, 0.0
        while seconds < 60 * minutes:
            with av.open(str(source)) as clip:
                video = clip.streams.video[0]
                stream = stream or output.add_stream_from_template(video)
                for packet in clip.demux(video):
                    if packet.pts is not None and packet.dts is not None:
                        packet.pts, packet.dts, packet.stream = (
                            packet.pts + offset,
                            packet.dts + offset,
                            stream,
                        )
                        output.mux(packet)
                assert video.duration and video.time_base
                offset += video.duration
                seconds = float(offset * video.time_base)
    (folder / "manifest.csv").write_text("path,label,start,end\nlong.mp4,incident,60,70\n")
    return Dataset(path=folder)


def pictures(folder: Path, count: int) -> Dataset:
    rng = np.random.default_rng(count)
    for number in range(count):
        path = folder / str(number % 2) / f"{number}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(rng.integers(0, 256, (16, 16, 3), dtype=np.uint8)).resize((48, 48)).save(path)
    return Dataset(path=folder)


def reopen(dataset: Dataset, cache: Path) -> Callable[[], object]:
    open_dataset(dataset, FRAMES, [Still()], cache)
    return partial(
        subprocess.run, [sys.executable, "-c", REOPEN, dataset.model_dump_json(), cache], check=True
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("videos", type=Path)
    parser.add_argument("positive")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--minutes", type=int, default=20, help="the length of the long recording")
    parser.add_argument("--images", type=int, default=2000, help="the smaller of the two image sets")
    given = parser.parse_args()
    clips = Dataset(path=given.videos, positive=given.positive)
    decoding("The clips", clips, given.videos, given.repeats)
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        recording = long_recording(work / "long", find_media([given.videos])[0], given.minutes)
        decoding(f"One recording of {given.minutes} minutes", recording, work / "long", given.repeats)
        sets = {f"{n:,} images": pictures(work / str(n), n) for n in (given.images, 10 * given.images)}
        compare("Growth", {name: partial(cold, one, [Still()]) for name, one in sets.items()}, given.repeats)
        cached = {name: reopen(one, work / "cache") for name, one in {"the clips": clips, **sets}.items()}
        compare("Cached, in a new interpreter", cached, given.repeats)


if __name__ == "__main__":
    main()

"""`skewgrid predict` on recordings of several lengths: its speed against real time, and its peak memory.

python benchmarks/predicting.py MODEL FOLDER_OF_VIDEOS [--minutes 1 10] [--height 720]
"""

import argparse
import itertools
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import av

from skewgrid.imagesets.walk import find_media

RATE, SECONDS = 25, 20


def montage(folder: Path, height: int, path: Path) -> None:
    """The first frames of the folder's videos as one H.264 recording."""
    width = height * 16 // 9
    frames = (frame for file in find_media([folder]) for frame in av.open(str(file)).decode(video=0))
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", RATE, options={"preset": "veryfast", "g": "50"})
        stream.codec_context.width, stream.codec_context.height = width, height
        for frame in itertools.islice(frames, RATE * SECONDS):
            pixels = frame.reformat(width, height, "yuv420p").to_ndarray()
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "yuv420p")))
        container.mux(stream.encode())


def looped(source: Path, minutes: int, path: Path) -> None:
    with av.open(str(path), "w") as container:
        with av.open(str(source)) as original:
            stream = container.add_stream_from_template(original.streams.video[0])
        for turn in range(60 * minutes // SECONDS):
            with av.open(str(source)) as original:
                for packet in (one for one in original.demux(video=0) if one.size):
                    shift = round(turn * SECONDS / packet.time_base)
                    packet.pts, packet.dts, packet.stream = packet.pts + shift, packet.dts + shift, stream
                    container.mux(packet)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("videos", type=Path)
    parser.add_argument("--minutes", type=int, nargs="+", default=[1, 10])
    parser.add_argument("--height", type=int, default=720)
    options, passed_on = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        montage(options.videos, options.height, scratch / "montage.mp4")
        print("minutes  wall s   CPU s  × real time  peak MB   (the whole command, start-up included)")
        for number, minutes in enumerate(options.minutes):
            looped(scratch / "montage.mp4", minutes, video := scratch / "recording.mp4")
            command = ["predict", options.model, video, "--out", scratch / str(number), *passed_on]
            began = time.perf_counter()
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", "skewgrid.grid.cli", *command], stdout=subprocess.DEVNULL
            )
            _, status, used = os.wait4(process.pid, 0)
            if status:
                sys.exit("predict failed")
            wall, cpu = time.perf_counter() - began, used.ru_utime + used.ru_stime
            speed, peak = 60 * minutes / wall, used.ru_maxrss / 1024
            print(f"{minutes:7} {wall:7.1f} {cpu:7.1f} {speed:12.1f} {peak:8.0f}", flush=True)


if __name__ == "__main__":
    main()

"""Small pictures, videos and data sets, made from seeds."""

from fractions import Fraction

import av
import numpy as np
from PIL import Image

from skewgrid.imagesets.dataset import Dataset, Frames
from skewgrid.imagesets.imageset import ImageSet
from skewgrid.imagesets.load import open_dataset
from skewgrid.imagesets.views import Still

STILL = Still()


def scene(seed, side=64):
    coarse = np.random.default_rng(seed).integers(0, 256, (12, 12, 3), dtype=np.uint8)
    return np.array(Image.fromarray(coarse).resize((side, side), Image.Resampling.BICUBIC))


def action(background, seed, frames):
    """Three figures that walk over a background, with sensor noise."""
    rng, side = np.random.default_rng([seed, 1]), len(background)
    starts, speeds = rng.uniform(0.2, 0.8, (3, 2)) * side, rng.normal(0, side / 10 / frames, (3, 2))
    shades = rng.choice([-90, 90], 3)
    y, x = np.mgrid[:side, :side]
    for step in range(frames):
        frame = background + rng.normal(0, 2, background.shape)
        for (row, column), shade in zip(starts + step * speeds, shades, strict=True):
            frame += (
                shade * np.exp(-(((y - row) * 10 / side) ** 2) - ((x - column) * 20 / side) ** 2)[..., None]
            )
        yield frame.clip(0, 255).astype(np.uint8)


def numbered(count):
    """Frames that show their own number, as twelve black or white bars."""
    for number in range(count):
        bars = np.repeat((number >> np.arange(12) & 1) * 255, 8).astype(np.uint8)
        yield np.broadcast_to(bars[None, :, None], (48, 96, 3))


def number_of(picture):
    side = len(picture)
    bars = picture[side // 2, ((np.arange(12) + 0.5) * side / 12).astype(int), 0] > 128
    return int(bars @ (1 << np.arange(12)))


def save(path, pixels, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, **options)
    return path


def film(path, frames, rate=25, codec="libx264", options=None, milliseconds=None, rotation=0):
    path.parent.mkdir(parents=True, exist_ok=True)
    frames = list(frames)
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, rate, options=options or {"g": "25"})
        encoder = stream.codec_context
        encoder.height, encoder.width = frames[0].shape[:2]
        encoder.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        encoder.thread_count = 1
        if milliseconds:
            encoder.time_base = Fraction(1, 1000)
        if rotation:
            stream.set_display_rotation(rotation)
        for number, pixels in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), "rgb24")
            frame.pts = milliseconds[number] if milliseconds else number
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    return root


def picture_folders(root, each=6, first=0):
    for number in range(first, first + 2 * each):
        save(root / ("fight" if number % 2 else "calm") / f"{number}x.png", scene(number))
    return root


def opened(path, views=(STILL,), frames=None, **options):
    return open_dataset(
        Dataset(path=path, **{"positive": "fight", **options}), frames or Frames(size=24), views
    )


def table(labels, groups, per_clip=1, official=None):
    """A data set without pixels, from the label, group and official part of each clip."""
    clips = np.repeat(np.arange(len(labels)), per_clip)
    names = tuple(f"clip{number}" for number in range(len(labels)))
    return ImageSet(
        key="",
        class_names=("calm", "fight"),
        labels=np.asarray(labels)[clips],
        clips=clips,
        groups=np.asarray(groups)[clips],
        files=clips,
        times=np.zeros(len(clips)),
        official=np.asarray([""] * len(labels) if official is None else official)[clips],
        paths=names,
        video=per_clip > 1,
        pixels={},
        findings={},
        digests=names,
    )

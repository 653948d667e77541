"""Made-up footage and a study of every family, for the tests of export, predict and query."""

import av
import numpy as np

from harness import TINY, tiny_study

FROZEN = {"frozen": "test_resnet", "pretrained": False}
FAMILIES = {
    "network": TINY,
    "linear": {"linear": FROZEN},
    "forest": {"hale_net": FROZEN | {"tuned": "test_resnet", "trees": 10}},
    "clip": {"convlstm": {"frames": 3, "hidden": 4}},
}
RATE = 10


def film(path, seconds, moving=(), seed=0):
    """A still scene that flickers in the given stretches of seconds."""
    random = np.random.default_rng(seed)
    scene = random.integers(60, 200, (8, 8, 3)).repeat(4, 0).repeat(4, 1)
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as container:
        stream = container.add_stream("mpeg4", RATE, options={"qmax": "3"})
        stream.codec_context.width = stream.codec_context.height = 32
        for number in range(round(seconds * RATE)):
            strength = 50 if any(start <= number / RATE < end for start, end in moving) else 1
            noise = random.normal(0, strength, (8, 8, 1)).repeat(4, 0).repeat(4, 1)
            pixels = (scene + noise).clip(0, 255).astype(np.uint8)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        container.mux(stream.encode())
    return path


def clips(folder, each=8):
    for number in range(each):
        film(folder / "fight" / f"f{number}x.mp4", 1, [(0, 1)], seed=number)
        film(folder / "calm" / f"c{number}x.mp4", 1, seed=100 + number)
    return folder


def video_study(folder, *families, **changes):
    return (
        tiny_study(
            datasets=[{"path": str(folder), "positive": "fight", "group_similar": False}],
            architectures=[FAMILIES[family] for family in families],
            views=["motion"],
            frames={"size": 16, "per_clip": 5, "clip_seconds": 2},
            resources={"precision": "fp32"},
        )
        | changes
    )

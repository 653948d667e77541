import struct
import tracemalloc

import numpy as np
import pytest
from made_footage import action, film, number_of, numbered, save, scene
from PIL import Image

from skewgrid.imagesets.clips import cut
from skewgrid.imagesets.dataset import Frames
from skewgrid.imagesets.decode import probe, take
from skewgrid.imagesets.entries import Entry, Span
from skewgrid.imagesets.options import InputError
from skewgrid.imagesets.shot import Facts
from skewgrid.imagesets.stream import stream
from skewgrid.imagesets.video import VideoShot
from skewgrid.imagesets.views import Fused, Motion, Still


def pixels_of(path, view=None, size=32, rate=None):
    return np.array([pixels for _, pixels in stream(path, view or Still(), size, rate)]).astype(int)


def taken(path, frames, views):
    facts = probe(str(path))[1]
    for clip in cut(0, Entry(str(path), path.name, "a"), facts, frames):
        times, pictures = take(clip.take, views, 48, 3)
        arrays = [np.frombuffer(one, np.uint8).reshape(-1, 48, 48, 3) for one in pictures[1:]]
        yield from zip(clip.take.times, times, *arrays, strict=True)


@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [
        ("a.mp4", "libx264", {"g": "25", "bf": "3"}),
        ("a.mkv", "libx264", {"g": "25", "x264-params": "open-gop=1"}),
        ("a.ts", "libx264", {"g": "25"}),
        ("a.h264", "libx264", {"g": "25"}),
        ("a.flv", "libx264", {"g": "25"}),
        ("a.avi", "libx264", {"g": "25", "bf": "3"}),
        ("a.avi", "mpeg4", {"g": "25", "bf": "2"}),
        ("a.avi", "mjpeg", None),
        ("a.mpg", "mpeg1video", {"g": "12", "bf": "2"}),
        ("a.wmv", "wmv2", None),
    ],
)
def test_seeking_finds_the_frame_on_show_and_agrees_with_streaming(tmp_path, name, codec, options):
    path = film(tmp_path / name, numbered(300), codec=codec, options=options)
    assert probe(str(path))[1].seconds == pytest.approx(12, abs=0.05)
    motion = dict(stream(path, Motion(), 48, None))
    assert len(motion) == 300
    rows = list(taken(path, Frames(per_clip=3, clip_seconds=1, clips_per_video=4), [Still(), Motion()]))
    assert len(rows) == 12
    for wanted, time, still, moving in rows:
        assert number_of(still) == int(wanted * 25 + 0.001) == round(time * 25)
        assert np.array_equal(moving, motion[time])


def test_a_long_video_is_sampled_without_decoding_the_rest(tmp_path, monkeypatch):
    path, made, real = film(tmp_path / "a.mp4", numbered(3000)), [], VideoShot.__init__
    monkeypatch.setattr(VideoShot, "__init__", lambda *given: (made.append(1), real(*given))[1])
    rows = list(taken(path, Frames(per_clip=2, clips_per_video=3), [Still()]))
    assert [number_of(row[2]) for row in rows] == [562, 687, 1562, 1687, 2562, 2687]
    assert len(made) < 200


def test_streaming_holds_no_more_for_a_longer_video(tmp_path):
    peaks = []
    for count in (100, 1000):
        path = film(tmp_path / f"{count}.mp4", numbered(count))
        tracemalloc.start()
        assert sum(1 for _ in stream(path, Motion(), 48, 5)) == count // 5
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.5 * peaks[0]


def test_variable_frame_rate_is_sampled_by_time(tmp_path):
    shown = [*range(0, 1000, 20), *range(1000, 4000, 200)]
    path = film(tmp_path / "a.mp4", numbered(len(shown)), milliseconds=shown)
    assert [number_of(one) for one in pixels_of(path, size=48, rate=2)][:6] == [0, 25, 50, 52, 55, 57]


@pytest.mark.parametrize("claimed", [3, 5000])
def test_a_wrong_frame_count_in_the_header_is_not_believed(tmp_path, claimed):
    path = film(tmp_path / "a.avi", numbered(50), codec="mjpeg")
    data = bytearray(path.read_bytes())
    struct.pack_into("<I", data, data.index(b"avih") + 24, claimed)
    struct.pack_into("<I", data, data.index(b"strh") + 40, claimed)
    path.write_bytes(data)
    assert [number_of(row[2]) for row in taken(path, Frames(per_clip=2), [Still()])] == [12, 37]


@pytest.mark.parametrize("count", [1, 2, 7])
def test_a_clip_shorter_than_asked_gives_each_frame_once(tmp_path, count):
    rows = list(taken(film(tmp_path / "a.mp4", numbered(count)), Frames(), [Still(), Motion()]))
    assert [number_of(row[2]) for row in rows] == list(range(count))
    assert (rows[0][3] == 128).all() == (count == 1)


def test_video_rotation_is_applied(tmp_path):
    upright = scene(1)
    path = film(tmp_path / "a.mp4", [np.rot90(upright, -1)] * 2, rotation=90)
    assert np.abs(pixels_of(path, size=64)[0] - upright).mean() < 15


def brightening(rate, seconds=1):
    return [np.full((32, 32, 3), round(50 + 100 * at / rate), np.uint8) for at in range(rate * seconds)]


@pytest.mark.parametrize("rate", [25, 50, 100])
def test_motion_is_measured_in_seconds_up_to_the_last_frame(tmp_path, rate):
    path = film(tmp_path / "a.mp4", brightening(rate), rate, options={"qp": "0"})
    assert np.abs(pixels_of(path, Motion(offset=0.08)) - (128 + 2 * 8)).max() <= 4


def test_motion_in_slow_footage_compares_successive_frames(tmp_path):
    path = film(tmp_path / "a.mp4", brightening(5, 2), 5, options={"qp": "0"})
    assert np.abs(pixels_of(path, Motion()) - (128 + 2 * 20)).max() <= 4


def test_magnitudes_gain_and_the_fused_view(tmp_path):
    path = film(tmp_path / "a.mp4", action(scene(0), 0, 12))
    signed = pixels_of(path, Motion(gain=1))
    assert signed.min() < 120
    assert np.array_equal(pixels_of(path, Motion(gain=1, signed=False)) - 128, np.abs(signed - 128))
    fused = pixels_of(path, Fused(gain=1))[0]
    assert np.array_equal(fused[..., 1:], signed[0, ..., :2])
    assert np.abs(fused[..., 0] - pixels_of(path)[0] @ [0.299, 0.587, 0.114]).mean() < 4


@pytest.mark.parametrize(
    ("mode", "name"),
    [("RGBA", "a.png"), ("P", "a.png"), ("P", "a.gif"), ("CMYK", "a.jpg"), ("CMYK", "a.tif")],
)
def test_colour_modes_give_the_same_picture(tmp_path, mode, name):
    picture = Image.fromarray(scene(2))
    picture = picture.quantize() if mode == "P" else picture.convert(mode)
    picture.save(tmp_path / name)
    shown = np.asarray(picture.convert("RGB")) if mode == "P" else scene(2)
    assert np.abs(pixels_of(tmp_path / name, size=64)[0] - shown).mean() < (12 if "jpg" in name else 1)


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.pgm"])
def test_sixteen_bit_grey_is_scaled_not_clipped(tmp_path, name):
    grey = scene(3)[..., 0]
    path = save(tmp_path / name, grey.astype(np.uint16) * 257)
    assert probe(str(path))[1].grey
    assert np.array_equal(pixels_of(path, size=64)[0, ..., 1], grey)


def test_exif_rotation_is_applied(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    path = save(tmp_path / "a.jpg", np.rot90(scene(4)), exif=exif, quality=95)
    assert np.abs(pixels_of(path, size=64)[0] - scene(4)).mean() < 8


def test_stream_names_the_file_and_the_cause(tmp_path):
    (tmp_path / "a.mp4").write_text("not a video")
    with pytest.raises(InputError, match=r"a\.mp4: Invalid data"):
        pixels_of(tmp_path / "a.mp4")
    with pytest.raises(InputError, match="needs a video"):
        pixels_of(save(tmp_path / "a.png", scene(0)), Motion())


def test_the_cap_keeps_every_incident_and_no_clip_crosses_an_edge():
    entry = Entry("a.mp4", "a.mp4", "calm", spans=(Span("fight", 100, 125), Span("fight", 30_000, 30_002)))
    clips = cut(0, entry, Facts(64, 64, frames=1_000_000, seconds=33_333), Frames())
    assert len(clips) == 20
    assert sum(clip.label == "fight" for clip in clips) == 4
    for clip in clips:
        inside = {100 <= time < 125 or 30_000 <= time < 30_002 for time in clip.take.times}
        assert inside == {clip.label == "fight"}

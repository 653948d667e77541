import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from made_footage import STILL, action, film, number_of, numbered, opened, picture_folders, save, scene
from PIL import Image

from skewgrid.imagesets import workers
from skewgrid.imagesets.dataset import Dataset, Frames
from skewgrid.imagesets.inspect import inspect_path
from skewgrid.imagesets.load import open_dataset, open_unlabelled
from skewgrid.imagesets.options import InputError
from skewgrid.imagesets.stream import stream
from skewgrid.imagesets.views import Motion
from skewgrid.imagesets.workers import Failure, Workers

SCRIPT = """
import os, signal, sys
from skewgrid.imagesets.dataset import Dataset, Frames
from skewgrid.imagesets.load import open_dataset
from skewgrid.imagesets.views import Still

def progress(done, total):
    print("decoded", flush=True)
    if done == 5 and "die" in sys.argv:
        os.kill(os.getpid(), signal.SIGKILL)

open_dataset(Dataset(path=sys.argv[1], positive="fight"), Frames(size=24), [Still()], progress=progress)
print(*{"av", "PIL", "scipy", "pandas", "sklearn", "torch"} & set(sys.modules))
"""


def launch(folder, *arguments):
    (folder / "script.py").write_text(SCRIPT)
    return subprocess.Popen(
        [sys.executable, folder / "script.py", *arguments], stdout=subprocess.PIPE, text=True
    )


def assert_rows_show_their_files(data, view=STILL):
    array = data.pixels[view.label].open()
    assert len(array) == len(data.labels)
    for file, location in enumerate(data.locations):
        streamed = dict(stream(Path(location), view, array.shape[1], None))
        for frame in np.flatnonzero(data.files == file):
            assert np.array_equal(array[frame], streamed[data.times[frame]])


def test_views_size_place_and_labels_change_no_other_key(tmp_path):
    rows = []
    for number in range(4):
        film(tmp_path / "a" / f"{number}: it's.mp4", action(scene(number), number, 20))
        rows.append(f"{number}: it's.mp4,{'fight' if number < 2 else 'calm'}\n")
    (tmp_path / "a/manifest.csv").write_text("path,label\n" + "".join(rows))
    first, both = opened(tmp_path / "a"), opened(tmp_path / "a", [STILL, Motion()])
    assert (first.key, first.pixels["still"], first.video) == (both.key, both.pixels["still"], True)
    assert_rows_show_their_files(both)
    assert_rows_show_their_files(both, Motion())

    shutil.copytree(tmp_path / "a", tmp_path / "b")
    moved = open_dataset(
        Dataset(path=tmp_path / "b", positive="fight"), Frames(size=16), [STILL], tmp_path / "c"
    )
    assert moved.key == first.key
    assert moved.pixels["still"] != first.pixels["still"]

    (tmp_path / "b/manifest.csv").write_text("path,label\n" + "".join(rows[::-1]).replace("fight", "calm", 1))
    relabelled = opened(tmp_path / "b")
    assert (relabelled.paths, relabelled.pixels) == (first.paths, first.pixels)
    assert relabelled.key != first.key


def test_a_change_that_keeps_size_and_date_is_noticed(tmp_path):
    path = save(picture_folders(tmp_path) / "fight/a.bmp", scene(100))
    before, status = opened(tmp_path), path.stat()
    os.utime(save(path, scene(101)), ns=(status.st_atime_ns, status.st_mtime_ns))
    after = opened(tmp_path)
    assert after.key != before.key
    assert_rows_show_their_files(after)


def test_a_kill_and_two_launches_at_once_decode_once_and_leave_nothing(tmp_path, own_cache):
    data = picture_folders(tmp_path / "data")
    killed = launch(tmp_path, data, "die")
    killed.communicate()  # Returns only when the decoders, which share the pipe, have gone too.
    assert killed.returncode == -signal.SIGKILL
    assert not list(own_cache.rglob("*.npy"))
    rivals = [launch(tmp_path, data) for _ in range(2)]
    assert sorted(rival.communicate()[0].count("decoded") for rival in rivals) == [0, 12]
    assert [rival.returncode for rival in rivals] == [0, 0]
    assert not list(own_cache.rglob("*.partial"))
    assert launch(tmp_path, data).communicate()[0] == "\n", (
        "a cached set needs no decoder and no heavy import"
    )
    assert_rows_show_their_files(opened(data))


def test_a_hung_or_crashed_decoder_costs_only_its_own_item():
    with Workers() as pool:
        slept = dict(pool.map(time.sleep, [0, 60, *[0] * 30], [5, 0.1, *[5] * 30]))
        crashed = dict(pool.map(os._exit, [3], [5]))
    assert "did not finish" in slept.pop(1).reason
    assert list(slept.values()) == [None] * 31
    assert crashed == {0: Failure("the decoder crashed (status 3)")}


def test_unreadable_files_are_named_and_too_many_refused(tmp_path):
    picture_folders(tmp_path, 15)
    (tmp_path / "calm/empty.mp4").touch()
    (tmp_path / "calm/gone.png").symlink_to("nowhere.png")
    (tmp_path / "fight/cut.png").write_bytes((tmp_path / "fight/1x.png").read_bytes()[:900])
    data = opened(tmp_path, [STILL, Motion()])
    assert data.findings["unreadable"] == ["calm/empty.mp4", "calm/gone.png", "fight/cut.png"]
    assert (list(data.pixels), data.video, len(data.labels)) == (["still"], False, 30)
    assert_rows_show_their_files(data)
    with pytest.raises(InputError, match=r"3 of 33 files cannot be read.*empty\.mp4"):
        opened(tmp_path, max_unreadable=0.09)


def test_an_image_past_the_pixel_limit_is_refused(tmp_path):
    Image.new("1", (9000, 9000)).save(picture_folders(tmp_path) / "calm/huge.png")
    with pytest.raises(InputError, match=r"huge\.png: more than 80,000,000 pixels"):
        opened(tmp_path)


def test_too_little_disk_is_said_before_decoding(tmp_path, own_cache, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=1000))
    with pytest.raises(InputError, match="the cache needs"):
        opened(picture_folders(tmp_path))
    assert not list(own_cache.rglob("*.np?"))


def test_timed_incidents_label_their_own_frames(tmp_path):
    film(tmp_path / "long.mp4", numbered(1000))
    rows = "path,label,start,end\nlong.mp4,fight,10,12\nlong.mp4,calm,,\nlong.mp4,fight,90,95\n"
    (tmp_path / "manifest.csv").write_text(rows)
    data = opened(tmp_path, frames=Frames(size=48))
    numbers = np.array([number_of(picture) for picture in data.pixels["still"].open()])
    assert np.array_equal(data.labels, (numbers >= 250) & (numbers < 300))
    assert (data.labels.sum(), data.clips.max(), data.groups.max()) == (10, 4, 0)
    assert any("start after their video ends" in warning for warning in data.findings["warnings"])


def test_digits_are_small_grey_and_ungrouped_and_reopen_without_decoders(monkeypatch):
    data = open_dataset(Dataset(digits=(8, 3)), Frames(), [STILL])
    assert (data.class_names, data.labels.sum(), data.findings["groups"]) == (("8", "3"), 183, 357)
    assert data.pixels["still"].open().shape == (357, 8, 8, 1)
    monkeypatch.delattr(workers, "_Worker")
    assert open_dataset(Dataset(digits=(8, 3)), Frames(), [STILL]).key == data.key


def test_unlabelled_footage(tmp_path):
    data = open_unlabelled([picture_folders(tmp_path, 2)], Frames(size=16), [STILL])
    assert data.labels.tolist() == [0] * 4
    assert set(data.paths) == set(map(str, tmp_path.rglob("*.png")))


def test_inspect_finds_copies_and_shortcuts_among_three_classes(tmp_path):
    for number in range(45):
        save(tmp_path / "data" / "abc"[number % 3] / f"{number}x.png", scene(number, 40 + 8 * (number % 3)))
    shutil.copy(tmp_path / "data/a/0x.png", tmp_path / "data/b/copy.png")
    result = inspect_path(tmp_path / "data", sheet=tmp_path / "sheet.png")
    found = result.as_json()
    assert [found[key] for key in ("files", "groups", "duplicates", "unreadable")] == [45, 45, 1, []]
    assert found["classes"] == {"a": 15, "b": 15, "c": 15}
    assert found["opposite_labels"] == [["a/0x.png", "b/copy.png"]]
    assert "The resolution alone tells the class" in result.text
    with Image.open(tmp_path / "sheet.png") as sheet:
        assert np.asarray(sheet).std() > 30
    with pytest.raises(InputError, match="unknown layout"):
        inspect_path(tmp_path / "data", layout="hokey")

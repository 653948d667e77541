import gzip
import shutil
from pathlib import Path

import av
import numpy as np
import pytest
from made_footage import action, film, opened, picture_folders, save, scene
from PIL import Image

from skewgrid.imagesets.copies import copies_between
from skewgrid.imagesets.dataset import Dataset, Frames
from skewgrid.imagesets.load import open_dataset
from skewgrid.imagesets.splits import Split, split

FASHION = Path("/usr/share/datasets/fashion-mnist")


def groups_by_name(data):
    return {data.paths[file]: group for file, group in zip(data.files, data.groups, strict=True)}


def together(data, truth):
    """The share of pairs of frames from one true clip that are in one group."""
    clips = np.unique([truth[path] for path in data.paths], return_inverse=True)[1]
    pairs = np.triu(clips[:, None] == clips, 1)
    return (data.groups[:, None] == data.groups)[pairs].mean()


def assert_splits_well(data):
    parts = split(data, Split(), 0)
    assert len(parts.train) + len(parts.validation) + len(parts.test) == len(data.labels)
    assert np.bincount(data.labels[parts.test]) / np.bincount(data.labels) == pytest.approx(
        [0.2] * 2, abs=0.05
    )


def extract(root, clips):
    """Frames in two flat folders, under numbers that say nothing."""
    truth, numbers = {}, iter(np.random.default_rng(0).permutation(100_000))
    for clip, (label, frames) in enumerate(clips):
        for frame in frames:
            name = f"{label}/{next(numbers)}.jpg"
            truth[name] = clip
            save(root / name, frame)
    return truth


def test_reencoded_resized_and_overlapping_videos_share_a_group(tmp_path):
    for number in range(12):
        film(tmp_path / ("calm", "fight")[number % 2] / f"{number}.mp4", action(scene(number), number, 20))
    frames = list(action(scene(0), 0, 20))
    film(tmp_path / "calm/small.avi", [frame[::2, ::2] for frame in frames], codec="mpeg4")
    film(tmp_path / "fight/cut.mp4", list(action(scene(1), 1, 20))[8:])
    shutil.copy(tmp_path / "fight/3.mp4", tmp_path / "fight/same.mp4")
    data = opened(tmp_path)
    groups = groups_by_name(data)
    assert (data.findings["groups"], data.findings["duplicates"], len(groups)) == (12, 1, 14)
    assert groups["calm/small.avi"] == groups["calm/0.mp4"]
    assert groups["fight/cut.mp4"] == groups["fight/1.mp4"]
    assert opened(tmp_path, group_similar=False).findings["groups"] == 14


@pytest.mark.parametrize("form", ["V_{video}_frame{frame:04}.png", "video {video}/frame{frame}.png"])
def test_names_hold_frames_together_across_cuts(tmp_path, form):
    for number in range(32):
        name = form.format(video=number // 4, frame=number % 4)
        save(tmp_path / ("calm", "fight")[number // 16] / name, scene(number))
    assert np.bincount(opened(tmp_path).groups).tolist() == [4] * 8


def test_numbered_photographs_are_not_taken_for_videos(tmp_path):
    for number in range(64):
        save(tmp_path / ("calm", "fight")[number % 2] / f"kind{number % 8}_{number:03}.png", scene(number))
    assert opened(tmp_path).findings["groups"] == 64


@pytest.mark.parametrize(("clips", "frames"), [(60, 10), (20, 60)])
def test_one_fixed_camera_splits_and_its_events_stay_whole(tmp_path, clips, frames):
    events = [(("calm", "fight")[number % 2], action(scene(0), number, frames)) for number in range(clips)]
    truth = extract(tmp_path, events)
    data = opened(tmp_path)
    assert together(data, truth) > 0.9
    assert_splits_well(data)


def test_a_rare_class_from_one_camera_and_an_empty_scene_both_split(tmp_path):
    rng = np.random.default_rng(0)
    empty = [
        ("calm", [(scene(0) + rng.normal(0, 2, (64, 64, 3))).clip(0, 255).astype(np.uint8)])
        for _ in range(200)
    ]
    extract(tmp_path, empty + [("fight", action(scene(1), number, 1)) for number in range(20)])
    assert_splits_well(opened(tmp_path))


def test_days_of_one_camera_keep_the_groups_that_the_user_gave(tmp_path):
    truth = extract(tmp_path, [(("calm", "fight")[at % 2], action(scene(0), at, 5)) for at in range(8)])
    rows = [f"{name},{name.partition('/')[0]},day{clip // 2}\n" for name, clip in truth.items()]
    (tmp_path / "manifest.csv").write_text("path,label,group\n" + "".join(rows))
    assert opened(tmp_path).findings["groups"] == 4


def test_copies_across_an_official_split_leave_training(tmp_path):
    picture_folders(tmp_path / "train", 8)
    picture_folders(tmp_path / "test", 2, first=50)
    shutil.copy(tmp_path / "test/calm/50x.png", tmp_path / "train/calm/identical.png")
    save(tmp_path / "train/fight/smaller.jpg", scene(51, 48))
    data = opened(tmp_path)
    parts = split(data, Split(), 0)
    fitted = {data.paths[file] for file in data.files[np.concatenate([parts.train, parts.validation])]}
    assert (len(fitted), len(parts.test)) == (16, 4)
    assert fitted.isdisjoint({"train/calm/identical.png", "train/fight/smaller.jpg"})
    assert "2 files share footage" in data.findings["warnings"][-1]


def test_copies_between_data_sets(tmp_path):
    picture_folders(tmp_path / "b", first=50)
    for seed in (0, 2):
        save(tmp_path / f"b/calm/smaller{seed}x.jpg", scene(seed, 48))
    shutil.copy(picture_folders(tmp_path / "a") / "fight/1x.png", tmp_path / "b/fight/identical.png")
    a, b = opened(tmp_path / "a"), opened(tmp_path / "b")
    trained = np.flatnonzero(np.array(a.paths) != "calm/2x.png")
    assert set(np.array(b.paths)[copies_between(a, trained, b)]) == {
        "calm/smaller0x.jpg",
        "fight/identical.png",
    }


def test_pairs_of_digits_share_only_their_common_digit():
    a, b = (open_dataset(Dataset(digits=pair), Frames(), []) for pair in ((3, 8), (8, 9)))
    assert np.array_equal(copies_between(a, np.arange(len(a.labels)), b), b.labels == 0)


def test_the_fights_keep_their_sources_and_their_extracted_frames_regroup(tmp_path, real_fights):
    data = opened(real_fights)
    assert (data.findings["groups"], data.findings["classes"]) == (46, {"noFight": 150, "fight": 150})
    assert_splits_well(data)

    def frames(path):
        with av.open(str(path)) as container:
            return [frame.to_ndarray(format="rgb24") for frame in list(container.decode(video=0))[::10]]

    truth = extract(
        tmp_path, ((path.parent.name, frames(path)) for path in sorted(real_fights.glob("*/*.mp4")))
    )
    extracted = opened(tmp_path)
    assert together(extracted, truth) > 0.97
    assert extracted.findings["largest_group"] < len(truth) / 15
    assert_splits_well(extracted)


@pytest.mark.skipif(not FASHION.is_dir(), reason="Debian's dataset-fashion-mnist is not installed")
@pytest.mark.parametrize("side", [28, 64])
def test_look_alike_garments_do_not_chain(tmp_path, side):
    images, labels = (
        np.frombuffer(
            gzip.decompress((FASHION / f"t10k-{kind}-ubyte.gz").read_bytes()), np.uint8, offset=offset
        )
        for kind, offset in (("images-idx3", 16), ("labels-idx1", 8))
    )
    for number in np.flatnonzero(np.isin(labels, [0, 6]))[:1200]:
        picture = Image.fromarray(images.reshape(-1, 28, 28)[number]).resize((side, side))
        save(tmp_path / str(labels[number]) / f"{number}.png", np.asarray(picture))
    data = opened(tmp_path, positive=6)
    assert data.findings["files"] == 1200
    assert data.findings["groups"] > 1080
    assert_splits_well(data)

import shutil

import numpy as np
import pandas as pd
import pytest
import yaml
from detectors import FAMILIES, clips, film, video_study
from PIL import Image

from harness import tiny_study
from skewgrid.grid.cli import main
from skewgrid.grid.query import query
from skewgrid.imagesets.dataset import Dataset, Frames
from skewgrid.imagesets.load import open_dataset
from skewgrid.imagesets.options import InputError
from skewgrid.imagesets.views import Still


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    """Labelled clips, and footage of 8 clips: a recording of 6, a short video, and a labelled one's copy."""
    root = tmp_path_factory.mktemp("query")
    clips(root / "clips", each=4)
    film(root / "footage/gate.mp4", 12, [(4, 8)], seed=50)
    film(root / "footage/=short.mp4", 1, seed=51)
    shutil.copy(root / "clips/fight/f0x.mp4", root / "footage/renamed.mp4")
    (root / "footage/broken.mp4").write_text("not a video")
    for family in FAMILIES:
        (root / f"{family}.yaml").write_text(yaml.safe_dump(video_study(root / "clips", family)))
    return root


def fill(manifest, label):
    table = pd.read_csv(manifest)
    table["label"] = [label(row) for row in table.itertuples()]
    table.to_csv(manifest, index=False)
    return manifest


def test_the_filled_manifest_is_a_data_set_of_the_clips_offered(root, tmp_path, capsys):
    assert main([*map(str, ("query", root / "linear.yaml", root / "footage", "--out", tmp_path))]) == 0
    said = capsys.readouterr().out
    assert "7 of 7 unlabelled clips" in said
    assert "broken.mp4" in said
    assert "renamed" not in (tmp_path / "manifest.csv").read_text()
    with Image.open(tmp_path / "contact-sheet.png") as sheet:
        assert sheet.height > sheet.width
    fill(tmp_path / "manifest.csv", lambda row: "fight" if 4 <= row.start < 8 else "calm")
    data = open_dataset(Dataset(path=tmp_path, positive="fight"), Frames(size=16, per_clip=2), [Still()])
    assert (data.class_names, len(set(data.clips))) == (("calm", "fight"), 7)
    np.testing.assert_allclose(data.times[data.labels == 1], [4.5, 5.5, 6.5, 7.5])


def test_later_rounds_offer_nothing_twice_even_after_a_round_of_one_label(root, tmp_path):
    rounds, offers = [], []
    for number in range(2):
        done = query(root / "linear.yaml", root / "footage", tmp_path / str(number), also=rounds, count=4)
        rounds.append(fill(done.manifest, lambda _: "calm"))
        offers += done.offers
    assert len(offers) == len(set(offers)) == 7
    with pytest.raises(InputError, match="labelled already"):
        query(root / "linear.yaml", root / "footage", tmp_path / "last", also=rounds)


@pytest.mark.parametrize(
    ("family", "rule"), [("forest", "hale"), ("network", "margin"), ("clip", "k_center")]
)
def test_every_family_can_ask(root, tmp_path, family, rule):
    offers = query(root / f"{family}.yaml", root / "footage", tmp_path, rule=rule, count=3).offers
    assert len(set(offers)) == len(pd.read_csv(tmp_path / "manifest.csv")) == 3


def test_images_margin_and_a_start_with_one_class(tmp_path):
    random = np.random.default_rng(0)
    shades = {
        f"data/{name}/{name}{letter}": shade
        for name, shade in (("dark", 40), ("light", 210))
        for letter in "abcdef"
    }
    halves = np.repeat([40, 210], 8)[:, None, None]
    for name, shade in (shades | {"=new/dark": 40, "=new/between": halves, "=new/light": 210}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(random.normal(shade, 3, (16, 16, 3)).astype(np.uint8)).save(tmp_path / f"{name}.png")
    study = tiny_study(datasets=[{"path": "data", "positive": "light"}], architectures=[FAMILIES["linear"]])
    (tmp_path / "study.yaml").write_text(yaml.safe_dump(study))
    done = query(tmp_path / "study.yaml", tmp_path / "=new", tmp_path / "first", rule="margin", count=1)
    assert done.manifest.read_text().splitlines()[1] == "../=new/between.png,,,,"

    shutil.rmtree(tmp_path / "data/light")
    done = query(tmp_path / "study.yaml", tmp_path / "=new", tmp_path / "second", count=1)
    assert [offer.path.name for offer in done.offers] == ["light.png"]
    assert "k_center chose in place of badge" in done.text


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rule": "margn"}, 'Did you mean "margin"'),
        ({"rule": "hale"}, "votes of a forest"),
        ({"count": 0}, "--count"),
    ],
)
def test_mistakes_are_named(root, tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        query(root / "linear.yaml", root / "footage", tmp_path, **options)

"""Each tree has the shape and the traps of a published set. Listing opens no media, so files are empty."""

import pytest
from made_footage import touch
from pydantic import ValidationError

from skewgrid.imagesets.classes import catalogue
from skewgrid.imagesets.dataset import Dataset
from skewgrid.imagesets.entries import Span
from skewgrid.imagesets.layouts import LAYOUTS
from skewgrid.imagesets.options import InputError

# File: label, group, official part. None is left out.
TREES = {
    "airtlab": {
        "violence-detection-dataset/violent/cam1/1.mp4": (1, "violent/1", ""),
        "violence-detection-dataset/violent/cam2/1.mp4": (1, "violent/1", ""),
        "violence-detection-dataset/non-violent/cam1/1.mp4": (0, "non-violent/1", ""),
        "violence-detection-dataset/non-violent/cam2/1.mp4": (0, "non-violent/1", ""),
    },
    "rwf2000": {
        "train/Fight/-1l5631l3fg_0.avi": (1, "-1l5631l3fg", "train"),
        "train/NonFight/-1l5631l3fg_12.avi": (0, "-1l5631l3fg", "train"),
        "train/Train_Fight/_2RY_nSFPD_U_3.avi": (1, "_2RY_nSFPD_U", "train"),
        "val/Fight/a, \"b\" 'c' σÑ│_1.avi": (1, "a, \"b\" 'c' σÑ│", "test"),
        "val/Val_NonFight/ZCUy99AN_0.avi": (0, "ZCUy99AN", "test"),
    },
    "rlvs": {
        "Real Life Violence Dataset/Violence/V_1.mp4": (1, "", ""),
        "Real Life Violence Dataset/NonViolence/NV_1.avi": (0, "", ""),
        "real life violence situations/Real Life Violence Dataset/Violence/V_1.mp4": (1, "", ""),
    },
    "ubi_fights": {
        "videos/fight/F_0_1_0_0_0.mp4": (1, "F_0_1_0_0_0", ""),
        "videos/normal/N_1_0_0_1_0.mp4": (0, "N_1_0_0_1_0", ""),
    },
    "ucf_crime": {
        "Train/Abuse/Abuse001_x264_100.png": (1, "Abuse001", "train"),
        "Train/Abuse/Abuse001_x264_110.png": (1, "Abuse001", "train"),
        "Test/RoadAccidents/RoadAccidents002_x264_0.png": (1, "RoadAccidents002", "test"),
        "Train/NormalVideos/Normal_Videos001_x264_10.png": (0, "Normal_Videos001", "train"),
        "Test/NormalVideos/Normal_Videos_003_x264_0.png": (0, "Normal_Videos_003", "test"),
    },
    "scvd": {
        "SCVD/SCVD_converted/Train/Normal/n001_converted.avi": (0, "", "train"),
        "SCVD/SCVD_converted/Train/Violence/v001_converted.avi": (1, "", "train"),
        "SCVD/SCVD_converted/Test/Weaponized/w001_converted.avi": (1, "", "test"),
        "SCVD/SCVD_converted_sec_split/Train/Normal/n001_1.avi": None,
    },
    "hockey": {
        "fi1_xvid.avi": (1, "", ""),
        "no1_xvid.avi": (0, "", ""),
        "no12_xvid.avi": (0, "", ""),
        "no402_xvid.mpg.avi": (0, "", ""),
    },
    "movies": {
        "Peliculas/fights/newfi1.avi": (1, "", ""),
        "Peliculas/noFights/1.mpg": (0, "", ""),
        "Peliculas/noFights/2.MP4": (0, "", ""),
    },
    "violent_flows": {
        "1/Violence/riot__Big_fight__bob__a-B_c1D2e3F.avi": (1, "a-B_c1D2e3F", ""),
        "2/NonViolence/crowd__Song__al___aB__c1D2e3.avi": (0, "_aB__c1D2e3", ""),
        "2/NonViolence/crowd__A_long_title_that_was_cu.avi": (0, "crowd__A_long_title_that_was_cu", ""),
    },
}


def read(path, **options):
    found = catalogue(Dataset(path=path, **options))
    return {one.name: (found.classes.index(one.label), one.group, one.part) for one in found.entries}


@pytest.mark.parametrize("named", [True, False])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_known_tree_gives_labels_groups_and_parts(tmp_path, layout, named):
    tree = {f"download/{name}": expected for name, expected in TREES[layout].items()}
    found = read(touch(tmp_path, *tree), layout=layout if named else None)
    assert found == {name: expected for name, expected in tree.items() if expected}


def test_ubi_fights_reads_frame_flags_and_both_forms_of_test_list(tmp_path):
    touch(tmp_path, *TREES["ubi_fights"], "videos/normal/N_2_0_0_1_0.mp4", "annotation/N_1_0_0_1_0.csv")
    (tmp_path / "annotation/F_0_1_0_0_0.csv").write_text("0\r\n1\r\n1\r\n0\r\n1\r\n")
    (tmp_path / "test_videos.csv").write_text("F_0_1_0_0_0\nN_2_0_0_1_0.mp4\n")
    fight, *calm = catalogue(Dataset(path=tmp_path)).entries
    assert (fight.label, fight.spans) == ("normal", (Span("fight", 1, 3, True), Span("fight", 4, 5, True)))
    assert [one.part for one in (fight, *calm)] == ["test", "train", "test"]


def test_ucf_crime_matches_lists_by_base_name_and_leaves_classes_out(tmp_path):
    crimes = ["Abuse/Abuse001", "Abuse/Abuse028", "Arson/Arson007"]
    touch(tmp_path, *(f"Anomaly-Videos-Part-1/{name}_x264.mp4" for name in crimes))
    touch(tmp_path, "Testing_Normal_Videos/Normal_Videos_003_x264.mp4")
    (tmp_path / "Anomaly_Test.txt").write_text("Abuse/Abuse028_x264.mp4\nOther/Normal_Videos_003_x264.mp4\n")
    (tmp_path / "Temporal_Anomaly_Annotation.txt").write_text(
        "Abuse028_x264.mp4  Abuse  165  240  -1  -1\nArson007_x264.mp4  Arson  1  9  20  30  \n"
        "Normal_Videos_003_x264.mp4  Normal  -1  -1  -1  -1\n"
    )
    found = catalogue(Dataset(path=tmp_path, positive="abuse"))
    assert [(one.label, one.part, one.spans) for one in found.entries] == [
        ("Abuse", "train", ()),
        ("Normal", "test", (Span("Abuse", 164, 240, True),)),
        ("Normal", "test", ()),
    ]


def test_a_layout_of_ones_own(tmp_path):
    layout = {"pattern": r"(?P<site>\w+)/(?P<day>\d+)-(?P<label>ok|bad)", "group": "{site} {day}"}
    found = read(touch(tmp_path, "n/1-ok.png", "n/1-bad.png", "logo.png"), layout=layout, positive="bad")
    assert found == {"n/1-bad.png": (1, "n 1", ""), "n/1-ok.png": (0, "n 1", "")}


def test_class_folders_among_wrappings_parts_links_and_litter(tmp_path):
    wanted = {
        "set/Train/Fight/a b'ü.JPG": (1, "", "train"),
        "set/Train/calm/deep/1.png": (0, "", "train"),
        "set/valid/calm/2.png": (0, "", "validation"),
        "set/test/calm/3.png": (0, "", "test"),
    }
    litter = [".DS_Store", "set/Train/calm/Thumbs.db", "set/Train/calm/._1.png", "__MACOSX/set/a/1.png"]
    root = touch(tmp_path / "data", *wanted, *litter, "preview.png")
    (root / "set/test/fight").symlink_to(touch(tmp_path / "elsewhere", "4.png"))
    (root / "set/test/calm/loop").symlink_to(root)
    assert read(root, positive="fight") == wanted | {"set/test/fight/4.png": (1, "", "test")}


def test_masks_are_left_out_but_a_class_called_mask_is_not(tmp_path):
    touch(
        tmp_path / "a", "yes/1.jpg", "yes/1_mask.png", "no/images/2.jpg", "no/masks/2.png", "no/3-overlay.png"
    )
    found = catalogue(Dataset(path=tmp_path / "a", exclude="*-OVERLAY.*"))
    assert [one.name for one in found.entries] == ["no/images/2.jpg", "yes/1.jpg"]
    assert "2 pictures are named like the masks" in found.warnings[0]
    assert len(read(touch(tmp_path / "b", "mask/1.png", "no_mask/1.png", "mask/2_mask.png"))) == 3


def test_classes_merge_and_drop_out(tmp_path):
    touch(tmp_path, "a/1.png", "b/1.png", "c/1.png", "d/1.png")
    found = catalogue(Dataset(path=tmp_path, positive=["a", "b"], negative="c"))
    assert (found.classes, len(found.entries)) == (("c", "a+b"), 3)
    assert catalogue(Dataset(path=tmp_path, positive="a")).classes == ("b+c+d", "a")


def test_sources_bring_their_own_classes_and_parts(tmp_path):
    touch(tmp_path, "one/fight/1.png", "one/calm/1.png", "two/Violence/1.png", "two/NonViolence/1.png")
    sources = [{"path": "one", "positive": "fight", "part": "base"}, {"path": "two", "part": "test"}]
    dataset = Dataset.model_validate({"sources": sources}).relative_to(tmp_path)
    found = catalogue(dataset)
    assert (dataset.name, found.classes) == ("one+two", ("NonViolence+calm", "Violence+fight"))
    assert [one.part for one in found.entries] == ["base", "base", "test", "test"]


def test_the_cap_per_class_is_seeded_and_nested(tmp_path):
    touch(tmp_path, *(f"{label}/{number}.png" for label in "01" for number in range(20)))
    few, more = (set(read(tmp_path, max_per_class=most)) for most in (3, 8))
    assert (len(few), len(more)) == (6, 16)
    assert few < more
    assert few != set(read(tmp_path, max_per_class=3, sample_seed=1))


@pytest.mark.parametrize(
    ("names", "positive", "message"),
    [
        ([], "fight", "does not exist"),
        (["notes.txt"], "fight", "no image or video"),
        (["1.png"], "fight", "no class folders"),
        (["train/1.png", "test/1.png"], "train", "no class folders"),
        (["fight/1.png", "calm/notes.txt"], "fight", "negative class is empty"),
        (["fight/1.png", "calm/1.png"], "fihgt", 'Did you mean "fight"'),
        (["fight/1.png", "fihgt/1.png", "calm/1.png"], "fight", "resembles 'fight'"),
        (["fight/1.png", "calm/1.png"], None, "say which class is `positive`"),
    ],
)
def test_unusable_folders_are_refused(tmp_path, names, positive, message):
    with pytest.raises(InputError, match=message):
        read(touch(tmp_path / "data", *names), positive=positive)


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({}, "exactly one of"),
        ({"path": "a", "digits": [1, 2]}, "exactly one of"),
        ({"digits": [1, 1]}, "two different"),
        ({"path": "a", "layout": "rwf200"}, 'Did you mean "rwf2000"'),
        ({"path": "a", "layout": {"pattern": "(.*)"}}, "a group named label"),
        ({"path": "a", "layout": {"pattern": "(?P<label>.)", "group": "{x}"}}, "named groups"),
    ],
)
def test_unusable_descriptions_are_refused(entry, message):
    with pytest.raises(ValidationError, match=message):
        Dataset.model_validate(entry)


def test_a_description_survives_json():
    dataset = Dataset.model_validate({"path": "a/manifest.csv", "layout": {"pattern": "(?P<label>.)"}})
    assert dataset.name == "a"
    assert Dataset.model_validate_json(dataset.model_dump_json()) == dataset

import json
import shutil
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from detectors import clips, film, video_study
from PIL import Image

from harness import run_here
from skewgrid.analysis.events import Alarm, Event, Tally, Truth
from skewgrid.grid.cli import main
from skewgrid.grid.export import export
from skewgrid.grid.predict import predict
from skewgrid.imagesets.options import InputError
from skewgrid.trainers.saved import load


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    root = tmp_path_factory.mktemp("predict")
    table, _ = run_here(root / "study", video_study(clips(root / "clips"), "linear", "clip"))
    return root, table.set_index("family")["key"]


@pytest.fixture(scope="module")
def model(study):
    return export(study[0] / "study", cell=study[1]["linear"], threshold=0.5).path


def spans(alarm, probabilities):
    times = np.arange(len(probabilities)) + 0.5
    return [(one.start, one.end) for one in alarm.events(times, np.array(probabilities), len(times))]


def test_events_on_both_sides_of_each_rule():
    p = [0.9, 0.9, 0.1, 0.1, 0.8, 0.5, 0.1, 0.1, 0.7]
    assert spans(Alarm(0.5, smooth=0, gap=1.9), p) == [(0, 2), (4, 5), (8, 9)]
    assert spans(Alarm(0.5, smooth=0, gap=2), p) == [(0, 5), (8, 9)]
    assert spans(Alarm(0.49, smooth=0, gap=0, shortest=2), p) == [(0, 2), (4, 6)]
    assert spans(Alarm(0.5, smooth=0, gap=0, shortest=2.1), p) == []
    assert spans(Alarm(0.5, smooth=2, gap=0), p) == [(0, 2)]


def test_incidents_and_false_alarms_by_hand():
    truth = Truth(incidents=[(100, 200), (1000, 1100)], calm=[(0, 100), (200, 1000), (1100, 2000)])
    events = [Event(start, end, 1, 1) for start, end in ((50, 100), (130, 140), (190, 240), (3000, 3100))]
    assert [truth.verdict(event) for event in events] == ["false alarm", "incident", "incident", "unlabelled"]
    tally = Tally()
    tally.add_events(events, truth)
    found = tally.as_json()
    assert (found["incidents"], found["caught"], found["median_delay_seconds"]) == (2, 1, 30)
    assert (found["false_alarms_per_hour"], found["calm_share_in_alarm"]) == (2, 0.05)


def test_a_recording_against_its_labels(model, tmp_path, capsys):
    film(tmp_path / "gate.1.mp4", 30, [(5, 9), (20, 23)], seed=50)
    (tmp_path / "labels.csv").write_text(
        "path,label,start,end\ngate.1.mp4,Fight,5,7\ngate.1.mp4,fight,7,9\ngate.1.mp4,fight,12,14\n"
    )
    out = tmp_path / "out"
    assert (
        main([*map(str, ("predict", model, tmp_path, "--labels", tmp_path / "labels.csv", "--out", out))])
        == 0
    )
    events, summary = pd.read_csv(out / "events.csv"), json.loads((out / "summary.json").read_text())
    np.testing.assert_allclose(events[["start", "end"]], [(5, 9), (20, 23)], atol=0.7)
    assert events["verdict"].tolist() == ["incident", "false alarm"]
    assert summary["evaluation"]["false_alarms_per_hour"] == pytest.approx(3600 / 24)
    assert "Incidents caught: 1 of 2." in capsys.readouterr().out
    frames, line = pd.read_csv(out / "frames.csv"), json.loads((out / "frames.jsonl").read_text())
    np.testing.assert_allclose(frames["time"], np.arange(150) / 5)
    np.testing.assert_allclose(frames["probability"], line["probabilities"], atol=1e-6)
    with Image.open(out / summary["videos"][0]["timeline"]) as picture:
        assert picture.width > 2 * picture.height


def test_unreadable_files_are_named_and_nothing_is_overwritten(model, study, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(study[0] / "clips/fight/f0x.mp4", "=1+1.mp4")
    Path("broken.mp4").write_text("not a video")
    Image.new("RGB", (20, 20)).save("still.png")
    done = predict(model, ["broken.mp4", "still.png", "=1+1.mp4"], timelines=False)
    assert list(done.summary["unreadable"]) == ["broken.mp4", "still.png"]
    assert "still.png: the motion view needs a video" in done.text
    for name in ("frames.csv", "events.csv"):
        assert set(pd.read_csv(done.folder / name)["path"]) == {"'=1+1.mp4"}
    assert predict(model, "=1+1.mp4", timelines=False).folder == tmp_path / "runs/predictions-2"
    with pytest.raises(InputError, match="nothing is overwritten"):
        predict(model, "=1+1.mp4", done.folder)
    with pytest.raises(InputError, match="No file could be read"):
        predict(model, "broken.mp4")


def test_mistakes_are_refused_before_anything_is_written(model, study, tmp_path):
    video = study[0] / "clips/calm/c0x.mp4"
    (tmp_path / "slip.csv").write_text(f"path,label\n{video},fihgt\n")
    for options, message in (
        ({"rate": "0"}, "above 0"),
        ({"smooth": float("nan")}, "--smooth"),
        ({"threshold": 2}, "from 0 to 1"),
        ({"labels": tmp_path / "slip.csv"}, "has the label fihgt"),
        ({"labels": study[0] / "clips", "positive": ["riot"]}, 'unknown class "riot"'),
    ):
        with pytest.raises(InputError, match=message):
            predict(model, video, tmp_path / "out", **options)
    with pytest.raises(InputError, match="labels none of the files"):
        predict(model, study[0] / "clips/fight", tmp_path / "out", labels=tmp_path / "slip.csv")
    assert not (tmp_path / "out").exists()


def test_a_clip_model_sees_a_long_video_in_windows_as_long_as_its_training_clips(study, tmp_path):
    detector = load(export(study[0] / "study", cell=study[1]["clip"]).path)
    (scored,) = detector.score([film(tmp_path / "long.mp4", 30, [(5, 9)])])
    np.testing.assert_allclose(scored.times, np.arange(150) / 5 + 0.1)
    windows = scored.logits[:, 1].reshape(30, 5)
    assert not np.ptp(windows, axis=1).any()
    assert windows[6, 0] != windows[20, 0]


def test_memory_does_not_grow_by_the_pixels_of_a_longer_video(model, tmp_path):
    detector, peaks = load(model), []
    for seconds in (10, 10, 100):
        video = film(tmp_path / f"{seconds}.mp4", seconds)
        tracemalloc.start()
        (scored,) = detector.score([video], None)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        assert len(scored.times) == 10 * seconds
    assert peaks[2] - peaks[1] < 900 * 16 * 16 * 3 / 3

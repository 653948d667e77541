import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from detectors import FAMILIES, FROZEN, clips, video_study
from PIL import Image
from safetensors.numpy import load_file

from harness import run_here, skewgrid, tiny_study
from skewgrid.analysis.metrics import best_threshold, probabilities
from skewgrid.grid.cli import main
from skewgrid.grid.export import export
from skewgrid.grid.flavor import _load_pyfunc
from skewgrid.grid.folder import Folder
from skewgrid.imagesets.options import InputError
from skewgrid.trainers.saved import load

PYFUNC = """
import sys, mlflow.pyfunc, pandas
out, *models = sys.argv[1:]
paths = sys.stdin.read().splitlines()
for number, model in enumerate(models):
    loaded = mlflow.pyfunc.load_model(model, model_config={"rate": "all"})
    loaded.predict(pandas.DataFrame({"path": paths})).to_csv(f"{out}/{number}.csv", index=False)
"""


def recorded(lab, key):
    """The study's test frames, with their probabilities."""
    (data,) = lab.plan.data.values()
    arrays = lab.folder.arrays(key)
    frames = arrays["test_frames"]
    paths = [data.locations[file] for file in data.files[frames]]
    return pd.DataFrame(
        {"path": paths, "time": data.times[frames], "study": probabilities(arrays["test_logits"])}
    )


def assert_reproduces(study, predicted, tolerance=1e-5):
    both = study.merge(predicted, how="left", on=["path", "time"])
    assert len(both) == len(study)
    assert np.ptp(study["study"]) > 10 * tolerance
    np.testing.assert_allclose(both["probability"], both["study"], atol=tolerance, rtol=0)


def scored(model, study):
    return _load_pyfunc(model, {"rate": "all", "device": "cpu"}).predict(study["path"].unique())


@pytest.fixture(scope="module")
def families(tmp_path_factory):
    root = tmp_path_factory.mktemp("families")
    table, lab = run_here(root / "study", video_study(clips(root / "clips"), *FAMILIES))
    assert (table["status"] == "finished").all(), table["reason"].tolist()
    return lab, {row.family: export(root / "study", cell=row.key) for row in table.itertuples()}


@pytest.fixture(scope="module")
def digits(tmp_path_factory):
    study = tiny_study(
        balance_percent=[10, "natural"],
        balancers=["none", "rus"],
        seeds=[0, 1],
        resources={"precision": "fp32"},
    )
    return run_here(tmp_path_factory.mktemp("digits"), study)


def test_every_family_reproduces_the_study_through_mlflow_in_a_fresh_process(families, tmp_path, monkeypatch):
    lab, models = families
    studies = [recorded(lab, model.key) for model in models.values()]
    copies = [shutil.copytree(model.path, tmp_path / family) for family, model in models.items()]
    monkeypatch.setenv("SKEWGRID_CACHE", str(tmp_path / "no cache"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    paths = "\n".join(studies[0]["path"].unique())
    subprocess.run(
        [sys.executable, "-P", "-c", PYFUNC, tmp_path, *copies], input=paths, text=True, check=True
    )
    for number, study in enumerate(studies):
        assert_reproduces(study, pd.read_csv(tmp_path / f"{number}.csv"))
    assert not (tmp_path / "no cache").exists()


def test_predict_reproduces_the_study_in_a_fresh_process_without_mlflow(families, tmp_path, monkeypatch):
    lab, models = families
    study = recorded(lab, models["forest"].key)
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    options = ("--rate", "all", "--no-timelines", "--out", tmp_path)
    done = skewgrid("predict", models["forest"].path, *study["path"].unique(), *options)
    assert_reproduces(study, pd.read_csv(tmp_path / "frames.csv"))
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "torch" in imported
    assert not {"mlflow", "ray", "optuna"} & imported


def test_real_clips_are_reproduced(real_fights, tmp_path):
    study = video_study(real_fights, "linear", frames={"size": 32, "per_clip": 3})
    study["datasets"][0] |= {"max_per_class": 10}
    _, lab = run_here(tmp_path, study)
    model = export(tmp_path)
    assert_reproduces(recorded(lab, model.key), scored(model.path, recorded(lab, model.key)))


def test_weights_that_were_not_kept_are_refitted_exactly(families):
    deviations = [model.deviation for model in families[1].values()]
    assert sorted(deviations, key=str) == [0, 0, 0, None]
    assert sum("fitted again" in model.text for model in families[1].values()) == 3


def test_a_model_holds_no_code_and_no_path_of_this_machine(families):
    lab, models = families
    files = [file for file in models["forest"].path.rglob("*") if file.is_file()]
    assert {file.suffix for file in files} == {"", ".json", ".safetensors", ".txt", ".yaml"}
    assert "frozen-0.safetensors" in {file.name for file in files}
    assert not any(str(lab.folder.path.parent.parent).encode() in file.read_bytes() for file in files)


def test_several_splits_are_listed_and_not_chosen_among(digits, capsys):
    assert main(["export", str(digits[1].folder.path), "--where", "seed=1"]) == 2
    listed = capsys.readouterr().err.splitlines()[1:]
    assert listed == ["  --where balance_percent=10", "  --where balance_percent=natural"]


def test_small_grey_images_and_the_choice_on_validation(digits):
    table, lab = digits
    rows = table[(table["seed"] == 1) & (table["balance_percent"] == "10")]
    model = export(lab.folder.path, where={"seed": 1, "balance_percent": 10.0})
    assert rows.set_index("key")["validation_g_mean"][model.key] == rows["validation_g_mean"].max()
    assert model.deviation is None
    assert model.path.is_relative_to(lab.folder.path)
    card, arrays = load(model.path).card, lab.folder.arrays(model.key)
    assert (card.side, card.channels, card.class_names) == (8, 1, ("3", "8"))
    validation = probabilities(arrays["validation_logits"])
    assert card.threshold == best_threshold(arrays["validation_labels"], validation)

    study = recorded(lab, model.key)
    assert_reproduces(study, scored(model.path, study))
    (data,) = lab.plan.data.values()
    pixels, pyfunc = data.pixels["still"].open()[arrays["test_frames"]], _load_pyfunc(model.path)
    for given in (pixels, pixels.repeat(3, axis=-1).astype(np.int64)):
        np.testing.assert_allclose(pyfunc.predict(given)["probability"], study["study"], atol=1e-5)
    large = np.random.default_rng(0).integers(0, 256, (30, 40, 3), np.uint8)
    Image.fromarray(large).save(file := model.path.parent / "large.png")
    from_file, from_pixels = pyfunc.predict([str(file)]), pyfunc.predict(large[None])
    assert from_file["probability"].tolist() == from_pixels["probability"].tolist()
    with pytest.raises(InputError, match="whole numbers from 0 to 255"):
        pyfunc.predict(pixels / 255)


def test_test_scores_change_no_choice_and_a_blind_study_shows_none(digits, tmp_path):
    table, lab = digits
    folder = Folder(shutil.copytree(lab.folder.path, tmp_path / "study"))
    rows = table[(table["seed"] == 0) & (table["balance_percent"] == "10")]
    best = rows.loc[rows["validation_brier"].idxmin(), "key"]
    for record in map(folder.record, rows["key"]):
        record.test = dict.fromkeys(record.test, 0.987654 if record.key == best else 0.0)
        folder.write_record(record, {})
    manifest = folder.manifest()
    manifest.blind = True
    folder.write_manifest(manifest)
    model = export(folder.path, where={"seed": 0, "balance_percent": 10}, metric="brier", threshold=0.25)
    assert model.key == best
    assert "Test" not in model.text
    assert "0.987654" not in (model.path / "data/detector/detector.json").read_text()
    assert load(model.path).card.threshold == 0.25


def test_kept_weights_need_neither_the_footage_nor_the_folders_place(tmp_path):
    from safetensors.torch import save_file
    from timm import create_model

    weights = create_model("test_resnet").state_dict()
    save_file(weights, tmp_path / "own.safetensors")
    linear = {"linear": FROZEN | {"weights": {"test_resnet": str(tmp_path / "own.safetensors")}}}
    study = video_study(clips(tmp_path / "clips"), architectures=[linear, FAMILIES["clip"]])
    table, _ = run_here(tmp_path / "study", study)
    shutil.rmtree(tmp_path / "clips")
    moved = (tmp_path / "study").rename(tmp_path / "moved")
    model = export(moved)
    assert model.key == table["key"][0]
    inside = load_file(model.path / "data/detector/frozen-0.safetensors")
    np.testing.assert_array_equal(inside["conv1.0.weight"], weights["conv1.0.weight"])
    with pytest.raises(InputError, match="needs the study's data"):
        export(moved, cell=table["key"][1])


def test_subsets_searches_and_rounds_are_refitted_and_base_models_are_kept(tmp_path):
    study = tiny_study(
        selectors=["all", "base", "pool"],
        search={"trials": 2, "parameters": {"learning_rate": {"low": 1e-3, "high": 1e-2}}},
        active={"rules": ["margin"], "budgets": [10, 20]},
        resources={"precision": "fp32", "keep_weights": False},
    )
    table, lab = run_here(tmp_path, study)
    stages = sorted(lab.folder.stages.rglob("*"))
    for wanted, deviation in (
        ("selector == 'base' and chosen.isna()", None),
        ("selector == 'pool' and chosen.notna()", 0),
        ("query == 'margin' and labels_percent == 20", 0),
    ):
        model = export(tmp_path, cell=table.query(wanted)["key"].iloc[0])
        assert model.deviation == deviation
        assert_reproduces(recorded(lab, model.key), scored(model.path, recorded(lab, model.key)))
    assert sorted(lab.folder.stages.rglob("*")) == stages


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cell": "zzz"}, "no cell has a key"),
        ({"where": {"sead": 0}}, 'Did you mean "seed"'),
        ({"where": {"seed": 7}}, "There are: 0, 1"),
        ({"where": {"seed": 0, "balance_percent": 10}, "metric": "gmean"}, 'Did you mean "g_mean"'),
        ({"where": {"seed": 0, "balance_percent": 10}, "out": Path(__file__).parent}, "already exists"),
        ({"threshold": 50}, "from 0 to 1"),
    ],
)
def test_mistakes_are_named(digits, options, message):
    with pytest.raises(InputError, match=message):
        export(digits[1].folder.path, **options)


def test_a_damaged_or_newer_model_is_refused(families, tmp_path):
    lab, models = families
    folder = shutil.copytree(models["linear"].path, tmp_path / "model") / "data/detector"
    card = json.loads((folder / "detector.json").read_text())
    (folder / "frozen-0.safetensors").write_bytes(b"cut short")
    with pytest.raises(InputError, match="is damaged"):
        load(tmp_path / "model")
    card["blueprint"]["frozen"][0]["name"] = "net_of_a_later_timm"
    for changed, message in ((card, "does not have"), (card | {"format": 99}, "has format 99")):
        (folder / "detector.json").write_text(json.dumps(changed))
        with pytest.raises(InputError, match=message):
            load(tmp_path / "model")
    with pytest.raises(InputError, match="is a study folder"):
        load(lab.folder.path)

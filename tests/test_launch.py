"""Through the real command line, Ray Tune and MLflow."""

import json
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import optuna
import pandas as pd
import pytest
import yaml

from harness import SKEWGRID, TINY, mlflow_runs, results, run_here, skewgrid, tiny_study, write_study
from skewgrid.grid.study_file import read_study

ROOT = Path(__file__).parent.parent
STUDY = {
    "datasets": [{"digits": pair} for pair in ([3, 8], [1, 8], [5, 9])],
    "balance_percent": [20],
    "balancers": ["none", "smote", "augment"],
    "training": {"epochs": 2, "learning_rate": 3e-3, "dropout": 0.2},
}


def scores(table):
    return table.set_index("key").sort_index()[["g_mean", "brier", "validation_brier", "samples"]]


@pytest.fixture(scope="module")
def launched(tmp_path_factory):
    folder = tmp_path_factory.mktemp("launch")
    study = write_study(folder, **STUDY, resources={"workers": 2}, report={})
    command = [sys.executable, ROOT / "grid" / "launch.py", study, "--out", folder / "out"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600, check=False, cwd=ROOT)
    assert done.returncode == 0, done.stderr
    return folder / "out", done


def test_a_launch_ends_in_tests_a_table_and_a_report(launched):
    out, done = launched
    assert all(word in done.stdout for word in ("Friedman", "Holm", "Shaffer"))
    assert "cells: 9 of 9" in done.stderr and "\x1b" not in done.stderr and "Ray" not in done.stderr
    fixed = "dataset balance_percent balancer architecture selector sigma view seed fold split_by"
    assert results(out).columns[:14].tolist() == [*fixed.split(), "key", "status", "reason", "g_mean"]
    assert "smote" in (out / "report.html").read_text() and list(out.glob("report/figures/*.pdf"))
    assert len(list(out.glob("weights/*"))) == 3


def test_mlflow_has_one_whole_run_for_each_cell(launched, tmp_path):
    out, _ = launched
    client, runs = mlflow_runs(out)
    table = results(out).set_index("key")
    assert sorted(run.data.tags["key"] for run in runs) == sorted(table.index)
    for run in runs:
        row = table.loc[run.data.tags["key"]]
        assert run.info.status == "FINISHED" and run.data.params["balancer"] == row.balancer
        assert run.data.metrics["g_mean"] == pytest.approx(row.g_mean) and run.data.metrics["fit_seconds"] > 0
    assert {"skewgrid.torch", "skewgrid.hardware", "skewgrid.data"} <= run.data.tags.keys()
    assert len(client.get_metric_history(run.info.run_id, "epoch/train_loss")) == 2
    saved = np.load(client.download_artifacts(run.info.run_id, "predictions.npz", str(tmp_path)))
    assert np.mean(saved["test_logits"].argmax(axis=1) == saved["test_labels"]) == pytest.approx(row.accuracy)
    (report,) = mlflow_runs(out, "tiny report")[1]
    assert "report.html" in [artifact.path for artifact in client.list_artifacts(report.info.run_id)]


def test_the_number_of_workers_and_the_order_change_no_metric(launched, tmp_path):
    backwards = STUDY | {"balancers": STUDY["balancers"][::-1]}
    alone, _ = run_here(tmp_path, tiny_study(**backwards))
    pd.testing.assert_frame_equal(scores(alone), scores(results(launched[0])), rtol=1e-12)


def test_a_second_launch_trains_nothing_and_a_new_seed_only_itself(launched, tmp_path):
    out = Path(shutil.copytree(launched[0], tmp_path / "out"))
    study = write_study(tmp_path, **STUDY)
    assert "Nothing was trained." in skewgrid("run", study, "--out", out).stderr
    write_study(tmp_path, **STUDY, seeds=[0, 1])
    assert "18 cells, 9 done, 9 to run" in skewgrid("plan", study, "--out", out).stdout
    assert "Stages run: 3 balance, 9 fit." in skewgrid("run", study, "--out", out).stderr
    assert len(mlflow_runs(out)[1]) == len(results(out)) == 18


def test_report_and_compare_on_a_study_folder(launched, tmp_path):
    out = Path(shutil.copytree(launched[0], tmp_path / "out"))
    text = skewgrid("report", out, "--metric", "roc_auc", "--no-pictures").stdout
    assert "AUC" in text and "footage" not in text
    compared = json.loads(
        skewgrid(
            "compare",
            out / "results.csv",
            "--json",
            "--method",
            "balancer",
            "--block",
            "dataset",
            "--value",
            "g_mean",
        ).stdout
    )
    ranks = (
        results(out).pivot(index="dataset", columns="balancer", values="g_mean").rank(axis=1, ascending=False)
    )
    assert compared["mean_ranks"] == pytest.approx(ranks.mean().to_dict())


def test_plug_ins_skips_failures_and_blindness(tmp_path):
    page = (ROOT / "docs" / "extending.md").read_text()
    code, example = (re.search(rf"```{kind}\n(.*?)```", page, re.DOTALL)[1] for kind in ("python", "yaml"))
    broken = "class Broken(Balancer):\n name = 'broken'\n def balance(self, rows, context):\n  1 / 0\n"
    (tmp_path / "my_methods.py").write_text(code + broken)
    (tmp_path / "mine-1.dist-info").mkdir()
    (tmp_path / "mine-1.dist-info" / "METADATA").write_text("Name: mine\nVersion: 1\n")
    (tmp_path / "mine-1.dist-info" / "entry_points.txt").write_text(
        "[skewgrid.balancers]\nbroken = my_methods:Broken\n"
    )
    changes = yaml.safe_load(example)
    changes["balancers"].append("broken")
    diverging = {"test_efficientnet": {"pretrained": False, "training": {"learning_rate": 1e38}}}
    study = write_study(tmp_path, **changes, views=["still", "motion"], architectures=[TINY, diverging])

    done = skewgrid("run", study, "--out", tmp_path / "out", "--blind", expect=1)
    table = results(tmp_path / "out")
    assert set(table.status[table.view == "motion"]) == {"skipped"}
    table = table[table.view == "still"]
    sound = table.architecture.str.startswith("test_resnet")
    own = table[sound & (table.balancer == "repeat_darkest(count=3)")].set_index("selector")
    assert own.status.to_dict() == dict.fromkeys(["all", "mistakes", "random as mistakes"], "finished")
    assert own.samples["all"] == 2 * (own.train_frames - own.train_positives)["all"]
    assert set(table.status[~sound]) == {"failed"} and table.reason[~sound].str.contains("not finite").any()

    client, runs = mlflow_runs(tmp_path / "out")
    failed = next(run for run in runs if "ZeroDivisionError" in run.data.tags.get("reason", ""))
    assert failed.info.status == "FAILED" and "ZeroDivisionError" in done.stderr
    assert (
        "1 / 0"
        in Path(client.download_artifacts(failed.info.run_id, "traceback.txt", str(tmp_path))).read_text()
    )
    finished = next(run for run in runs if run.info.status == "FINISHED")
    assert "g_mean" not in table and "g_mean" not in finished.data.metrics
    saved = np.load(client.download_artifacts(finished.info.run_id, "predictions.npz", str(tmp_path)))
    assert "validation_logits" in saved and "test_logits" not in saved

    write_study(tmp_path, **changes | {"balancers": changes["balancers"][:1]})
    assert "Nothing was trained." in skewgrid("run", study, "--out", tmp_path / "out").stderr
    finished = [run for run in mlflow_runs(tmp_path / "out")[1] if run.info.status == "FINISHED"]
    assert sum("g_mean" in run.data.metrics for run in finished) == len(results(tmp_path / "out").g_mean) == 3


def test_an_edited_plug_in_gets_other_keys(tmp_path):
    from skewgrid.imagesets.keys import content_key

    keys = set()
    for edit in ("", "# edited"):
        code = "from skewgrid.balancers.none import NoBalancer\nclass Mine(NoBalancer):\n    name = 'mine'\n"
        (tmp_path / "edited_plug_in.py").write_text(code + edit)
        keys.add(
            content_key(read_study(write_study(tmp_path, balancers=["edited_plug_in:Mine"])).study.balancers)
        )
    assert len(keys) == 2


def test_a_killed_search_ends_at_exactly_its_budget(tmp_path):
    changes = {
        "selectors": ["border"],
        "training": {"epochs": 8, "learning_rate": 1e-3},
        "search": {"trials": 9},
    }
    study, out = write_study(tmp_path, **changes), tmp_path / "out"
    storage = f"sqlite:///{out}/optuna.db"

    def states():
        names = optuna.get_all_study_names(storage) if (out / "optuna.db").exists() else []
        return [
            t.state.name for name in names for t in optuna.load_study(study_name=name, storage=storage).trials
        ]

    with subprocess.Popen([*SKEWGRID, "run", study, "--out", out], stderr=subprocess.DEVNULL) as launch:
        while launch.poll() is None and len(states()) < 3:
            time.sleep(0.05)
        launch.send_signal(signal.SIGKILL)
    assert launch.returncode == -signal.SIGKILL and states().count("COMPLETE") < 9
    skewgrid("run", study, "--out", out)
    assert len(states()) == 9 and "RUNNING" not in states()
    runs = mlflow_runs(out)[1]
    (parent,) = (run for run in runs if run.data.params.get("selector") == "border (searched)")
    assert sum(run.data.tags.get("mlflow.parentRunId") == parent.info.run_id for run in runs) == 9
    undisturbed, _ = run_here(tmp_path / "calm", tiny_study(**changes))
    pd.testing.assert_frame_equal(scores(undisturbed), scores(results(out)), rtol=1e-12)


@pytest.mark.parametrize(
    ("classes", "positive", "message"),
    [
        ({"calm": 9, "fight": 0}, "fight", "fight"),
        ({"calm": 9, "fight": 9}, "figth", 'Did you mean "fight"'),
        ({"calm": 9, "fight": 2}, "fight", "too few groups"),
    ],
)
def test_bad_data_is_refused_before_ray_starts(tmp_path, monkeypatch, capsys, classes, positive, message):
    from PIL import Image

    from skewgrid.grid.cli import main

    random = np.random.default_rng(0)
    for name, count in classes.items():
        (tmp_path / "data" / name).mkdir(parents=True)
        for letter in "abcdefghi"[:count]:
            Image.fromarray(random.integers(0, 255, (8, 8), np.uint8)).save(
                tmp_path / "data" / name / f"{letter}.png"
            )
    monkeypatch.setattr("skewgrid.grid.machines.ray_session", lambda *_: pytest.fail("Ray was started"))
    study = write_study(tmp_path, datasets=[{"path": "data", "positive": positive}])
    assert main(["run", str(study), "--out", str(tmp_path / "out")]) == 2
    assert re.search(rf"study.yaml: datasets\[0\]: .*{message}", capsys.readouterr().err)

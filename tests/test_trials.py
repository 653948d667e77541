"""Whole studies, with the stages run in this process."""

import numpy as np
import pytest
from sklearn import metrics

from harness import TINY, labelled_digits, run_here, tiny_study
from skewgrid.grid import fit_stage
from skewgrid.grid.folder import Folder
from skewgrid.grid.reporting import load_results, write

GENERATOR = {"epochs": 30, "width": 8, "latent": 32, "batch_size": 32, "learning_rate": 2e-3}
LINEAR = {"linear": {"frozen": "test_resnet", "pretrained": False}}


@pytest.fixture
def fits(monkeypatch):
    tasks, fit = [], fit_stage.fit
    monkeypatch.setattr(fit_stage, "fit", lambda task, *rest: tasks.append(task) or fit(task, *rest))
    return tasks


def test_no_test_frame_reaches_any_fit(tmp_path, fits):
    study = tiny_study(
        balance_percent=30,
        balancers=["ros", "smote+enn", "augment", {"deep_smote": GENERATOR}, "oss", "auto"],
        selectors=["all", "k_center"],
        active={"rules": ["margin"], "budgets": [40, 60]},
        seeds=[3],
    )
    table, lab = run_here(tmp_path, study)
    assert "failed" not in set(table.status) and len(fits) > 20
    data, parts = lab.plan.data["digits-3-8"], lab.plan.split(lab.plan.cells[0])
    for task in fits:
        used = np.r_[task.rows.first, task.rows.second]
        assert (
            np.isin(used[used >= 0], parts.train).all()
            and np.isin(task.validation.first, parts.validation).all()
        )
    assert not set(data.groups[parts.test]) & set(data.groups[np.r_[parts.train, parts.validation]])
    for key in table.key[table.status == "finished"]:
        np.testing.assert_array_equal(load_results(tmp_path).predictions(key).frames, parts.test)


def test_metrics_come_from_the_stored_logits(tmp_path):
    table, _ = run_here(
        tmp_path,
        tiny_study(balance_percent=50, balancers=["ros"], training={"epochs": 4, "learning_rate": 3e-3}),
    )
    row = table.iloc[0]
    made = load_results(tmp_path).predictions(row.key)
    called = made.logits.argmax(axis=1)
    recalls = metrics.recall_score(made.labels, called, average=None)
    assert row.g_mean == pytest.approx(np.sqrt(recalls.prod())) and row.g_mean > 0.7
    assert row.roc_auc == pytest.approx(metrics.roc_auc_score(made.labels, np.diff(made.logits)))
    assert row.train_positives == round((row.train_frames - row.train_positives) / 2)
    assert (row.samples, row.epochs) == (2 * (row.train_frames - row.train_positives), 4)


def test_equal_rows_share_a_fit_and_changed_options_never_do(tmp_path):
    study = tiny_study(datasets=[{"digits": [0, 1]}], balancers=["none", "tomek"])
    table, lab = run_here(tmp_path, study)
    assert lab.ran["fit"] == 1 and table.fit.nunique() == 1 and table.fit_seconds.nunique() == 1
    changed, lab = run_here(tmp_path, study | {"training": {"epochs": 1, "learning_rate": 1e-3}})
    assert dict(lab.ran) == {"fit": 1} and len(changed) == 2 and not set(changed.key) & set(table.key)


def test_a_sweep_of_sigma_fits_one_base_model_per_seed(tmp_path, fits):
    sigmas = np.linspace(0, 0.5, 20).round(3).tolist()
    study = tiny_study(selectors=["safe", "border", "average", "pool", "base"], sigma=sigmas, seeds=[0, 1])
    table, lab = run_here(tmp_path, study | {"confidence": {"controls": False}})
    assert len(table) == 2 * 62 and set(table.status) == {"finished"}
    assert len(list(tmp_path.glob("stages/fit/*.weights.safetensors"))) == 2
    assert lab.ran["fit"] == table.fit.nunique() == len(fits) < len(table)
    for _, seed in table.groupby("seed"):
        base, pool = (seed[seed.selector == name].iloc[0] for name in ("base", "pool"))
        assert set(seed.fit[seed.sigma == 0.5]) == {pool.fit} and pool.share_kept == 1
        empty = seed[(seed.selector == "border") & (seed.sigma == 0)].iloc[0]
        assert (empty.fit, empty.samples, empty.g_mean) == (
            base.fit,
            0,
            base.g_mean,
        ) and "empty" in empty.notes
        assert pool.total_seconds > pool.fit_seconds + pool.base_seconds


def test_controls_and_a_one_class_subset(tmp_path):
    study = tiny_study(
        selectors=[{"band": {"low": 0.95, "high": 1}}, "forgetting"],
        balancers=["rus"],
        training={"epochs": 12, "learning_rate": 3e-3},
    )
    table, _ = run_here(tmp_path, study)
    band, control = table.iloc[0], table.iloc[1]
    assert (control.selector, control.control_of) == (f"random as {band.selector}", band.key)
    assert control.kept_frames == band.kept_frames > 0 and control.fit != band.fit
    assert set(table.status) == {"finished"} and "one class only" in band.notes
    scores = load_results(tmp_path).pool_scores(band.key)
    assert scores.kept == [(0.95, 1)] and (scores.probabilities >= 0.95).sum() == band.kept_frames


def test_base_pool_and_test_from_separate_data_sets(tmp_path, fits):
    parts = {"base": slice(0, 120), "pool": slice(120, 240), "test": slice(240, None)}
    sources = [
        {"path": str(labelled_digits(tmp_path / part, rows)), "part": part} for part, rows in parts.items()
    ]
    table, lab = run_here(
        tmp_path / "out", tiny_study(datasets=[{"name": "three", "sources": sources}], selectors=["pool"])
    )
    official = lab.plan.data["three"].official
    assert [set(official[task.rows.first]) for task in fits] == [{"base"}, {"pool"}]
    assert table.test_frames[0] == (official == "test").sum() > 100


def test_a_generator_serves_every_architecture_and_later_launches(tmp_path):
    architectures = [TINY, {"test_efficientnet": {"pretrained": False}}, LINEAR]
    study = tiny_study(
        balance_percent=25,
        balancers=[{"dcgan": GENERATOR}, {"deep_smote": GENERATOR}],
        architectures=architectures,
    )
    table, lab = run_here(tmp_path, study)
    assert set(table.reason) == {""} and (lab.ran["generate"], lab.ran["fit"]) == (2, 6)
    assert table[["blur_rate", "sharp_rate", "synthetic_distance", "generator_seconds"]].notna().all().all()
    assert len(Folder(tmp_path).record(table.key[0]).curves["generator_loss"]) == 30
    assert load_results(tmp_path).samples(table.key[0]).synthetic.shape[0] == 8
    _, lab = run_here(tmp_path, study | {"balancers": [{"deep_smote": GENERATOR | {"neighbors": 2}}]})
    assert lab.ran["generate"] == 0 < lab.ran["fit"]


def test_auto_chooses_on_validation_among_fits_that_exist(tmp_path):
    table, lab = run_here(
        tmp_path,
        tiny_study(balance_percent=10, balancers=["none", "ros", "rus", "auto"], architectures=[LINEAR]),
    )
    auto, best = table.iloc[3], table.iloc[table.validation_g_mean[:3].idxmax()]
    assert (auto.chosen, auto.fit, lab.ran["fit"], lab.ran["embed"]) == (best.balancer, best.fit, 3, 1)
    assert auto.weak_choice == 1 and auto.total_seconds > best.total_seconds


def test_neighbours_by_features_match_imbalanced_learn(tmp_path, fits):
    import timm
    import torch
    from imblearn.under_sampling import NearMiss
    from safetensors.numpy import load_file
    from safetensors.torch import save_file

    torch.manual_seed(0)
    save_file(timm.create_model("test_resnet").state_dict(), tmp_path / "own.safetensors")
    options = {
        "space": "features",
        "embedding": "test_resnet",
        "embedding_weights": str(tmp_path / "own.safetensors"),
    }
    _, lab = run_here(tmp_path, tiny_study(balance_percent=25, balancers=[{"near_miss": options}]))
    (features,) = load_file(next(tmp_path.glob("stages/embed/*"))).values()
    train, oracle = lab.plan.thinned(lab.plan.cells[0]).train, NearMiss()
    oracle.fit_resample(features[train].astype(float), lab.plan.data["digits-3-8"].labels[train])
    assert fits[0].rows.first.tolist() == sorted(train[oracle.sample_indices_])


def test_what_has_no_meaning_is_skipped_with_a_reason(tmp_path):
    study = tiny_study(
        balancers=["focal", "smote"],
        architectures=[LINEAR, "convlstm"],
        views=["still", "motion"],
        balance_percent=50,
    )
    table = run_here(tmp_path, study)[0].set_index(["view", "family", "balancer"]).sort_index()
    assert "trains no network" in table.reason["still", "linear", "focal"]
    assert "learns from clips" in table.reason["still", "clip", "smote"]
    assert "needs videos" in table.reason["motion", "linear", "smote"]
    assert (table.status == "finished").sum() == 2


def test_testing_on_another_data_set_leaves_out_its_copies(tmp_path):
    sets = [
        {"name": name, "path": str(labelled_digits(tmp_path / name, rows))}
        for name, rows in (("a", slice(0, 200)), ("b", slice(140, None)))
    ]
    table, lab = run_here(
        tmp_path / "out", tiny_study(datasets=sets, cross_test=True, architectures=[LINEAR])
    )
    assert lab.ran["fit"] == 2 and len(table) == 4
    crossed = table[(table.dataset == "a") & (table.test_dataset == "b")].iloc[0]
    a, b, parts = lab.plan.data["a"], lab.plan.data["b"], lab.plan.split(lab.plan.cells[0])
    seen = {a.digests[file] for file in a.files[np.r_[parts.train, parts.validation]]}
    tested = load_results(tmp_path / "out").predictions(crossed.key).frames
    assert "left out" in crossed.notes and not seen & {b.digests[file] for file in b.files[tested]}


def test_clip_models_on_real_clips(tmp_path, real_fights, fits):
    clip = {"frames": 3, "hidden": 8}
    study = tiny_study(
        datasets=[{"path": str(real_fights / "manifest.csv"), "positive": "fight", "max_per_class": 40}],
        architectures=[
            {"convlstm": clip},
            {"resnet_convlstm": clip | {"backbone": "test_resnet", "pretrained": False}},
        ],
        balancers=["augment+mixup_drw"],
        balance_percent=30,
        frames={"size": 32, "per_clip": 4},
    )
    table, lab = run_here(tmp_path, study)
    assert set(table.status) == {"finished"} and table.clip_g_mean.notna().all()
    assert set(np.bincount(next(iter(lab.plan.data.values())).clips[fits[0].members])) == {0, 4}
    made = load_results(tmp_path).predictions(table.key[1])
    assert all(len(np.unique(made.logits[made.clips == one], axis=0)) == 1 for one in set(made.clips))


def test_lists_of_training_options_are_axes_of_networks_alone(tmp_path):
    training = {"epochs": [1, 2], "steps": [None, 3]}
    study = tiny_study(architectures=[TINY, LINEAR], selectors=["all", "base"], training=training)
    table, _ = run_here(tmp_path, study)
    networks = table[table.family == "network"]
    assert len(networks.drop_duplicates(["selector", "max_epochs", "step_budget"])) == 8 == len(table) - 2
    assert set(networks.steps[networks.step_budget == 3]) == {0, 3}
    assert "linear" in write(Folder(tmp_path))[1]


def test_a_report_is_reused_only_while_nothing_has_changed(tmp_path):
    def drawn():
        write(Folder(tmp_path), reuse=True)
        return (tmp_path / "report.html").stat().st_mtime_ns

    run_here(tmp_path, tiny_study())
    first = drawn()
    assert drawn() == first
    run_here(tmp_path, tiny_study(seeds=[0, 1]))
    assert drawn() != first and "2 cells" in (tmp_path / "report.html").read_text()

import numpy as np
import optuna
import pytest

from harness import labelled_digits, run_here, tiny_study
from skewgrid.grid.reporting import load_results

TRAINING = {"epochs": 3, "learning_rate": 3e-3}


def search(out, selector="border", changes=None, **options):
    study = tiny_study(selectors=[selector], training=TRAINING, search={"trials": 6} | options) | (
        changes or {}
    )
    table, lab = run_here(out, study)
    (history,) = load_results(out).searches
    return table.set_index("selector"), history.trials, lab


def test_the_choice_is_scored_beside_its_yardsticks_and_a_raised_budget_continues(tmp_path):
    table, trials, _ = search(tmp_path)
    assert set(table.index) == {
        "border",
        "random as border",
        "border (searched)",
        "random as border (searched)",
        "pool",
    }
    assert len(trials) == 6 == trials.share_kept.nunique() and table.sigma["border"] == 0.25
    best, found = trials[trials.chosen].iloc[0], table.loc["border (searched)"]
    assert best.validation_g_mean == trials.validation_g_mean.max() == found.validation_g_mean
    assert table.kept_frames["random as border (searched)"] == found.kept_frames
    assert table.control_of["random as border (searched)"] == found.key

    _, longer, lab = search(tmp_path, trials=9)
    assert len(longer) == 9 and longer.param_sigma[:6].tolist() == trials.param_sigma.tolist()
    assert lab.ran["fit"] <= 3 + 1
    (summary,) = optuna.get_all_study_summaries(f"sqlite:///{tmp_path}/optuna.db")
    assert summary.n_trials == 9


def test_test_labels_change_no_choice(tmp_path):
    found = []
    for flip in (False, True):
        manifest = labelled_digits(tmp_path / f"data{flip}", test_from=280, flip_test=flip)
        changes = {
            "datasets": [{"name": "d", "path": str(manifest)}],
            "balancers": [{"auto": {"candidates": ["none", "ros"]}}],
        }
        found.append(search(tmp_path / f"out{flip}", changes=changes, repeats=2, trials=5))
    (table, trials, _), (flipped, flipped_trials, _) = found
    assert trials.equals(flipped_trials) and table.chosen.equals(flipped.chosen)
    np.testing.assert_allclose(table.accuracy, 1 - flipped.accuracy)


def test_the_search_ends_when_no_new_subset_exists(tmp_path):
    _, trials, lab = search(tmp_path, parameters={"sigma": [0.5, 0.9]}, trials=50)
    assert len(trials) == 1 and lab.ran["fit"] <= 4


def test_free_edges_stay_in_order_and_under_the_cap(tmp_path):
    _, trials, _ = search(tmp_path, "band", parameters={"low": [0, 1], "high": [0, 1]}, max_share=0.3)
    assert (
        len(trials) == 6
        and (trials.param_low <= trials.param_high).all()
        and (trials.share_kept <= 0.3).all()
    )


def test_the_pareto_choice_is_the_smallest_subset_near_the_best(tmp_path):
    _, trials, _ = search(tmp_path, objective="pareto", tolerance=0.1)
    near = trials[trials.validation_g_mean >= trials.validation_g_mean.max() - 0.1]
    assert trials.share_kept[trials.chosen].item() == near.share_kept.min()


@pytest.mark.parametrize("prune", [True, False])
def test_training_and_balancer_options_are_searched_and_hopeless_ones_pruned(tmp_path, prune):
    parameters = {"learning_rate": {"low": 1e-6, "high": 3e-2, "log": True}, "neighbors": [1, 5]}
    changes = {"balancers": ["smote"], "balance_percent": 50}
    table, trials, lab = search(
        tmp_path, "all", changes, parameters=parameters, trials=14, sampler="random", prune=prune
    )
    assert (
        table.balancer.tolist() == ["smote", "smote (searched)"] and trials.param_neighbors.dtype.kind == "i"
    )
    pruned = (trials.state == "pruned").sum()
    assert bool(pruned) == prune and lab.ran["fit"] == 1 + 14 - pruned


def test_a_search_that_failed_is_tried_again(tmp_path, monkeypatch):
    study = tiny_study(search={"parameters": {"dropout": [0.1, 0.5]}, "trials": 2})
    with monkeypatch.context() as patched:
        patched.setattr("skewgrid.grid.fit_stage.fit", lambda *_: 1 / 0)
        assert set(run_here(tmp_path, study)[0].status) == {"failed"}
    assert set(run_here(tmp_path, study)[0].status) == {"finished"}

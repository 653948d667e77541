import numpy as np
import pytest
from scipy import stats

from skewgrid.analysis import metrics
from skewgrid.analysis.bootstrap import paired_bootstrap
from skewgrid.analysis.results import Predictions


def run(random, groups=12, frames=8, separation=0.7, first_group=0):
    """Each group is easy or hard as a whole, as a scene is."""
    group = np.repeat(np.arange(groups), frames)
    labels = group % 2
    margin = (
        (2 * labels - 1) * separation
        + random.normal(size=groups)[group]
        + 0.5 * random.normal(size=len(group))
    )
    frame = np.arange(len(group))
    return Predictions(
        frame, labels, np.c_[0 * margin, margin], group + first_group, frame // 4 + 1000 * first_group
    )


def score(predictions, metric, rows=slice(None)):
    labels, p = predictions.labels[rows], metrics.probabilities(predictions.logits[rows])
    if metric.startswith("clip_"):
        labels, p = metrics.by_clip(labels, p, predictions.clips[rows])
    return metrics.metrics(labels, p)[metric.removeprefix("clip_")]


@pytest.mark.parametrize(
    "metric", ["g_mean", "f1", "roc_auc", "average_precision", "brier", "calibration_error"]
)
def test_standard_error_equals_scipys_bootstrap_of_groups(metric):
    random = np.random.default_rng(0)
    a, b = run(random, groups=40), run(random, groups=40)
    found = paired_bootstrap({"a": [[a]], "b": [[b]]}, metric)

    def gap(groups):
        rows = (8 * groups[:, None] + np.arange(8)).ravel()
        return score(a, metric, rows) - score(b, metric, rows)

    oracle = stats.bootstrap((np.arange(40),), gap, n_resamples=600, method="percentile", rng=random)
    assert found.difference("a", "b")[0] == pytest.approx(gap(np.arange(40)))
    assert found.errors[0, 1] == pytest.approx(oracle.standard_error, rel=0.12)


def test_more_frames_of_the_same_groups_prove_nothing_more():
    random = np.random.default_rng(0)
    runs = {name: run(random) for name in "ab"}
    copies = {
        name: Predictions(*(np.repeat(v, 20, axis=0) for v in vars(p).values())) for name, p in runs.items()
    }
    few, many = (paired_bootstrap({name: [[p]] for name, p in r.items()}, "g_mean") for r in (runs, copies))
    assert many.difference("a", "b") == pytest.approx(few.difference("a", "b"))


def test_folds_are_pooled_and_clips_averaged():
    random = np.random.default_rng(0)
    folds = [run(random), run(random, first_group=12)]
    pooled = Predictions(
        *(np.concatenate(parts) for parts in zip(*(vars(f).values() for f in folds), strict=True))
    )
    found = paired_bootstrap({"a": [folds], "b": [folds]}, "clip_g_mean")
    assert found.estimates == pytest.approx([score(pooled, "clip_g_mean")] * 2)
    assert (found.groups, found.p_raw.tolist()) == (24, [1.0])


def test_one_positive_group_gives_no_test():
    random = np.random.default_rng(0)
    assert paired_bootstrap({name: [[run(random, groups=3)]] for name in "ab"}, "g_mean") is None


def test_a_real_gap_is_found_in_the_right_direction():
    random = np.random.default_rng(0)
    runs = {"weak": [[run(random, 60, separation=0.1)]], "strong": [[run(random, 60, separation=2)]]}
    for metric, lower in (("g_mean", False), ("brier", True)):
        found = paired_bootstrap(runs, metric, lower_is_better=lower)
        assert found.methods == ["strong", "weak"]
        assert [(c.method, c.ahead, c.different) for c in found.against("weak")] == [("strong", True, True)]


@pytest.mark.parametrize(("groups", "seeds"), [(10, 1), (30, 1), (10, 3)])
def test_family_wise_error_under_the_null(groups, seeds):
    random = np.random.default_rng(0)
    tables = ({name: [[run(random, groups)] for _ in range(seeds)] for name in "abcd"} for _ in range(300))
    assert np.mean([paired_bootstrap(runs, "g_mean").apart.any() for runs in tables]) <= 0.05

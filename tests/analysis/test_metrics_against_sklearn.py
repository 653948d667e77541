import math

import numpy as np
import pytest
from scipy.special import softmax
from sklearn import metrics as sk
from sklearn.calibration import calibration_curve

from skewgrid.analysis.metrics import best_threshold, by_clip, g_mean, metrics, probabilities


def sample(seed):
    random = np.random.default_rng(seed)
    labels = np.r_[0, 1, random.random(200) < 0.2].astype(np.int64)
    return labels, np.clip(random.normal(0.35 + 0.25 * labels, 0.2), 0, 1).round(1 + seed % 3)


@pytest.mark.parametrize("seed", range(9))
def test_metrics_equal_scikit_learn(seed):
    labels, p = sample(seed)
    called = p > 0.5
    recall, specificity = sk.recall_score(labels, called), sk.recall_score(labels, called, pos_label=0)
    observed, predicted = calibration_curve(labels, p, n_bins=10)
    edges = np.linspace(0, 1, 11)
    sizes = [n for n in (np.sum((p <= edges[i + 1]) & ((p > edges[i]) | (i == 0))) for i in range(10)) if n]
    expected = dict(
        zip(["tn", "fp", "fn", "tp"], sk.confusion_matrix(labels, called).ravel(), strict=True)
    ) | {
        "accuracy": sk.accuracy_score(labels, called),
        "error_rate": sk.zero_one_loss(labels, called),
        "precision": sk.precision_score(labels, called),
        "recall": recall,
        "specificity": specificity,
        "false_positive_rate": 1 - specificity,
        "f1": sk.f1_score(labels, called),
        "g_mean": math.sqrt(recall * specificity),
        "mcc": sk.matthews_corrcoef(labels, called),
        "balanced_accuracy": sk.balanced_accuracy_score(labels, called),
        "roc_auc": sk.roc_auc_score(labels, p),
        "average_precision": sk.average_precision_score(labels, p),
        "brier": sk.brier_score_loss(labels, p),
        "calibration_error": np.average(np.abs(observed - predicted), weights=sizes),
    }
    assert metrics(labels, p) == pytest.approx(expected, abs=1e-12)
    assert g_mean(labels, p) == pytest.approx(expected["g_mean"])


def test_published_confusion_matrix():
    sizes = [1600, 600, 32, 2168]
    found = metrics(np.repeat([1, 1, 0, 0], sizes), np.repeat([0.9, 0.1, 0.9, 0.1], sizes))
    expected = {"precision": 0.98039, "recall": 0.72727, "f1": 0.83507, "g_mean": 0.84658}
    assert {name: round(found[name], 5) for name in expected} == expected


@pytest.mark.filterwarnings("error")
def test_undefined_values_are_nan_and_nothing_else_is():
    def undefined(labels, p):
        return {
            name for name, value in metrics(np.array(labels, int), np.array(p)).items() if math.isnan(value)
        }

    assert undefined([0, 1], [0.1, 0.5]) == {"precision", "mcc"}
    no_positive = {"recall", "g_mean", "mcc", "balanced_accuracy", "roc_auc", "average_precision"}
    assert undefined([0, 0], [0.1, 0.9]) == no_positive
    assert len(undefined([], [])) == 14
    assert math.isnan(g_mean(np.array([1, 1]), np.array([0.2, 0.8])))


@pytest.mark.filterwarnings("error")
def test_probabilities_survive_extreme_half_precision_logits():
    logits = np.array([[0, 0], [-60000, 60000], [900, 0], [1.5, -2]], dtype=np.float16)
    assert probabilities(logits) == pytest.approx(softmax(logits.astype(float), axis=1)[:, 1])


@pytest.mark.parametrize("seed", range(9))
def test_no_threshold_beats_the_best(seed):
    labels, p = sample(seed)
    assert g_mean(labels, p, best_threshold(labels, p)) == pytest.approx(max(g_mean(labels, p, t) for t in p))


def test_threshold_stays_at_half_without_reason_to_move():
    assert best_threshold(np.array([0, 1]), np.array([0.4, 0.9])) == 0.5
    assert best_threshold(np.array([0, 0]), np.array([0.1, 0.2])) == 0.5
    assert best_threshold(np.array([0, 1]), np.array([0.1, 0.1])) == 0.5


def test_threshold_separates_neighbouring_floats():
    labels, p = np.array([0, 1]), np.array([np.nextafter(1.0, 0), 1.0])
    assert g_mean(labels, p, best_threshold(labels, p)) == 1


def test_clips_average_their_frames():
    labels, p = by_clip(np.array([1, 0, 1, 0]), np.array([0.2, 0.1, 0.6, 0.5]), np.array([7, 3, 7, 3]))
    assert labels.tolist() == [0, 1]
    assert p == pytest.approx([0.3, 0.4])

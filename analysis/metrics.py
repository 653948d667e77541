"""Two-class metrics from labels and probabilities. NaN stands for an undefined value.

Written in NumPy because a study calls these tens of thousands of times, and scikit-learn's input
checks cost far more than the arithmetic. The tests hold them to scikit-learn's values.
"""

import math

import numpy as np

CALIBRATION_BINS = 10
LOWER_IS_BETTER = {"fn", "fp", "error_rate", "false_positive_rate", "brier", "calibration_error"}


def probabilities(logits: np.ndarray) -> np.ndarray:
    """The positive class's probability from N × 2 logits."""
    logits = np.asarray(logits, dtype=np.float64)
    return np.exp(-np.logaddexp(0.0, logits[:, 0] - logits[:, 1]))


def g_mean(labels: np.ndarray, probabilities: np.ndarray, threshold: float = 0.5) -> float:
    tp, fn, fp, tn = _confusion(labels, probabilities, threshold)
    return math.sqrt(_ratio(tp, tp + fn) * _ratio(tn, tn + fp))


def best_threshold(labels: np.ndarray, probabilities: np.ndarray) -> float:
    """The threshold with the highest g-mean, midway between two scores; 0.5 where none is better."""
    plain = g_mean(labels, probabilities)
    if math.isnan(plain):
        return 0.5
    scores, tp, fp = ranked_counts(labels, probabilities)
    merit = tp[:-1] * (fp[-1] - fp[:-1])
    tp_plain, _, _, tn_plain = _confusion(labels, probabilities, 0.5)
    if len(merit) == 0 or merit.max() <= tp_plain * tn_plain:
        return 0.5
    above, below = scores[:-1], scores[1:]
    middle = (above + below) / 2
    # Between neighbouring floats the midpoint can round up, which would flip the upper score.
    candidates = np.where(middle < above, middle, below)[merit == merit.max()]
    return float(candidates[np.argmin(np.abs(candidates - 0.5))])


def by_clip(
    labels: np.ndarray, probabilities: np.ndarray, clips: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A label and a mean probability per clip, in sorted order. One positive frame makes a clip positive."""
    _, index, sizes = np.unique(clips, return_inverse=True, return_counts=True)
    positive = np.bincount(index, weights=np.asarray(labels) == 1) > 0
    return positive.astype(np.int64), np.bincount(index, weights=probabilities) / sizes


def metrics(labels: np.ndarray, probabilities: np.ndarray, threshold: float = 0.5) -> dict[str, float]:
    """Every metric of `results.csv`. A sample is called positive when its probability exceeds `threshold`."""
    labels, probabilities = np.asarray(labels), np.asarray(probabilities, dtype=np.float64)
    counts = np.array(_confusion(labels, probabilities, threshold), dtype=np.float64)
    values = {name: float(value) for name, value in from_counts(*counts).items()}
    _, tp, fp = ranked_counts(labels, probabilities)
    areas = from_ranked(np.diff(tp, prepend=0), np.diff(fp, prepend=0))
    values |= {name: float(value) for name, value in areas.items()}
    values["brier"] = _ratio(float(np.sum((probabilities - labels) ** 2)), len(labels))
    _, predicted, observed = calibration_bins(labels, probabilities)
    values["calibration_error"] = _ratio(float(np.abs(predicted - observed).sum()), len(labels))
    return values


def from_counts(tp: np.ndarray, fn: np.ndarray, fp: np.ndarray, tn: np.ndarray) -> dict[str, np.ndarray]:
    """The metrics that a confusion matrix determines, for float arrays of counts of any shape."""
    with np.errstate(invalid="ignore", divide="ignore"):
        total = tp + fn + fp + tn
        recall, specificity = tp / (tp + fn), tn / (tn + fp)
        return {
            "tp": tp,
            "fn": fn,
            "fp": fp,
            "tn": tn,
            "accuracy": (tp + tn) / total,
            "error_rate": (fp + fn) / total,
            "precision": tp / (tp + fp),
            "recall": recall,
            "specificity": specificity,
            "false_positive_rate": fp / (tn + fp),
            "f1": 2 * tp / (2 * tp + fp + fn),
            "g_mean": np.sqrt(recall * specificity),
            "mcc": (tp * tn - fp * fn) / np.sqrt((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn)),
            "balanced_accuracy": (recall + specificity) / 2,
        }


def from_ranked(positives: np.ndarray, negatives: np.ndarray) -> dict[str, np.ndarray]:
    """The two areas, from the samples of each class at each distinct score, falling along the first axis."""
    tp, fp = np.cumsum(positives, axis=0), np.cumsum(negatives, axis=0)
    total, total_negative = positives.sum(axis=0), negatives.sum(axis=0)
    with np.errstate(invalid="ignore", divide="ignore"):
        return {
            "roc_auc": np.sum(negatives * (tp - positives / 2), axis=0) / (total * total_negative),
            "average_precision": np.sum(positives * tp / np.maximum(tp + fp, 1), axis=0) / total,
        }


def ranked_counts(labels: np.ndarray, probabilities: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The distinct scores, falling, and how many positives and negatives score at least each."""
    probabilities = np.asarray(probabilities, dtype=np.float64)
    order = np.argsort(-probabilities)
    scores = probabilities[order]
    last = np.flatnonzero(np.diff(scores, append=-np.inf))
    tp = np.cumsum(np.asarray(labels)[order] == 1)[last]
    return scores[last], tp, last + 1 - tp


def calibration_bins(
    labels: np.ndarray, probabilities: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Per bin of equal width: the samples, the sum of their probabilities, and the positives."""
    index = calibration_bin(probabilities)
    return (
        np.bincount(index, minlength=CALIBRATION_BINS),
        np.bincount(index, weights=probabilities, minlength=CALIBRATION_BINS),
        np.bincount(index, weights=labels, minlength=CALIBRATION_BINS),
    )


def calibration_bin(probabilities: np.ndarray) -> np.ndarray:
    return np.searchsorted(np.linspace(0, 1, CALIBRATION_BINS + 1)[1:-1], probabilities)


def _confusion(labels: np.ndarray, probabilities: np.ndarray, threshold: float) -> tuple[int, int, int, int]:
    positive, called = np.asarray(labels) == 1, np.asarray(probabilities, dtype=np.float64) > threshold
    tp = int(np.count_nonzero(positive & called))
    fn, fp = int(np.count_nonzero(positive)) - tp, int(np.count_nonzero(called)) - tp
    return tp, fn, fp, len(positive) - tp - fn - fp


def _ratio(numerator: float, denominator: float) -> float:
    return numerator / denominator if denominator else math.nan

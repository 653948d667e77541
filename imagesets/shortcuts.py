"""Whether a property of the files, and not their content, tells the class."""

from collections.abc import Sequence

import numpy as np

from .shot import Facts

_FOLDS = 5
_BINS = 12


def shortcuts(facts: Sequence[Facts], labels: np.ndarray, groups: np.ndarray) -> dict[str, float]:
    """For each property that varies, the balanced accuracy of guessing by it alone on unseen groups."""
    properties = {
        "resolution": [one.width * one.height + one.width / 1e6 for one in facts],
        "frame rate": [round(one.rate) for one in facts],
        "duration": [round(one.seconds, 1) for one in facts],
    }
    if len(set(labels.tolist())) < 2 or groups.max() < _FOLDS:
        return {}
    return {
        name: _accuracy(np.array(values), labels, groups % _FOLDS)
        for name, values in properties.items()
        if len(set(values)) > 1
    }


def beats_chance(accuracy: float, labels: np.ndarray) -> bool:
    """By enough to matter, and by three standard errors."""
    counts = np.unique(labels, return_counts=True)[1]
    chance = 1 / len(counts)
    error = np.sqrt(chance * (1 - chance) * (1 / counts).sum()) * chance
    return accuracy - chance >= max(0.15, 3 * error)


def _accuracy(values: np.ndarray, labels: np.ndarray, folds: np.ndarray) -> float:
    # A common value, such as one camera's resolution, gets a bin to itself.
    edges = np.unique(np.quantile(values, np.linspace(0, 1, _BINS + 1), method="nearest"))
    bins = np.searchsorted(edges, values, "left") + np.searchsorted(edges, values, "right")
    weights = 1 / np.bincount(labels)[labels]
    votes = np.zeros((_FOLDS, bins.max() + 1, labels.max() + 1))
    np.add.at(votes, (folds, bins, labels), weights)
    guesses = (votes.sum(axis=0) - votes).argmax(axis=2)[folds, bins]
    return round(float(np.average(guesses == labels, weights=weights)), 3)

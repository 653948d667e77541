"""Methods compared on one data set: a paired bootstrap that resamples groups, never frames."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse, stats

from . import adjust, metrics
from .friedman import rounded
from .ranking import Contrast, contrasts, square
from .results import Predictions

DRAWS = 1000
_WEIGHTS_AT_ONCE = 2_000_000
_FROM_COUNTS = tuple(metrics.from_counts(*np.ones((4, 1))))
_RESAMPLED = (*_FROM_COUNTS, "roc_auc", "average_precision", "brier", "calibration_error")


@dataclass(frozen=True)
class Intervals:
    methods: list[str]
    """Best first; the arrays follow this order."""
    estimates: np.ndarray
    errors: np.ndarray
    """Methods × methods: the standard error of each difference."""
    groups: int
    scarce_groups: int
    """The groups that hold the class found in fewer of them, which set the degrees of freedom."""
    alpha: float

    @property
    def p_raw(self) -> np.ndarray:
        first, second = np.triu_indices(len(self.methods), 1)
        gaps = np.abs(self.estimates[first] - self.estimates[second])
        with np.errstate(invalid="ignore", divide="ignore"):
            p = 2 * stats.t.sf(gaps / self.errors[first, second], self.scarce_groups - 1)
        # However steady a gap is, a few groups could all lean one way by chance.
        return np.where((gaps < 1e-12) | np.isnan(p), 1.0, np.maximum(p, 0.5 ** (self.groups - 1)))

    @property
    def apart(self) -> np.ndarray:
        """Methods × methods: which differ, by Holm's procedure."""
        return square(adjust.holm(self.p_raw) <= self.alpha, len(self.methods))

    def against(self, control: str) -> list[Contrast]:
        return contrasts(self.methods, self.p_raw, control, lambda p: p <= self.alpha)

    def difference(self, method: str, reference: str) -> tuple[float, float, float]:
        """`method` minus `reference`, with the ends of its 1 − α interval, not adjusted for multiplicity."""
        a, b = self.methods.index(method), self.methods.index(reference)
        gap = float(self.estimates[a] - self.estimates[b])
        margin = float(stats.t.isf(self.alpha / 2, self.scarce_groups - 1) * self.errors[a, b])
        return gap, gap - margin, gap + margin


def can_resample(metric: str) -> bool:
    return metric.removeprefix("clip_") in _RESAMPLED


def paired_bootstrap(
    runs: Mapping[str, Sequence[Sequence[Predictions]]],
    metric: str,
    *,
    lower_is_better: bool = False,
    alpha: float = 0.05,
) -> Intervals | None:
    """`runs[method][seed][fold]`, with the same seeds for every method. None if a class has under two groups.

    Folds are pooled and seeds averaged. A group has one weight per draw, whichever method or seed meets it.
    """
    names = list(runs)
    samples = [[_pooled(folds, metric.startswith("clip_")) for folds in runs[name]] for name in names]
    flat = [sample for seeds in samples for sample in seeds]
    groups = np.unique(np.concatenate([sample.groups for sample in flat]))
    scarce = min(
        len(np.unique(np.concatenate([sample.groups[sample.labels == label] for sample in seeds])))
        for seeds in samples
        for label in (0, 1)
    )
    if scarce < 2:
        return None
    scorers = [_scorer(sample, groups, metric.removeprefix("clip_")) for sample in flat]

    def scores(weights: np.ndarray) -> np.ndarray:
        with np.errstate(invalid="ignore", divide="ignore"):
            return np.array([score(weights) for score in scorers]).reshape(len(names), -1, weights.shape[1])

    observed = scores(np.ones((len(groups), 1)))[:, :, 0]
    if np.isnan(observed).any():
        return None
    random = np.random.default_rng(0)
    step = max(1, _WEIGHTS_AT_ONCE // max(len(groups), *(len(sample.labels) for sample in flat)))
    draws = np.concatenate(
        [scores(_weights(random, len(groups), min(step, DRAWS - done))) for done in range(0, DRAWS, step)],
        axis=2,
    )
    errors = np.sqrt(np.array([_variances(observed, draws, i, scarce) for i in range(len(names))]))
    estimates = observed.mean(axis=1)
    order = np.argsort(rounded(estimates if lower_is_better else -estimates), kind="stable")
    return Intervals(
        [names[i] for i in order], estimates[order], errors[np.ix_(order, order)], len(groups), scarce, alpha
    )


def _weights(random: np.random.Generator, groups: int, draws: int) -> np.ndarray:
    """Groups × draws: how often each group is drawn."""
    cells = random.integers(groups, size=(groups, draws)) * draws + np.arange(draws)
    return np.bincount(cells.ravel(), minlength=groups * draws).reshape(groups, draws).astype(np.float64)


def _variances(observed: np.ndarray, draws: np.ndarray, method: int, scarce: int) -> np.ndarray:
    """Of the difference between `method` and each method."""
    seed_gaps = observed - observed[method]
    # A draw can miss every positive group of one seed; the other seeds then speak for it.
    deviations = np.ma.masked_invalid(draws - draws[method] - seed_gaps[:, :, None]).mean(axis=1)
    # The bootstrap's variance is short by (n − 1) / n, which matters with the usual dozen groups.
    between_groups = deviations.var(axis=1).filled(np.inf) * scarce / (scarce - 1)
    seeds = observed.shape[1]
    if seeds == 1:
        return between_groups
    # Resampling groups cannot see the luck of training; the seeds can.
    return np.maximum(between_groups, seed_gaps.var(axis=1, ddof=1) / seeds)


@dataclass(frozen=True)
class _Sample:
    labels: np.ndarray
    probabilities: np.ndarray
    groups: np.ndarray


def _pooled(folds: Sequence[Predictions], per_clip: bool) -> _Sample:
    labels = np.concatenate([fold.labels for fold in folds])
    probabilities = metrics.probabilities(np.concatenate([fold.logits for fold in folds]))
    groups = np.concatenate([fold.groups for fold in folds])
    if not per_clip:
        return _Sample(labels, probabilities, groups)
    clips = np.concatenate([fold.clips for fold in folds])
    return _Sample(
        *metrics.by_clip(labels, probabilities, clips), groups[np.unique(clips, return_index=True)[1]]
    )


def _scorer(sample: _Sample, groups: np.ndarray, metric: str) -> Callable[[np.ndarray], np.ndarray]:
    """A function from groups × draws weights to the metric of each draw."""
    labels, p = sample.labels.astype(np.int64), sample.probabilities
    group = np.searchsorted(groups, sample.groups)

    def totals(slot: np.ndarray, slots: int, values: np.ndarray) -> sparse.csr_array:
        return sparse.csr_array((values.astype(np.float64), (slot, group)), shape=(slots, len(groups)))

    if metric in _FROM_COUNTS:
        counts = totals(2 * (1 - labels) + (p <= 0.5), 4, np.ones(len(p)))
        return lambda weights: metrics.from_counts(*(counts @ weights))[metric]
    if metric in ("brier", "calibration_error"):
        sizes = np.bincount(group, minlength=len(groups))
        errors = (p - labels) ** 2 if metric == "brier" else p - labels
        binned = totals(metrics.calibration_bin(p), metrics.CALIBRATION_BINS, errors)
        return lambda weights: np.abs(binned @ weights).sum(axis=0) / (sizes @ weights)
    distinct, place = np.unique(-p, return_inverse=True)
    positives, negatives = totals(place, len(distinct), labels), totals(place, len(distinct), 1 - labels)
    return lambda weights: metrics.from_ranked(positives @ weights, negatives @ weights)[metric]

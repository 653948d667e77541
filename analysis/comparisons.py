"""One comparison for each balance level and each setting of the other axes."""

from dataclasses import dataclass, replace

import pandas as pd

from .bootstrap import Intervals, can_resample, paired_bootstrap
from .results import Predictions
from .study import RUNS, Study, finished, having, split
from .verdict import Verdict, judge
from .wording import count, listing, title


@dataclass(frozen=True)
class Comparison:
    verdict: Verdict
    rows: pd.DataFrame
    """The finished cells."""
    paired: pd.DataFrame
    """Those of them that the test rests on."""


def compare_methods(study: Study) -> list[Comparison]:
    rows = study.compared
    return [_compare(study, *part) for part in split(rows, study.settings(rows, *study.method_axes))]


def _compare(study: Study, label: str, cells: pd.DataFrame) -> Comparison:
    rows = finished(cells)
    scored = having(rows, study.metric).loc[:, ["dataset", "method", "key", *RUNS, study.metric]]
    blocks = cells["dataset"].unique()
    if study.compare == "dataset":
        scored, blocks = scored.assign(dataset="all"), ["all"]
    # Methods meet the same splits only in the seeds and folds that all of them have finished.
    rivals = scored.groupby("dataset")["method"].transform("nunique")
    shared = scored.groupby(["dataset", *RUNS])["method"].transform("nunique") == rivals
    paired = scored.loc[shared]
    table = paired.groupby(["dataset", "method"])[study.metric].mean().unstack()
    verdict = judge(
        table.reindex(index=blocks, columns=cells["method"].unique()),
        label=label,
        metric=title(study.metric),
        control=study.control,
        lower_is_better=study.lower_is_better,
        alpha=study.alpha,
    )
    notes = list(verdict.notes)
    if len(paired) < len(scored):
        runs = scored.loc[~shared, ["dataset", *RUNS]].drop_duplicates().to_numpy()
        names = [
            f"{name} seed {seed}" + (f" fold {fold}" if fold not in ("", "0") else "")
            for name, seed, fold in runs
        ]
        notes.append(
            f"Not every method has a value for {listing(names)}; "
            f"the test leaves out {count(len(runs), 'such run')}."
        )
    paired = paired.loc[paired["method"].isin(list(verdict.means))]
    if verdict.test is None and len(verdict.means) > 1:
        whole = paired.loc[paired.groupby("dataset")["method"].transform("nunique") == len(verdict.means)]
        verdict = replace(verdict, test=intervals(study, whole))
        if verdict.test is None:
            notes.append(f"No test was made: {_obstacle(study)}.")
    return Comparison(replace(verdict, notes=notes), rows, paired)


def intervals(study: Study, rows: pd.DataFrame) -> Intervals | None:
    """The bootstrap for paired cells of one data set, or None where it cannot be made."""
    metric = _resampled_metric(study)
    if metric is None or study.compare == "dataset":
        return None
    runs: dict[str, dict[str, list[Predictions]]] = {method: {} for method in study.methods(rows)}
    for method, seed, key in zip(rows["method"], rows["seed"], rows["key"], strict=True):
        predictions = study.results.predictions(key)
        if predictions is None:
            return None
        runs[method].setdefault(seed, []).append(predictions)
    if len(runs) < 2:
        return None
    by_seed = {method: [seeds[seed] for seed in sorted(seeds)] for method, seeds in runs.items()}
    return paired_bootstrap(by_seed, metric, lower_is_better=study.lower_is_better, alpha=study.alpha)


def _resampled_metric(study: Study) -> str | None:
    metric = study.metric.removeprefix(study.column(""))
    return metric if can_resample(metric) else None


def _obstacle(study: Study) -> str:
    if study.compare == "dataset":
        return "data sets share no test samples"
    if _resampled_metric(study) is None:
        return (
            f"Friedman's needs two data sets, and {title(study.metric)} "
            "cannot be resampled from the predictions"
        )
    return (
        "Friedman's needs two data sets, and the bootstrap needs "
        "the predictions, with each class in two groups"
    )

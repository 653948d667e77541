"""How the models behave: errors, curves, thresholds, cost, and agreement between architectures."""

import itertools
import math
from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd
from scipy import stats

from . import canvas, charts, metrics
from .comparisons import Comparison
from .document import Block, Cell, Chart, Section, Table, Text
from .friedman import rounded
from .section_answer import DRAWN, in_setting
from .spreads import spread_table, spreads
from .study import Study, filled, finished, having, split, values, varies
from .wording import number, title

_RECALLS = np.linspace(0, 1, 101)


def _drawn(comparisons: Sequence[Comparison]) -> list[Comparison]:
    return [comparison for comparison in comparisons if comparison.verdict.means][:DRAWN]


def _by(study: Study, rows: pd.DataFrame) -> list[str]:
    return [*study.settings(rows, *study.method_axes), "method"]


def errors(study: Study, comparisons: Sequence[Comparison]) -> Section:
    rows = finished(study.compared)
    columns = [study.column(name) for name in ("tp", "fn", "fp", "tn")]
    if filled(rows, columns) != columns:
        return Section("Confusion matrices")
    blocks: list[Block] = []
    for comparison in _drawn(comparisons):
        label, sums = comparison.verdict.label, pd.DataFrame(comparison.rows.groupby("method")[columns].sum())
        counts = {
            method: sums.loc[method].to_numpy().reshape(2, 2) for method in study.methods(comparison.rows)
        }
        caption = (
            f"Frames at threshold 0.5, summed over all runs{in_setting(label)}. "
            "Shade is the share of the true class."
        )
        caption += charts.left_out(len(counts), charts.MOST_ROWS)
        blocks.append(Chart(f"confusion {label}", caption, partial(charts.confusion, counts=counts)))
    by = [*(["dataset"] if varies(rows, "dataset") else []), *_by(study, rows)]
    blocks.append(spread_table("confusion", "Confusion counts per run.", rows, by, columns, folded=True))
    return Section("Confusion matrices", blocks)


def curves(study: Study, comparisons: Sequence[Comparison]) -> Section:
    blocks: list[Block] = []
    for comparison in _drawn(comparisons):
        verdict = comparison.verdict
        wanted = sorted(verdict.means, key=lambda method: method != study.control)[: canvas.STYLES]
        precision, calibration = {}, {}
        for method in study.methods(comparison.rows):
            keys = comparison.rows.loc[comparison.rows["method"] == method, "key"]
            if method in wanted and (found := _mean_curves(study, keys)):
                precision[method], calibration[method] = found
        if precision:
            caption = (
                "Precision against recall, averaged over runs, "
                f"and calibration, pooled{in_setting(verdict.label)}."
            )
            if len(wanted) < len(verdict.means):
                caption += (
                    f" {len(wanted)} methods are drawn: "
                    f"{'the control and ' if study.control else ''}the best by mean."
                )
            draw = partial(charts.curves, precision=precision, calibration=calibration)
            blocks.append(Chart(f"curves {verdict.label}", caption, draw))
    return Section("Precision, recall and calibration", blocks)


def _mean_curves(study: Study, keys: Sequence[str]) -> tuple[tuple[np.ndarray, np.ndarray], ...]:
    precisions, bins = [], np.zeros((3, metrics.CALIBRATION_BINS))
    for predictions in map(study.results.predictions, keys):
        if predictions is None or not predictions.labels.any():
            continue
        probabilities = metrics.probabilities(predictions.logits)
        _, tp, fp = metrics.ranked_counts(predictions.labels, probabilities)
        # The precision where each recall is first reached; straight lines between points would flatter.
        precisions.append((tp / (tp + fp))[np.searchsorted(tp / tp[-1], np.maximum(_RECALLS, 1e-12))])
        bins += metrics.calibration_bins(predictions.labels, probabilities)
    if not precisions:
        return ()
    size, predicted, positive = bins[:, bins[0] > 0]
    return (_RECALLS, np.mean(precisions, axis=0)), (predicted / size, positive / size)


def thresholds(study: Study, comparisons: Sequence[Comparison]) -> Section:
    rows = finished(study.compared)
    names = {"g_mean": "at 0.5", "g_mean_at_prior": "at the prior", "g_mean_tuned": "tuned"}
    names = {study.column(column): name for column, name in names.items()}
    columns = filled(rows, names)
    if len(columns) < 2 or columns[0] != study.column("g_mean"):
        return Section("Moving the threshold")
    said = (
        "The same models at other thresholds: "
        "the positive share of the rows trained on, and the best on validation."
    )
    if study.results.blind:
        said += " In a blind report the tuned score comes from the very samples that it was tuned on."
    sentences: list[Block] = [Text(said)]
    figures: list[Block] = []
    for comparison in _drawn(comparisons):
        label, methods = comparison.verdict.label, study.methods(comparison.rows)
        found = spreads(comparison.rows, ["method"], columns)
        means = {
            names[column]: [found[method,][i].mean for method in methods] for i, column in enumerate(columns)
        }
        if study.control in methods and len(methods) > 1:
            plain, *moved = means
            rival = max(range(1, len(methods)), key=lambda i: means[plain][i])
            moves = " and ".join(f"{number(means[name][0])} {name}" for name in moved)
            sentence = (
                f"{study.control} goes from {number(means[plain][0])} at 0.5 to {moves}. "
                f"The best other method at 0.5 is {methods[rival]}, with {number(means[plain][rival])}."
            )
            sentences.append(Text(sentence, lead=label))
        draw = partial(charts.dots, names=methods, columns=means, label=title(columns[0]))
        caption = (
            f"Mean g-mean by threshold{in_setting(label)}.{charts.left_out(len(methods), charts.MOST_ROWS)}"
        )
        figures.append(Chart(f"thresholds {label}", caption, draw))
    table = spread_table(
        "thresholds",
        "g-mean by threshold.",
        rows,
        _by(study, rows),
        [*columns, "tuned_threshold"],
        folded=True,
    )
    return Section("Moving the threshold", [*sentences, *figures, table])


def cost(study: Study, comparisons: Sequence[Comparison]) -> Section:
    rows = finished(study.compared)
    seconds = filled(rows, ["total_seconds", "fit_seconds"])
    if not seconds:
        return Section("Quality against cost")
    blocks: list[Block] = []
    for comparison in _drawn(comparisons):
        label, timed = comparison.verdict.label, having(comparison.rows, seconds[0])
        if not varies(timed, "method") or study.metric == seconds[0]:
            continue
        found = spreads(timed, ["method"], [seconds[0], study.metric])
        series = {
            method: ([found[method,][0].mean], [found[method,][1].mean]) for method in study.methods(timed)
        }
        costs = [x[0] for x, _ in series.values()]
        draw = partial(
            charts.lines,
            series=series,
            x_label=f"{title(seconds[0])} per cell",
            y_label=title(study.metric),
            joined=False,
            logarithmic=max(costs) > 10 * min(costs) > 0,
        )
        caption = f"Mean {title(study.metric)} against what a cell would cost alone{in_setting(label)}."
        blocks.append(Chart(f"cost {label}", caption + charts.left_out(len(series)), draw))
    columns = [study.metric, "seconds_per_epoch", "fit_seconds", "total_seconds"]
    counts = ["samples", "epochs", "steps"]
    blocks.append(
        spread_table("cost", "Cost of a cell.", rows, _by(study, rows), columns, counts=counts, folded=True)
    )
    return Section("Quality against cost", blocks)


def agreement(study: Study) -> Section:
    rows = having(finished(study.compared), study.metric)
    body: list[list[Cell]] = []
    taus, same = [], 0
    if "architecture" not in study.method_axes and varies(rows, "architecture"):
        sign = -1 if study.lower_is_better else 1
        for label, part in split(rows, study.settings(rows, "architecture", *study.method_axes)):
            means = part.pivot_table(study.metric, ["dataset", "method"], "architecture")
            for pair in itertools.combinations(values(part, "architecture"), 2):
                both = means.loc[:, list(pair)].dropna().groupby("method").mean()
                if len(both) < 2:
                    continue
                first, second = rounded(sign * both.to_numpy().T)
                tau = float(np.asarray(stats.kendalltau(first, second)[0]))
                leaders = [str(both.index[np.argmax(merit)]) for merit in (first, second)]
                body.append([label, *pair, len(both), tau, *leaders])
                taus += [] if math.isnan(tau) else [tau]
                same += leaders[0] == leaders[1]
    if not body:
        return Section("Agreement across architectures")
    sentence = f"Two architectures put the same method first in {same} of {len(body)} cases."
    if taus:
        sentence += (
            " The median Kendall's τ between their orders is "
            f"{np.median(taus):.2f} (1 is the same order, 0 unrelated)."
        )
    header = ["setting", "first", "second", "methods", "Kendall's τ", "best with first", "best with second"]
    table = Table(
        "agreement",
        f"Methods ordered by mean {title(study.metric)}, under each pair of architectures.",
        header,
        body,
    )
    return Section("Agreement across architectures", [Text(sentence), table])

"""The answer, the scores behind it and the tests, on the page and in the terminal."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import pandas as pd

from . import charts
from .comparisons import Comparison, intervals
from .document import Block, Cell, Chart, P, Section, Spread, Table, Text, plain_text
from .evidence import DIFFERENCE_HEADER, difference_rows, evidence
from .ranking import Ranking
from .spreads import spread_meaning, spread_table, spreads
from .study import Study, finished, having, split, values, varies
from .wording import count, listing, title

SPELT_OUT = 12
DETAILED = 24
DRAWN = 6
_TERMINAL_COMPARISONS = 7
_TERMINAL_METHODS = 20
_OTHER_METRICS = [
    "g_mean",
    "clip_g_mean",
    "recall",
    "specificity",
    "precision",
    "f1",
    "mcc",
    "roc_auc",
    "average_precision",
]


def progress(study: Study) -> str:
    states = study.cells["status"].value_counts()
    parts = [f"{states[state]:,} {state}" for state in ("finished", "skipped", "failed") if state in states]
    if study.results.pending:
        parts.append(f"{study.results.pending:,} still to run")
    return (
        f"{count(len(study.cells) + study.results.pending, 'cell')}: {', '.join(parts) or 'none has ended'}."
    )


def cautions(study: Study) -> list[str]:
    said = []
    if study.results.blind:
        said.append(
            "This is a blind report: every score is from the validation part, and none from the test part."
        )
    if study.results.pending:
        said.append("The study has not ended, so these results are partial.")
    if finished(study.cells).empty:
        said.append("No cell has finished, so there is nothing to compare.")
    if "frame" in values(study.cells, "split_by"):
        said.append(
            "A split by frame puts frames of one clip in both training and test, so its scores are inflated."
        )
    if weak := int((having(study.cells, "weak_choice").get("weak_choice", pd.Series()) == 1).sum()):
        said.append(f"In {count(weak, 'cell')} a choice rests on fewer than five positive validation groups.")
    return said


def answer(study: Study, comparisons: Sequence[Comparison]) -> Section:
    blocks: list[Block] = [Text(sentence, style="warning") for sentence in cautions(study)]
    verdicts = [comparison.verdict for comparison in comparisons]
    for verdict in verdicts[:SPELT_OUT]:
        blocks.append(Text(" ".join([verdict.answer, *verdict.notes]), lead=verdict.label, style="answer"))
    blocks += [Text(power, lead="What the data can prove") for power in _powers(comparisons)]
    if len(verdicts) > 1:
        caption = f"All {len(verdicts)} comparisons. Each is tested on its own, at α = {study.alpha:g}."
        header = [
            "setting",
            "best",
            "not told apart from it",
            f"better than {study.control or 'a control'}",
            "omnibus p",
            "notes",
        ]
        rows: list[list[Cell]] = []
        for verdict in verdicts:
            better = verdict.versus_control(ahead=True)
            test = verdict.test
            p = (
                P(test.omnibus.p, test.rejected)
                if isinstance(test, Ranking) and test.omnibus.p is not None
                else None
            )
            peers = listing(verdict.level_with_best, most=len(verdict.means)) if test else "not tested"
            rows.append(
                [
                    verdict.label,
                    verdict.best,
                    peers,
                    "not tested" if better is None else listing(better, most=len(better)),
                    p,
                    " ".join(verdict.notes),
                ]
            )
        blocks.append(Table("verdicts", caption, header, rows, folded=len(verdicts) <= SPELT_OUT))
    return Section("The answer", blocks)


def _powers(comparisons: Sequence[Comparison]) -> list[str]:
    return list(dict.fromkeys(filter(None, (comparison.verdict.power for comparison in comparisons))))[:3]


def scores(study: Study) -> Section:
    rows = finished(study.compared)
    if having(rows, study.metric).empty:
        return Section("Scores")
    metric, across = title(study.metric), _across(study, rows)
    parts = split(rows, study.settings(rows, across, *study.method_axes))
    blocks: list[Block] = [_score_table(study, label, part, across) for label, part in parts[:DETAILED]]
    if across == "balance_percent" and varies(rows, across):
        for label, part in parts[:DRAWN]:
            levels, means = values(part, across), spreads(part, ["method", across], [study.metric])
            series = {
                method: (
                    range(len(levels)),
                    [means[method, x][0].mean if (method, x) in means else math.nan for x in levels],
                )
                for method in study.methods(part)
            }
            draw = partial(
                charts.lines, series=series, x_label="balance percentage", y_label=metric, ticks=levels
            )
            caption = (
                f"Mean {metric} against balance percentage{in_setting(label)}.{charts.left_out(len(series))}"
            )
            blocks.append(Chart(f"by-balance {label}", caption, draw))
    by = [*study.settings(rows, *study.method_axes), "method"]
    metrics = [study.metric, *map(study.column, _OTHER_METRICS)]
    blocks.append(spread_table("metrics", "The other metrics.", rows, by, metrics, folded=True))
    if varies(rows, "dataset") and study.compare != "dataset":
        blocks.append(
            spread_table("metrics-by-dataset", "Each data set.", rows, ["dataset", *by], metrics, folded=True)
        )
    return Section("Scores", blocks)


def in_setting(label: str) -> str:
    return f" ({label})" if label else ""


def _across(study: Study, rows: pd.DataFrame) -> str:
    """The axis that runs along a table of scores."""
    return next(reversed(study.settings(rows, *study.method_axes)), "")


def _score_table(study: Study, label: str, rows: pd.DataFrame, across: str) -> Table:
    if study.compare == "dataset":
        rows = rows.assign(dataset="")
    found = spreads(rows, ["method", *filter(None, [across])], [study.metric])
    levels = [(level,) for level in values(rows, across)] if across else [()]
    methods, pick = study.methods(rows), min if study.lower_is_better else max
    columns = []
    for level in levels:
        cells = [found.get((method, *level), [Spread(math.nan, math.nan)])[0] for method in methods]
        best = pick((cell.mean for cell in cells if not math.isnan(cell.mean)), default=None)
        columns.append([replace(cell, strong=len(methods) > 1 and cell.mean == best) for cell in cells])
    unit = "%" if across.endswith("_percent") else ""
    names = [
        level[0] + ("" if level[0] == "natural" else unit) if level else title(study.metric)
        for level in levels
    ]
    what = title(study.metric) + (f" by {title(across)}" if across else "") + in_setting(label)
    body = [list(row) for row in zip(methods, *columns, strict=True)]
    return Table(f"scores {label}", f"{what}. {spread_meaning(rows)}", [title(study.compare), *names], body)


def tests(study: Study, comparisons: Sequence[Comparison]) -> Section:
    tested = [comparison for comparison in comparisons if comparison.verdict.test is not None]
    blocks: list[Block] = []
    if len(tested) > DETAILED:
        blocks.append(
            Text(
                f"The first {DETAILED} of {len(tested)} comparisons follow; "
                "narrow the report to see the others.",
                style="note",
            )
        )
    for comparison in tested[:DETAILED]:
        verdict = comparison.verdict
        blocks += [Text(verdict.label, style="heading")] if verdict.label else []
        blocks += evidence(verdict)
        if isinstance(verdict.test, Ranking):
            rows = [
                [name, *row]
                for name, part in split(comparison.paired, ["dataset"])
                if (test := intervals(study, part))
                for row in difference_rows(test, study.control)
            ]
            caption = (
                "Differences within each data set, "
                f"with {100 * (1 - study.alpha):g}% intervals that resample groups."
            )
            blocks.append(
                Table(
                    f"differences {verdict.label}",
                    caption,
                    ["data set", *DIFFERENCE_HEADER],
                    rows,
                    folded=True,
                )
            )
    return Section("Tests", blocks)


def terminal_summary(study: Study, comparisons: Sequence[Comparison]) -> str:
    paragraphs = ["\n".join([progress(study), *cautions(study)])]
    rows = finished(study.compared)
    if not having(rows, study.metric).empty:
        across = _across(study, rows)
        parts = split(rows, study.settings(rows, across, *study.method_axes))
        for label, part in parts[: 1 if len(parts) > 3 else 3]:
            table = _score_table(study, label, part, across)
            rest = len(table.rows) - _TERMINAL_METHODS
            text = plain_text(replace(table, rows=table.rows[:_TERMINAL_METHODS]))
            paragraphs.append(f"{table.caption}\n{text}" + (f"\n… and {rest} more" if rest > 0 else ""))
    told = [c for c in comparisons if len(c.verdict.means) > 1 or c.verdict.notes]
    for comparison in told[:_TERMINAL_COMPARISONS]:
        verdict = comparison.verdict
        first = f"{verdict.label}: {verdict.answer}" if verdict.label else verdict.answer
        paragraphs.append("\n  ".join(filter(None, [first, verdict.tests, *verdict.notes])))
    paragraphs += _powers(comparisons)[:1]
    if len(told) > _TERMINAL_COMPARISONS:
        paragraphs.append(f"The report has {count(len(told) - _TERMINAL_COMPARISONS, 'more comparison')}.")
    return "\n\n".join(paragraphs)

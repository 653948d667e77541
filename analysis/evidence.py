"""The tables and figures behind one verdict, for a study and for anyone's table alike."""

import numpy as np

from . import adjust, charts
from .bootstrap import Intervals
from .document import Block, Cell, Chart, P, Table, Text
from .ranking import Ranking, square
from .verdict import Verdict

_WILCOXON_METHODS = 40


def evidence(verdict: Verdict) -> list[Block]:
    blocks: list[Block] = [Text(verdict.tests)] if verdict.tests else []
    blocks += [Text(note, style="note") for note in verdict.notes]
    if isinstance(verdict.test, Ranking) and verdict.test.omnibus.p is not None:
        blocks += _ranks(verdict, verdict.test)
    elif isinstance(verdict.test, Intervals):
        blocks += _intervals(verdict, verdict.test)
    return blocks


def reference(test: Intervals, control: str | None) -> str:
    """What differences are measured from."""
    return control if control is not None and control in test.methods else test.methods[0]


def difference_rows(test: Intervals, control: str | None) -> list[list[Cell]]:
    base = reference(test, control)
    return [
        [
            contrast.method,
            base,
            *test.difference(contrast.method, base),
            P(contrast.p_holm, contrast.different),
        ]
        for contrast in test.against(base)
    ]


DIFFERENCE_HEADER = ["method", "minus", "difference", "low", "high", "p, Holm"]


def _ranks(verdict: Verdict, ranking: Ranking) -> list[Block]:
    label, alpha = verdict.label, ranking.alpha
    header = ["method", "mean rank", f"mean {verdict.metric}"]
    rows: dict[str, list[Cell]] = {
        method: [method, float(rank), verdict.means[method]]
        for method, rank in zip(ranking.methods, ranking.mean_ranks, strict=True)
    }
    if verdict.control is not None and verdict.control in rows:
        header += [f"p against {verdict.control}", "p, Holm"]
        rows[verdict.control] += [None, None]
        for contrast in ranking.against(verdict.control):
            rows[contrast.method] += [P(contrast.p_raw), P(contrast.p_holm, contrast.different)]
    gate = f"Bold: different at α = {alpha:g}."
    if not ranking.rejected:
        gate = "The omnibus test did not reject, so none of these counts as a difference."
    judge = "Wilcoxon's test" if len(rows) == 2 else "Shaffer's procedure"
    cut = charts.left_out(len(rows), charts.MOST_ROWS)
    blocks: list[Block] = [
        Chart(
            f"critical-difference {label}",
            f"Critical-difference diagram. A bar joins methods that {judge} cannot tell apart.{cut}",
            lambda figure: charts.critical_difference(figure, ranking),
        ),
        Table(
            f"ranks {label}",
            f"Mean ranks over {ranking.blocks} data sets. {gate}",
            header,
            list(rows.values()),
        ),
        *(
            _matrix(name, label, gate, ranking.methods, p, ranking.significant(p))
            for name, p in (("Holm", ranking.p_holm), ("Shaffer", ranking.p_shaffer))
        ),
    ]
    if len(rows) <= _WILCOXON_METHODS:
        blocks.append(_pairs(label, ranking))
    return blocks


def _pairs(label: str, ranking: Ranking) -> Table:
    columns = {
        "p_raw": "p",
        "p_holm": "Holm",
        "p_shaffer": "Shaffer",
        "p_bergmann_hommel": "Bergmann-Hommel",
        "p_wilcoxon": "Wilcoxon",
        "p_wilcoxon_holm": "Wilcoxon-Holm",
    }
    if ranking.p_bergmann_hommel is None:
        del columns["p_bergmann_hommel"]
    rows = [[pair["a"], pair["b"], pair["z"], *(P(pair[key]) for key in columns)] for pair in ranking.pairs()]
    caption = "Every pair, by every procedure."
    return Table(f"pairs {label}", caption, ["a", "b", "z", *columns.values()], rows, folded=True)


def _intervals(verdict: Verdict, test: Intervals) -> list[Block]:
    base, level = reference(test, verdict.control), f"{100 * (1 - test.alpha):g}%"
    gaps = {method: test.difference(method, base) for method in test.methods if method != base}
    caption = f"Difference in {verdict.metric} from {base}, with {level} intervals that resample groups."
    holm = adjust.holm(test.p_raw)
    return [
        Chart(
            f"differences {verdict.label}",
            caption + charts.left_out(len(gaps), charts.MOST_ROWS),
            lambda figure: charts.differences(figure, gaps, f"difference in {verdict.metric}"),
        ),
        Table(
            f"differences {verdict.label}",
            f"{caption} Intervals hold one at a time; the p-values are adjusted.",
            DIFFERENCE_HEADER,
            difference_rows(test, verdict.control),
        ),
        _matrix(
            "Holm",
            verdict.label,
            f"Bold: different at α = {test.alpha:g}.",
            test.methods,
            holm,
            holm <= test.alpha,
        ),
    ]


def _matrix(name: str, label: str, gate: str, methods: list[str], p: np.ndarray, marked: np.ndarray) -> Table:
    values, strong = square(p, len(methods)), square(marked, len(methods))
    rows = [
        [
            method,
            *(None if a == b else P(float(values[a, b]), bool(strong[a, b])) for b in range(len(methods))),
        ]
        for a, method in enumerate(methods)
    ]
    caption = f"{name}-adjusted p-values for all pairs. {gate}"
    return Table(
        f"{name} {label}", caption, ["method", *methods], rows, folded=name != "Shaffer" or not marked.any()
    )

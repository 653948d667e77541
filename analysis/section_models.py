"""Architectures side by side, and what active learning gets for each label."""

import math
from functools import partial

import numpy as np
import pandas as pd

from . import charts
from .document import Block, Cell, Chart, Section, Table, Text
from .section_answer import DRAWN, in_setting
from .spreads import spread_table, spreads
from .study import RUNS, Study, filled, finished, having, is_cross_test, is_round, split, values, varies
from .wording import title

_TARGETS = (0.9, 0.95)


def architectures(study: Study) -> Section:
    rows = study.ordinary
    if not varies(rows, "architecture"):
        return Section("Architectures")
    by = study.keys(rows, "architecture")
    per_clip = [study.column(f"clip_{name}") for name in ("precision", "recall", "f1", "accuracy", "g_mean")]
    blocks: list[Block] = [spread_table("architectures-per-clip", "Scores per clip.", rows, by, per_clip)]
    # Frame models and clip models can be compared only per clip.
    metric = study.metric
    if "clip" in values(rows, "family") and metric == study.column("g_mean") and filled(rows, per_clip[-1:]):
        metric = per_clip[-1]
    names = values(rows, "architecture")
    full = next((name for name in names if name.startswith("hale_net")), names[0])
    run = [*by[:-1], *RUNS]
    reference = rows.loc[rows["architecture"] == full].groupby(run)[metric].mean().rename("reference")
    rows = rows.join(reference, on=run)
    rows = rows.assign(difference=rows[metric] - rows["reference"])
    caption = (
        f"Ablations: each architecture, and its difference in {title(metric)} from {full} on the same splits."
    )
    by = [*by, "family"] if varies(rows, "family") else by
    blocks.append(spread_table("ablations", caption, rows, by, [metric, "difference", "total_seconds"]))
    return Section("Architectures", blocks)


def active_learning(study: Study) -> Section:
    cells = having(finished(study.cells.loc[~is_cross_test(study.cells)]), study.metric)
    rows = cells.loc[cells["query"] != ""]
    if not is_round(rows).any():
        return Section("Active learning")
    by = study.keys(rows, "query", "labels_percent")
    figures: list[Block] = []
    body: list[list[Cell]] = []
    for setting, part in split(rows, by[:-2]):
        rounds = part.loc[is_round(part)]
        if rounds.empty:
            continue
        full = float(part.loc[part["query"] == "all", study.metric].mean())
        curves = _learning_curves(study, rounds)
        for query, curve in curves.items():
            needed = [
                labels_needed(curve, share * full)
                if not math.isnan(full) and not study.lower_is_better
                else None
                for share in _TARGETS
            ]
            shared = [x for x in curve if x in curves.get("random", {})] if query != "random" else []
            gain = float(np.mean([curve[x] - curves["random"][x] for x in shared])) if shared else None
            body.append([*([setting] if by[:-2] else []), query, full, *needed, gain])
        if len(figures) < DRAWN:
            draw = partial(
                charts.lines,
                series={query: (list(curve), list(curve.values())) for query, curve in curves.items()},
                x_label="labels spent (%)",
                y_label=title(study.metric),
                level=None if math.isnan(full) else ("all labels", full),
            )
            caption = (
                f"Mean {title(study.metric)} against labels "
                f"spent{in_setting(setting)}.{charts.left_out(len(curves))}"
            )
            figures.append(Chart(f"learning-curves {setting}", caption, draw))
    header = [
        *(["setting"] if by[:-2] else []),
        "query",
        "with all labels",
        *(f"labels % for {share:.0%}" for share in _TARGETS),
        "gain over random",
    ]
    caption = (
        f"The smallest budget at which mean {title(study.metric)} "
        "reaches a share of its value with all labels, "
        "and the mean gain over random queries across budgets."
    )
    caution = "These shares mean little where the fit on all labels is itself near chance."
    rounds_table = spread_table(
        "rounds",
        "Every round.",
        rows,
        by,
        [study.metric, study.column("clip_g_mean")],
        counts=["labels_spent"],
        folded=True,
    )
    return Section(
        "Active learning",
        [*figures, Table("labels-needed", caption, header, body), Text(caution, style="note"), rounds_table],
    )


def _learning_curves(study: Study, rounds: pd.DataFrame) -> dict[str, dict[float, float]]:
    """By query, random first: the mean score at each budget, rising."""
    queries = sorted(values(rounds, "query"), key=lambda query: query != "random")
    curves: dict[str, dict[float, float]] = {query: {} for query in queries}
    for (query, budget), (score,) in spreads(rounds, ["query", "labels_percent"], [study.metric]).items():
        curves[query][float(budget)] = score.mean
    return curves


def labels_needed(curve: dict[float, float], target: float) -> str:
    return next((f"{budget:g}" for budget, score in curve.items() if score >= target - 1e-12), "not reached")

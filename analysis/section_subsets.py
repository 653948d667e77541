"""Selected subsets beside their random controls, and the searches that chose their edges."""

import math
from functools import partial

import numpy as np
import pandas as pd

from . import charts
from .document import Block, Cell, Chart, Section, Table, Text
from .results import SearchHistory
from .section_answer import DRAWN, in_setting
from .spreads import spread_table, spreads
from .study import Study, filled, having, label, split
from .wording import count, number, title

_MOST_BANDS = 20
_OBJECTIVES = {
    "g_mean": "validation g-mean",
    "capped": "validation g-mean under a cap on the share kept",
    "pareto": "the Pareto front of validation g-mean and share kept",
}


def subsets(study: Study) -> Section:
    rows = study.ordinary
    if not filled(rows, ["share_kept"]):
        return Section("Selected subsets")
    controls = rows.loc[rows["control_of"] != ""]
    chosen = rows.loc[rows["control_of"] == ""]
    twin = (
        chosen["key"]
        .map(dict(zip(controls["control_of"], controls[study.metric], strict=True)).get)
        .astype(float)
    )
    chosen = chosen.assign(random_control=twin, gain_over_random=chosen[study.metric] - twin)
    table = spread_table(
        "subsets",
        f"Each subset, beside the {title(study.metric)} of a random one with the same class counts. "
        "Fit seconds leave out the base model and the scoring pass; total seconds include them.",
        chosen,
        study.keys(chosen, "selector"),
        [
            *["share_kept", study.metric, "random_control", "gain_over_random"],
            *map(study.column, ["precision", "recall", "f1", "g_mean"]),
            *["seconds_per_epoch", "fit_seconds", "total_seconds"],
        ],
        counts=["samples", "epochs"],
    )
    blocks: list[Block] = [table]
    for setting, part in split(having(rows, "share_kept"), study.keys(rows, "selector", "sigma")[:-2])[
        :DRAWN
    ]:
        blocks += [*_histogram(study, setting, part), _share_kept(study, setting, part)]
    return Section("Selected subsets", blocks)


def _histogram(study: Study, setting: str, rows: pd.DataFrame) -> list[Chart]:
    _, run = split(rows, ["seed", "fold"])[0]
    run = run.loc[run["control_of"] == ""]
    found = {
        name: study.results.pool_scores(key) for name, key in zip(run["selector"], run["key"], strict=True)
    }
    bands = {name: scores for name, scores in found.items() if scores is not None and len(scores.kept)}
    if not bands:
        return []
    step = math.ceil(len(bands) / _MOST_BANDS)
    bands = dict(list(bands.items())[::step])
    draw = partial(
        charts.score_histogram,
        scores=next(iter(bands.values())),
        bands={name: scores.kept for name, scores in bands.items()},
    )
    caption = (
        f"The base model's scores on the pool in seed {run['seed'].iloc[0]}, "
        f"and what each band keeps{in_setting(setting)}."
    )
    caption += f" One band in {step} is drawn." if step > 1 else ""
    return [Chart(f"score-histogram {setting}", caption, draw)]


def _share_kept(study: Study, setting: str, rows: pd.DataFrame) -> Chart:
    points: dict[str, list[tuple[float, float]]] = {}
    rows = rows.assign(share=100 * rows["share_kept"], quality=rows[study.metric])
    for (name,), (share, quality) in spreads(rows, ["selector"], ["share", "quality"]).items():
        # One line per kind of selector, along which σ or the share varies.
        kind = (
            "random controls" if name.startswith("random as ") else name.split(" σ=")[0].split("(share=")[0]
        )
        points.setdefault(kind, []).append((share.mean, quality.mean))
    kinds = sorted(points, key=lambda kind: kind != "random controls")
    series = {
        kind: ([x for x, _ in sorted(points[kind])], [y for _, y in sorted(points[kind])]) for kind in kinds
    }
    draw = partial(
        charts.lines, series=series, x_label="share of the pool kept (%)", y_label=title(study.metric)
    )
    caption = (
        f"Mean {title(study.metric)} against the share "
        f"kept{in_setting(setting)}.{charts.left_out(len(series))}"
    )
    return Chart(f"share-kept {setting}", caption, draw)


def searches(study: Study) -> Section:
    blocks: list[Block] = []
    cells = study.cells.drop_duplicates("key").set_index("key", drop=False)
    axes = study.keys(study.cells)
    for i, history in enumerate(study.results.searches):
        known = history.key in cells.index
        setting = label(axes, [cells.loc[history.key, axis] for axis in axes]) if known else ""
        name = setting or f"search {i + 1}"
        blocks += [Text(name, style="heading"), Text(_outcome(history))]
        if i < DRAWN:
            blocks += _search_charts(name, history)
        trials = history.trials
        front = pareto_front(trials)
        body: list[list[Cell]] = [
            [*map(_cell, row), "yes" if on_front else ""]
            for row, on_front in zip(trials.astype(object).to_numpy().tolist(), front, strict=True)
        ]
        header = [title(str(column).removeprefix("param_")) for column in trials.columns]
        blocks.append(Table(f"search {name}", "Every trial.", [*header, "Pareto front"], body, folded=True))
    return Section("Searches", blocks)


def pareto_front(trials: pd.DataFrame) -> np.ndarray:
    """The complete trials that no other matches on both quality and share kept while beating on one."""
    if not filled(trials, ["share_kept"]):
        return np.zeros(len(trials), dtype=bool)
    quality, share = _numbers(trials, "validation_g_mean"), _numbers(trials, "share_kept")
    valid = (trials["state"] == "complete").to_numpy() & ~np.isnan(quality + share)
    matched = (quality >= quality[:, None]) & (share <= share[:, None])
    beaten = (quality > quality[:, None]) | (share < share[:, None])
    return valid & ~(matched & beaten & valid).any(axis=1)


def _numbers(trials: pd.DataFrame, column: str) -> np.ndarray:
    return trials[column].to_numpy(dtype=float, na_value=np.nan)


def _cell(value: object) -> Cell:
    if isinstance(value, bool):
        return "yes" if value else ""
    return value if value is None or isinstance(value, int | float) else str(value)


def _outcome(history: SearchHistory) -> str:
    trials = history.trials
    sentence = (
        f"{count(len(trials), 'trial')}, aiming at {_OBJECTIVES.get(history.objective, history.objective)}."
    )
    chosen = trials.loc[trials["chosen"].astype(bool)] if len(trials) else trials
    for trial in chosen.to_dict("records")[:1]:
        options = [
            f"{title(name.removeprefix('param_'))} = {f'{value:.4g}' if isinstance(value, float) else value}"
            for name, value in trial.items()
            if name.startswith("param_")
        ]
        sentence += (
            f" Trial {trial['number']} was chosen, on validation alone: {', '.join(options)}, "
            f"validation g-mean {number(trial['validation_g_mean'])}."
        )
    return sentence


def _search_charts(name: str, history: SearchHistory) -> list[Chart]:
    trials = having(history.trials, "validation_g_mean")
    if trials.empty:
        return []
    quality, order = _numbers(trials, "validation_g_mean"), _numbers(trials, "number")
    kinds = {state: (trials["state"] == state).to_numpy() for state in ("complete", "pruned")}
    kinds["chosen"] = trials["chosen"].to_numpy(dtype=bool)

    def chart(kind: str, caption: str, x: np.ndarray, x_label: str, line: charts.Series) -> Chart:
        points = {state: (x[mask], quality[mask]) for state, mask in kinds.items() if mask.any()}
        draw = partial(charts.search, trials=points, line=line, x_label=x_label, y_label="validation g-mean")
        return Chart(f"{kind} {name}", caption, draw)

    best = np.fmax.accumulate(np.where(kinds["complete"], quality, np.nan))
    record = "best so far, cap aside" if history.objective == "capped" else "best so far"
    found = [chart("search-history", "The search's history.", order, "trial", {record: (order, best)})]
    if (front := pareto_front(trials)).any():
        share = 100 * _numbers(trials, "share_kept")
        line = {"front": (np.sort(share[front]), np.sort(quality[front]))}
        found.append(chart("pareto", "The Pareto front.", share, "share of the pool kept (%)", line))
    return found

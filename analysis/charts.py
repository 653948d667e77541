"""The figures. Each function draws plain arrays on an empty figure."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from . import canvas
from .canvas import BLUE, GREY, ORANGE
from .ranking import Ranking
from .results import PoolScores, Samples

Series = Mapping[str, tuple[ArrayLike, ArrayLike]]
MOST_ROWS = 40
MOST_PANELS = 4
MOST_SERIES = 1 + MOST_PANELS * (canvas.STYLES - 1)
_SAMPLES_ACROSS = 8


def left_out(series: int, most: int = MOST_SERIES) -> str:
    """A sentence for the caption of a figure that cannot hold everything."""
    return f" The first {most} of {series} are drawn." if series > most else ""


def critical_difference(figure: Figure, ranking: Ranking) -> None:
    """Demšar's diagram with every name on one side, which keeps twenty legible in one column."""
    axes = figure.subplots()
    ranks, methods = ranking.mean_ranks[:MOST_ROWS], len(ranking.methods)
    bars = [(first, min(last, len(ranks) - 1)) for first, last in ranking.bars if first < len(ranks) - 1]
    top = -1.2 - 0.5 * len(bars)
    left = 1 - 0.04 * methods
    names = [f"{name} ({rank:.2f})" for name, rank in zip(ranking.methods, ranks, strict=False)]
    canvas.name_rows(figure, axes, names, margin=0.75 - top * canvas.ROW_INCHES)
    for row, rank in enumerate(ranks):
        axes.plot([left, rank, rank], [row, row, top], color=GREY, linewidth=0.7)
    axes.plot(ranks, [top] * len(ranks), "o", color="black", markersize=2.5, clip_on=False, zorder=5)
    for level, (first, last) in enumerate(bars):
        height = top + 0.7 + 0.5 * level
        axes.plot(
            ranks[[first, last]],
            [height] * 2,
            color=BLUE,
            linewidth=2.6,
            marker="o",
            markersize=2.2,
            gid="bar",
        )
    ruler = len(ranks) + 0.2
    difference = ranking.critical_difference
    # Between two methods Wilcoxon decides, and a ruler in ranks would mislead.
    if methods > 2 and difference <= methods - 1:
        axes.plot([1, 1 + difference], [ruler] * 2, color="black", marker="|", linewidth=0.8)
    if methods > 2:
        axes.text(1, ruler, f"Nemenyi CD = {difference:.2f}  ", ha="right", va="center")
    axes.set(xlim=(left, methods + 0.02 * methods), ylim=(ruler + 0.6, top), xlabel="mean rank (1 is best)")
    axes.set_xticks(range(1, methods + 1, math.ceil(methods / 11)))
    axes.xaxis.tick_top()
    axes.xaxis.set_label_position("top")
    axes.spines["top"].set(visible=True, bounds=(1, methods))
    axes.spines["bottom"].set_visible(False)


def differences(figure: Figure, intervals: Mapping[str, tuple[float, float, float]], label: str) -> None:
    axes = figure.subplots()
    names = list(intervals)[:MOST_ROWS]
    gap, low, high = np.array([intervals[name] for name in names]).T
    canvas.name_rows(figure, axes, names)
    axes.axvline(0, color="black", linewidth=0.6)
    axes.hlines(range(len(names)), low, high, color=BLUE)
    axes.plot(gap, range(len(names)), "o", color=BLUE)
    axes.grid(axis="x")
    axes.xaxis.set_major_locator(MaxNLocator(5))
    figure.supxlabel(label, fontsize=7)


def dots(figure: Figure, names: Sequence[str], columns: Mapping[str, Sequence[float]], label: str) -> None:
    """A row per name, with a marker for each column."""
    axes = figure.subplots()
    names = names[:MOST_ROWS]
    canvas.name_rows(figure, axes, names, margin=0.9)
    handles = [
        axes.plot(
            values[: len(names)],
            range(len(names)),
            **canvas.style(i, linestyle="", fillstyle="none"),
        )[0]
        for i, values in enumerate(columns.values())
    ]
    axes.grid()
    axes.set_xlabel(label)
    figure.legend(handles, list(columns), loc="outside upper center", ncols=3, handletextpad=0.1)


def lines(
    figure: Figure,
    series: Series,
    x_label: str,
    y_label: str,
    *,
    ticks: Sequence[str] = (),
    level: tuple[str, float] | None = None,
    joined: bool = True,
    logarithmic: bool = False,
) -> None:
    """More series than there are styles go into panels, each of which repeats the first, the control."""
    first, *others = list(series)
    panels = min(MOST_PANELS, max(1, math.ceil(len(others) / (canvas.STYLES - 1))))
    size = min(canvas.STYLES - 1, math.ceil(len(others) / panels))
    figure.set_figheight(0.5 + (2.1 if panels == 1 else 1.7) * panels)
    column = figure.subplots(panels, 1, sharex=True, sharey=True, squeeze=False)[:, 0]
    for panel, axes in enumerate(column):
        names = [first, *others[panel * size : (panel + 1) * size]]
        handles = [
            axes.plot(
                *series[name], **canvas.style(i) | ({} if joined else {"linestyle": "", "markersize": 4.5})
            )[0]
            for i, name in enumerate(names)
        ]
        if level is not None:
            handles.append(axes.axhline(level[1], color=GREY, linewidth=0.8))
            names.append(level[0])
        canvas.legend(axes, handles, names)
        axes.grid(axis="y")
        axes.set_ylabel(y_label)
    column[-1].set_xlabel(x_label)
    if ticks:
        column[-1].set_xticks(range(len(ticks)), ticks)
    if logarithmic:
        canvas.logarithmic_x(column[-1])
    elif not joined:
        # Cells that share a fit differ by microseconds, which would otherwise fill the axis.
        column[-1].update_datalim([(0, 0)], updatey=False)
        column[-1].autoscale_view()


def curves(figure: Figure, precision: Series, calibration: Series) -> None:
    left, right = figure.subplots(1, 2)
    handles = []
    for i, name in enumerate(precision):
        handles += left.plot(*precision[name], **canvas.style(i), markevery=(3 * i, 25), markersize=2.5)
        right.plot(*calibration[name], **canvas.style(i), markersize=2.5)
    right.plot([0, 1], [0, 1], color=GREY, linewidth=0.6, zorder=0)
    for axes, x, y in ((left, "recall", "precision"), (right, "predicted probability", "share positive")):
        axes.set(
            xlabel=x, ylabel=y, xlim=(-0.03, 1.03), ylim=(-0.03, 1.03), xticks=[0, 0.5, 1], yticks=[0, 0.5, 1]
        )
    names, lines = canvas.wrapped(list(precision), 56)
    columns = canvas.legend_columns(names, 64)
    figure.legend(handles, names, loc="outside upper center", ncols=columns)
    figure.set_figheight(1.8 + 0.13 * lines * math.ceil(len(names) / columns))


def confusion(figure: Figure, counts: Mapping[str, np.ndarray]) -> None:
    """2 × 2 counts, [[TP, FN], [FP, TN]], shaded by their share of the true class."""
    names = list(counts)[:MOST_ROWS]
    across = 4 if max(map(len, names)) <= 12 and len(names) > 6 else 3 if max(map(len, names)) <= 17 else 2
    down = math.ceil(len(names) / across)
    titles, lines = canvas.wrapped(names, 26)
    pitch = 3 + 0.6 * lines
    axes = figure.subplots()
    for i, name in enumerate(names):
        x, y = 2.5 * (i % across), pitch * (i // across)
        shares = counts[name] / np.maximum(counts[name].sum(axis=1, keepdims=True), 1)
        axes.pcolormesh(
            x + np.arange(3), y + np.arange(3), shares, cmap=colormaps["Blues"], vmin=-0.1, vmax=1.1
        )
        axes.text(x + 1, y - 0.15, titles[i], ha="center", va="bottom", in_layout=False)
        for (row, column), value in np.ndenumerate(counts[name]):
            colour = "white" if shares[row, column] > 0.6 else "black"
            centre = (x + column + 0.5, y + row + 0.5)
            axes.text(
                *centre, f"{value:.0f}", color=colour, ha="center", va="center", size=6.5, in_layout=False
            )
    used = min(across, len(names))
    axes.set_xticks([2.5 * i + j + 0.5 for i in range(used) for j in (0, 1)], ["+", "−"] * used)
    axes.set_yticks([pitch * i + j + 0.5 for i in range(down) for j in (0, 1)], ["+", "−"] * down)
    axes.set(
        xlim=(0, 2.5 * across - 0.5),
        ylim=(pitch * (down - 1) + 2, 2.6 - pitch),
        xlabel="called",
        ylabel="truth",
    )
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    figure.set_figheight(0.35 + 0.19 * pitch * down)


def score_histogram(
    figure: Figure, scores: PoolScores, bands: Mapping[str, Sequence[tuple[float, float]]]
) -> None:
    names = list(bands)
    heights = [1.5, canvas.ROW_INCHES * (len(names) + 0.5)]
    above, below = figure.subplots(2, 1, sharex=True, height_ratios=heights)
    handles = []
    for label, colour, dash in ((0, BLUE, "-"), (1, ORANGE, "--")):
        counts, edges = np.histogram(scores.probabilities[scores.labels == label], bins=25, range=(0, 1))
        handles.append(above.stairs(counts, edges, color=colour, linestyle=dash, linewidth=1.1))
    above.legend(
        handles, ["negative", "positive"], loc="lower left", bbox_to_anchor=(0, 1), ncols=2, borderpad=0
    )
    above.set_ylabel("pool frames")
    canvas.name_rows(figure, below, names, margin=2.1)
    for row, name in enumerate(names):
        spans = np.clip(np.reshape(bands[name], (-1, 2)), 0, 1)
        below.hlines([row] * len(spans), spans[:, 0], spans[:, 1], color=GREY, linewidth=5)
        if len(names) <= 4:
            above.vlines(
                spans.ravel(), 0, 1, transform=above.get_xaxis_transform(), color=GREY, linewidth=0.4
            )
    below.set(xlim=(0, 1), xlabel="base model's probability")


def sample_sheet(figure: Figure, samples: Samples) -> None:
    figure.set_figheight(1.25)
    rows = {"real": samples.real, "synthetic": samples.synthetic}
    for axes, (name, images) in zip(figure.subplots(2, 1), rows.items(), strict=True):
        for i, image in enumerate(images[:_SAMPLES_ACROSS]):
            colour = np.repeat(image, 3, axis=2) if image.shape[2] == 1 else image
            axes.imshow(colour, extent=(i, i + 0.96, 0, 0.96), interpolation="nearest")
        axes.set(xlim=(0, _SAMPLES_ACROSS), ylim=(0, 1))
        axes.set_title(name, loc="left", pad=2)
        axes.set_axis_off()


def search(figure: Figure, trials: Series, line: Series, x_label: str, y_label: str) -> None:
    """Trials as points, with a stepped line: the best so far, or the Pareto front."""
    axes = figure.subplots()
    looks = {
        "complete": {"marker": "o", "color": BLUE},
        "pruned": {"marker": "x", "color": GREY},
        "chosen": {"marker": "*", "color": ORANGE, "markersize": 9},
    }
    handles = [axes.step(*points, where="post", color="black", linewidth=0.8)[0] for points in line.values()]
    handles += [axes.plot(*points, linestyle="", **looks[name])[0] for name, points in trials.items()]
    canvas.legend(axes, handles, [*line, *trials])
    axes.grid(axis="y")
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    axes.set(xlabel=x_label, ylabel=y_label)

"""Means and standard deviations over repeats, and tables of them."""

import math
from collections.abc import Sequence

import pandas as pd

from .document import Cell, Spread, Table
from .study import filled, in_order, varies
from .wording import title


def spreads(
    rows: pd.DataFrame, by: Sequence[str], columns: Sequence[str]
) -> dict[tuple[str, ...], list[Spread]]:
    """Mean and SD of each column: over data sets where `by` leaves several, else over seeds and folds."""
    by, columns = list(by), list(columns)
    rows = in_order(rows.loc[:, list(dict.fromkeys([*by, "dataset", *columns]))], by)
    if "dataset" not in by and varies(rows, "dataset"):
        rows = pd.DataFrame(rows.groupby([*by, "dataset"], sort=False)[columns].mean()).reset_index()
    groups = rows.groupby(by, sort=False)[columns]
    means, sds = pd.DataFrame(groups.mean()), pd.DataFrame(groups.std())
    return {
        key if isinstance(key, tuple) else (key,): [Spread(*pair) for pair in zip(mean, sd, strict=True)]
        for key, mean, sd in zip(means.index, means.to_numpy().tolist(), sds.to_numpy().tolist(), strict=True)
    }


def spread_meaning(rows: pd.DataFrame, by: Sequence[str] = ()) -> str:
    if "dataset" not in by and varies(rows, "dataset"):
        return "Mean ± SD over data sets, seeds averaged first."
    return f"Mean ± SD over seeds{' and folds' if varies(rows, 'fold') else ''}."


def spread_table(
    name: str,
    caption: str,
    rows: pd.DataFrame,
    by: Sequence[str],
    columns: Sequence[str],
    *,
    counts: Sequence[str] = (),
    folded: bool = False,
) -> Table:
    """Those of `counts` and `columns` that hold numbers; `counts` as whole means."""
    counts, columns = filled(rows, counts), filled(rows, dict.fromkeys(columns))
    columns = [column for column in columns if column not in counts]
    body: list[list[Cell]] = []
    if counts or columns:
        for key, cells in spreads(rows, by, [*counts, *columns]).items():
            whole = [None if math.isnan(cell.mean) else round(cell.mean) for cell in cells[: len(counts)]]
            body.append([*key, *whole, *cells[len(counts) :]])
    header = [title(column) for column in [*by, *counts, *columns]]
    return Table(name, f"{caption} {spread_meaning(rows, by)}" if columns else caption, header, body, folded)

"""A results table made ready for the report: what is scored, what is compared, what is held fixed."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from .errors import AnalysisError, require_known
from .metrics import LOWER_IS_BETTER
from .results import Results
from .wording import natural_order, title

RUNS = ["seed", "fold"]
"""Repeats of one experiment: averaged, never counted as blocks."""
_NEVER_SETTINGS = {"dataset", "test_dataset", *RUNS}
_PREFERRED = ["balancer", "selector", "query", "architecture", "view", "split_by"]
_CONTROLS = {
    "balancer": ["none"],
    "selector": ["pool", "all"],
    "query": ["random"],
    "split_by": ["group"],
    "view": ["still"],
    "balance_percent": ["natural"],
}
_ALWAYS = ["dataset", "test_dataset", "balance_percent", "sigma", "labels_percent", *_PREFERRED, *RUNS]
_WORDS = ["key", "status", "reason", "notes", "fit", "control_of", "chosen", "family"]
_COSTS = {"samples", "epochs", "steps", "share_kept", "kept_frames", "labels_spent"}
_LOWER_IS_BETTER = {*LOWER_IS_BETTER, *_COSTS, "blur_rate", "sharp_rate"}


@dataclass(frozen=True)
class Study:
    results: Results
    cells: pd.DataFrame
    """In a fixed order, with axes as text. `selector` carries its σ; `method` names what is compared."""
    axes: list[str]
    metric: str
    """A column of `cells`."""
    compare: str
    method_axes: list[str]
    control: str | None
    alpha: float

    @property
    def lower_is_better(self) -> bool:
        return (
            self.metric.removeprefix("validation_").removeprefix("clip_") in _LOWER_IS_BETTER
            or "seconds" in self.metric
        )

    @property
    def ordinary(self) -> pd.DataFrame:
        """Finished cells that are neither cross-tests nor rounds of active learning."""
        return finished(_ordinary(self.cells))

    @property
    def compared(self) -> pd.DataFrame:
        """The cells, finished or not, among which the comparison is made."""
        rows = _candidates(self.cells, self.compare)
        return rows.loc[rows["method"] != ""]

    def column(self, metric: str) -> str:
        return f"validation_{metric}" if self.results.blind else metric

    def settings(self, rows: pd.DataFrame, *besides: str) -> list[str]:
        """The axes that vary in `rows`, and so must be held fixed; the balance level comes last."""
        ignored = {*_NEVER_SETTINGS, *besides}
        if not is_round(rows).any():
            ignored |= {"query", "labels_percent"}
        axes = [axis for axis in self.axes if axis not in ignored and varies(rows, axis)]
        return sorted(axes, key=lambda axis: axis == "balance_percent")

    def keys(self, rows: pd.DataFrame, *last: str) -> list[str]:
        """The columns that name a row of a table in which only seeds and folds are averaged."""
        return [*(["dataset"] if varies(rows, "dataset") else []), *self.settings(rows, *last), *last]

    def methods(self, rows: pd.DataFrame) -> list[str]:
        """In natural order, the control first."""
        return sorted(values(rows, "method"), key=lambda method: method != self.control)


def prepare(
    results: Results,
    metric: str | None,
    compare: str | None,
    control: str | None,
    alpha: float,
    where: Mapping[str, str],
) -> Study:
    axes = list(dict.fromkeys([*results.axes, *_ALWAYS]))
    cells = _tidy(results.table, axes)
    for axis, value in where.items():
        require_known("axis", axis, axes)
        cells = cells.loc[cells[axis] == require_known(axis, _text(value), values(cells, axis))]
    if compare is not None:
        known = [axis for axis in axes if axis not in {"test_dataset", *RUNS}]
        require_known(
            "axis", compare, [axis for axis in known if axis in results.axes or varies(cells, axis)]
        )
    if compare != "sigma":
        # A searched σ differs between data sets, and is still one method.
        named = (cells["sigma"] != "") & ~cells["selector"].str.endswith("(searched)")
        cells = cells.assign(
            selector=cells["selector"].mask(named, cells["selector"] + " σ=" + cells["sigma"])
        )
        axes.remove("sigma")
    if compare is None:
        options = [axis for axis in [*_PREFERRED, *axes] if axis not in {*_NEVER_SETTINGS, "balance_percent"}]
        compare = next((axis for axis in options if varies(_candidates(cells, axis), axis)), "balancer")
    method_axes = [compare, *_nested(_candidates(cells, compare), compare, axes)]
    method = cells[compare]
    for axis in method_axes[1:]:
        method = method.mask(cells[axis] != "", method + f" {axis}=" + cells[axis])
    cells = cells.assign(method=method)
    methods = values(_candidates(cells, compare), "method")
    if control is None:
        control = next((name for name in _CONTROLS.get(compare, []) if name in methods), None)
    elif methods and not results.pending:
        require_known("control", control, methods)
    metric = _metric_column(cells, metric, results.blind)
    if metric not in cells:
        cells = cells.assign(**{metric: math.nan})
    return Study(results, cells, axes, metric, compare, method_axes, control, alpha)


def _metric_column(cells: pd.DataFrame, metric: str | None, blind: bool) -> str:
    prefix = "validation_" if blind else ""
    if metric is None:
        return prefix + "g_mean"
    known = [str(name) for name in cells.select_dtypes("number").columns]
    if prefix + metric in known or finished(cells).empty:
        return prefix + metric.removeprefix(prefix)
    return require_known("metric", metric, known)


def _tidy(table: pd.DataFrame, axes: Sequence[str]) -> pd.DataFrame:
    if table.columns.has_duplicates:
        raise AnalysisError("the results table has two columns of one name")
    words = list(dict.fromkeys([*axes, *_WORDS]))
    columns = {
        name: pd.to_numeric(table[name], errors="coerce") for name in table.columns if name not in words
    }
    cells = pd.DataFrame(columns, index=table.index).astype(float)
    texts = {name: [_text(value) for value in table[name]] if name in table else "" for name in words}
    cells = pd.concat([pd.DataFrame(texts, index=table.index, dtype=str), cells], axis=1).reset_index(
        drop=True
    )
    # 1, 1.0 and "1.0" are one level.
    cells["balance_percent"] = cells["balance_percent"].str.removesuffix(".0")
    return in_order(cells, [*axes, "key"])


def _text(value: object) -> str:
    if value is None or value is pd.NA:
        return ""
    if isinstance(value, float | np.floating):
        return "" if math.isnan(value) else f"{value:.10g}"
    return str(value)


def _nested(rows: pd.DataFrame, compare: str, axes: Iterable[str]) -> list[str]:
    """Options that only some methods have. Held fixed, they would leave those methods with no rival."""
    options = [axis for axis in axes if axis not in {*_ALWAYS, compare} and varies(rows, axis)]
    return [axis for axis in options if (rows[axis] == "").groupby(rows[compare]).all().to_numpy().any()]


def _ordinary(cells: pd.DataFrame) -> pd.DataFrame:
    return cells.loc[~is_cross_test(cells) & ~is_round(cells)]


def _candidates(cells: pd.DataFrame, compare: str) -> pd.DataFrame:
    if compare in ("query", "labels_percent"):
        return cells.loc[~is_cross_test(cells) & is_round(cells)]
    return _ordinary(cells)


def is_cross_test(cells: pd.DataFrame) -> pd.Series:
    return (cells.loc[:, "test_dataset"] != "") & (cells["test_dataset"] != cells["dataset"])


def is_round(cells: pd.DataFrame) -> pd.Series:
    return ~cells.loc[:, "query"].isin(["", "all"])


def finished(cells: pd.DataFrame) -> pd.DataFrame:
    return cells.loc[cells["status"] == "finished"]


def values(rows: pd.DataFrame, axis: str) -> list[str]:
    return sorted(rows[axis].unique(), key=natural_order)


def varies(rows: pd.DataFrame, axis: str) -> bool:
    return len(rows[axis].unique()) > 1


def filled(rows: pd.DataFrame, columns: Iterable[str]) -> list[str]:
    """Those of `columns` that hold a number."""
    return [name for name in columns if name in rows and rows[name].notna().to_numpy().any()]


def having(rows: pd.DataFrame, column: str) -> pd.DataFrame:
    return rows.loc[rows[column].notna()] if column in rows else rows.iloc[:0]


def in_order(rows: pd.DataFrame, axes: Sequence[str]) -> pd.DataFrame:
    axes = [axis for axis in axes if varies(rows, axis)]
    places = [rows[axis].map({value: i for i, value in enumerate(values(rows, axis))}.get) for axis in axes]
    return rows.iloc[np.lexsort(places[::-1])] if places else rows


def split(rows: pd.DataFrame, axes: Sequence[str]) -> list[tuple[str, pd.DataFrame]]:
    """The rows of each combination of `axes`, with a label for it."""
    if not axes:
        return [] if rows.empty else [("", rows)]
    groups = in_order(rows, axes).groupby(list(axes), sort=False)
    return [(label(axes, [part[axis].iloc[0] for axis in axes]), part) for _, part in groups]


def label(axes: Sequence[str], setting: Sequence[str]) -> str:
    def one(axis: str, value: str) -> str:
        if axis == "balance_percent":
            return "natural balance" if value == "natural" else f"balance {value}%"
        if axis == "labels_percent":
            return f"{value}% of labels"
        return value if axis in ("dataset", "architecture") else f"{title(axis)} {value}"

    return ", ".join(one(axis, value) for axis, value in zip(axes, setting, strict=True) if value)

"""Which cell of a study to export. The choice rests on validation scores, within one test split."""

import math
import shlex
from collections.abc import Callable, Mapping

from ..analysis.metrics import LOWER_IS_BETTER
from ..imagesets.options import InputError, unknown
from .folder import Folder, Record

_PLACE = ("dataset", "balance_percent", "split_by", "seed", "fold")
_MOST_LISTED = 40


def choose(
    folder: Folder, cell: str | None, where: Mapping[str, str], metric: str, kept: Callable[[Record], bool]
) -> tuple[Record, int]:
    """The cell, and how many it was chosen from. Of equals, one whose weights are `kept` comes first."""
    manifest = folder.manifest()
    keys = [key for key in manifest.cells if key.startswith(cell or "")]
    if cell is not None and len(keys) != 1:
        found = f"{len(keys)} cells have" if keys else "no cell has"
        raise InputError(f'{found} a key that begins with "{cell}". Take it from `key` in results.csv.')
    records = list(filter(None, map(folder.record, keys)))
    for name, value in where.items():
        if name not in manifest.axes:
            raise InputError(f"--where: {unknown('axis', name, manifest.axes)}")
        present = {_text(record.axes[name]) for record in records}
        records = [record for record in records if _same(_text(record.axes[name]), value)]
        if present and not records:
            raise InputError(f"--where: no cell has {name}={value}. There are: {', '.join(sorted(present))}.")
    finished = [record for record in records if record.status == "finished"]
    if not finished:
        why = f"{records[0].status}: {records[0].reason}" if records else "`skewgrid run` has not reached it"
        raise InputError(f"{folder.path} has no such cell that has finished ({why})")
    # A model's tests on other data sets are the same model again.
    finished = [
        one for one in finished if one.axes.get("test_dataset") in (None, one.axes["dataset"])
    ] or finished
    _check_one_place(finished)

    column = f"validation_{metric.removeprefix('validation_')}"
    names = [
        name.removeprefix("validation_") for name in finished[0].values if name.startswith("validation_")
    ]
    names = [name for name in names if not name.endswith(("frames", "positives", "groups"))]
    if column.removeprefix("validation_") not in names:
        raise InputError(f"--metric: {unknown('metric', metric, names)}")
    sign = -1 if column.removeprefix("validation_").removeprefix("clip_") in LOWER_IS_BETTER else 1

    def merit(record: Record) -> tuple[float, bool, bool]:
        score = sign * record.values[column]
        return -math.inf if math.isnan(score) else score, "control_of" not in record.values, kept(record)

    return max(finished, key=merit), len(finished)


def _text(value: object) -> str:
    return "" if value is None else str(value)


def _same(own: str, wanted: str) -> bool:
    try:
        return own == wanted or float(own) == float(wanted)
    except ValueError:
        return False


def _check_one_place(records: list[Record]) -> None:
    varied = [name for name in _PLACE if len({record.axes[name] for record in records}) > 1]
    if not varied:
        return
    choices = list(
        dict.fromkeys(
            " ".join(f"--where {shlex.quote(f'{name}={record.axes[name]}')}" for name in varied)
            for record in records
        )
    )
    if len(choices) > _MOST_LISTED:
        values = {name: dict.fromkeys(str(record.axes[name]) for record in records) for name in varied}
        choices = [f"--where {name}=…, one of: {', '.join(found)}" for name, found in values.items()]
    raise InputError(
        "Validation scores compare only within one data set, balance level and split, and this study "
        "has several. Choose:\n  " + "\n  ".join(choices)
    )

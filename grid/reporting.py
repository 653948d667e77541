"""From a study folder to `results.csv` and the report. It needs neither torch nor the data."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from filelock import FileLock, Timeout

from ..analysis.escaping import for_spreadsheet
from ..analysis.results import PoolScores, Predictions, Results, Samples, SearchHistory
from ..imagesets.atomic import atomic
from ..imagesets.keys import content_key
from .folder import Folder
from .tracking import PRIVATE, Tracker


def load_results(path: str | Path) -> Results:
    """The cells of the folder's latest launch that have ended."""
    folder = Folder(path)
    manifest = folder.manifest()
    rows, searches, hardware = [], [], set()
    for record in filter(None, map(folder.record, manifest.cells)):
        rows.append(record.row(manifest.blind))
        hardware.add(record.environment.get("hardware"))
        if (
            record.search
            and record.axes.get("test_dataset", record.axes["dataset"]) == record.axes["dataset"]
        ):
            searches.append(
                SearchHistory(record.key, manifest.objective or "g_mean", pd.DataFrame(record.search))
            )
    part = "validation_" if manifest.blind else "test_"

    def predictions(key: str) -> Predictions | None:
        arrays = folder.arrays(key)
        return (
            Predictions(**{n.removeprefix(part): a for n, a in arrays.items() if n.startswith(part)})
            if arrays
            else None
        )

    def pool_scores(key: str) -> PoolScores | None:
        found = folder.arrays(key, "pool")
        return (
            PoolScores(found["probabilities"], found["labels"], [(a, b) for a, b in found["kept"]])
            if found
            else None
        )

    def samples(key: str) -> Samples | None:
        return Samples(**found) if (found := folder.arrays(key, "samples")) else None

    machine = {"processor": ", ".join(sorted(hardware - {None}))} | {
        k: str(v) for k, v in manifest.compute.items()
    }
    return Results(
        manifest.name,
        _table(rows, manifest.axes, manifest.blind),
        manifest.axes,
        predictions,
        manifest.blind,
        len(manifest.cells) - len(rows),
        {"study": manifest.text, "versions": manifest.versions, "hardware": machine},
        manifest.datasets,
        pool_scores,
        samples,
        searches,
    )


def _table(rows: list[dict[str, Any]], axes: list[str], blind: bool) -> pd.DataFrame:
    first = [*axes, "key", "status", "reason", "validation_g_mean" if blind else "g_mean"]
    return pd.DataFrame(rows, columns=list(dict.fromkeys([*first, *(name for row in rows for name in row)])))


def write(folder: Folder, *, reuse: bool = False, **options: Any) -> tuple[pd.DataFrame, str]:
    """With `reuse`, a report made from the same table, study and options is left as it is."""
    page, stamp = folder.path / "report.html", folder.path / ".report.json"
    with FileLock(folder.path / ".report.lock"):
        results, manifest = load_results(folder.path), folder.manifest()
        with atomic(folder.path / "results.csv") as partial:
            for_spreadsheet(results.table).to_csv(partial, index=False, errors="backslashreplace")
            table = np.fromfile(partial, np.uint8)
        chosen = manifest.report | {name: value for name, value in options.items() if value is not None}
        key = content_key(table, manifest, chosen)
        whole = reuse and all(path.exists() for path in (stamp, page, folder.path / "report"))
        if not (text := json.loads(stamp.read_bytes()).get(key) if whole else None):
            from ..analysis.report import write_report

            stamp.unlink(missing_ok=True)
            text = write_report(results, folder.path, **chosen).text
            with atomic(stamp) as partial:
                partial.write_text(json.dumps({key: text}))
    return results.table, f"{text}\n\nReport: {page}"


def report(
    path: str | Path,
    *,
    metric: str | None = None,
    compare: str | None = None,
    control: str | None = None,
    alpha: float | None = None,
    pictures: bool | None = None,
    where: Mapping[str, str] | None = None,
) -> str:
    """Rebuild `results.csv` and the report, also while the study runs. Returns the closing summary."""
    folder = Folder(path)
    folder.manifest()
    _, text = write(
        folder, metric=metric, compare=compare, control=control, alpha=alpha, pictures=pictures, where=where
    )
    os.environ.update(PRIVATE | dict(os.environ))
    try:
        with FileLock(folder.path / ".tracking.lock", timeout=0):
            Tracker(folder).log_report()
    except Timeout:
        pass  # The launch that holds it logs its own report when it ends.
    return text

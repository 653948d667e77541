"""Writing a study folder's records to MLflow, exactly once each, however often the writer is cut off."""

import json
import math
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ..imagesets.keys import content_key
from .database import local_database
from .folder import Folder, Record

PRIVATE = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_LOGGING_LEVEL": "ERROR",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
}
"""To be set before MLflow is imported."""
_STATUS = {"finished": "FINISHED", "failed": "FAILED", "skipped": "KILLED"}
_ENTRY = "skewgrid.entry"


def server() -> str | None:
    return os.environ.get("MLFLOW_TRACKING_URI") or None


def served() -> bool:
    """Whether MLflow is a server with an artifact store and an interface of its own, not a bare database."""
    return (server() or "").startswith(("http", "databricks"))


def is_final(error: Exception) -> bool:
    """Whether asking again would get the same answer, as with a missing driver or a value that is refused."""
    code = getattr(error, "error_code", None)
    return isinstance(error, ImportError) or code in ("INVALID_PARAMETER_VALUE", "PERMISSION_DENIED")


class Tracker:
    """Keeps a journal beside the records, since reading 10,000 runs back from MLflow takes minutes."""

    def __init__(self, folder: Folder) -> None:
        from mlflow import MlflowClient

        self._folder, self._manifest = folder, folder.manifest()
        self._client = MlflowClient(server() or local_database(folder))
        self._experiment, created = self._experiment_named(self._manifest.name)
        self._journal = folder.path / "tracking" / f"{content_key(self._experiment, created)}.jsonl"
        self._journal.parent.mkdir(exist_ok=True)
        self._written: dict[str, str | None] = {}
        """By entry, the state that was written whole; None where writing began."""
        for line in self._journal.read_text().splitlines() if self._journal.exists() else []:
            if line.endswith("}"):
                self._written |= json.loads(line)

    def _experiment_named(self, name: str) -> tuple[str, int | None]:
        found = self._client.get_experiment_by_name(name)
        if found is None:
            location = None if served() else self._artifacts(name).as_uri()
            # Without this tag the UI opens on its pages for language models.
            kind = {"mlflow.experimentKind": "custom_model_development"}
            found = self._client.get_experiment(self._client.create_experiment(name, location, kind))
        if found.lifecycle_stage == "deleted":
            self._client.restore_experiment(found.experiment_id)
        return found.experiment_id, found.creation_time

    def _artifacts(self, experiment: str) -> Path:
        return self._folder.path / "artifacts" / content_key(experiment)[:8]

    def _note(self, entry: str, state: str | None) -> None:
        self._written[entry] = state
        with self._journal.open("a") as journal:
            # The break comes first, so that a line cut short by a kill spoils no other.
            journal.write("\n" + json.dumps({entry: state}))

    def _runs_of(self, experiment: str, entry: str) -> list[str]:
        return [
            run.info.run_id for run in self._client.search_runs([experiment], f"tags.`{_ENTRY}` = '{entry}'")
        ]

    def _write(
        self,
        entry: str,
        state: str,
        name: str,
        record: Record,
        status: str,
        fill: Callable[[str], None],
        tags: Mapping[str, str],
    ) -> None:
        if self._written.get(entry) == state:
            return
        earlier = self._runs_of(self._experiment, entry) if entry in self._written else []
        self._note(entry, None)
        for twin in earlier[1:]:
            self._client.set_terminated(twin, "KILLED")
            self._client.delete_run(twin)
        tags = {**tags, _ENTRY: entry}
        started = int(record.started * 1000)
        run = (
            earlier[0]
            if earlier
            else self._client.create_run(self._experiment, started, tags, name[:250]).info.run_id
        )
        fill(run)
        self._client.set_terminated(run, status, int(record.ended * 1000))
        self._note(entry, state)

    def close_abandoned(self) -> None:
        """Ends the runs that a kill left open and whose cells have since left the study."""
        for entry in [entry for entry, state in self._written.items() if state is None]:
            for run in self._runs_of(self._experiment, entry):
                if self._client.get_run(run).info.status == "RUNNING":
                    self._client.set_terminated(run, "KILLED")

    def log_cell(self, key: str) -> None:
        state = "blind" if self._manifest.blind else "open"
        if self._written.get(key) in (state, "open") or not (record := self._folder.record(key)):
            return
        entry = f"{key}-failed-{record.ended}" if record.status == "failed" else key
        name = " ".join(
            f"{value}" for axis, value in record.axes.items() if value is not None and axis != "fold"
        )
        tags = {
            "key": key,
            "status": record.status,
            **{f"skewgrid.{k}": v for k, v in record.environment.items()},
        }
        self._write(
            entry, state, name, record, _STATUS[record.status], lambda run: self._fill(run, record), tags
        )

    def _fill(self, run: str, record: Record) -> None:
        blind = self._manifest.blind
        values = record.values | ({} if blind else record.test)
        texts = {
            name: value
            for name, value in (values | {"reason": record.reason}).items()
            if isinstance(value, str) and value
        }
        # Artifacts come first, since MLflow reads the whole run back to find their place.
        with tempfile.TemporaryDirectory() as scratch:
            if record.traceback:
                Path(scratch, "traceback.txt").write_text(record.traceback, errors="backslashreplace")
            if record.status == "finished" and (arrays := self._folder.arrays(record.key)):
                shown: dict[str, Any] = {
                    name: array for name, array in arrays.items() if not (blind and name.startswith("test_"))
                }
                np.savez(Path(scratch, "predictions.npz"), **shown)
            for file in Path(scratch).iterdir():
                self._client.log_artifact(run, str(file))
        self._log(run, record, record.axes | record.parameters, values, texts, record.curves)
        for trial in record.search:
            self._log_proposal(run, record, trial)

    def _log_proposal(self, parent: str, record: Record, trial: dict[str, Any]) -> None:
        parameters = {
            name.removeprefix("param_"): value for name, value in trial.items() if name.startswith("param_")
        }
        values = {name: trial[name] for name in ("validation_g_mean", "share_kept")}
        self._write(
            f"{record.key}-{trial['number']}",
            "open",
            f"proposal {trial['number']}",
            record,
            {"complete": "FINISHED", "pruned": "KILLED", "failed": "FAILED"}[trial["state"]],
            lambda run: self._log(
                run, record, parameters, values, {"state": trial["state"], "chosen": trial["chosen"]}, {}
            ),
            {"mlflow.parentRunId": parent},
        )

    def _log(
        self,
        run: str,
        record: Record,
        parameters: Mapping[str, Any],
        values: Mapping[str, Any],
        tags: Mapping[str, Any],
        curves: Mapping[str, list[float]],
    ) -> None:
        from mlflow.entities import Metric, Param, RunTag

        time = int(record.ended * 1000)
        points = [(name, value, 0) for name, value in values.items() if isinstance(value, int | float)]
        points += [
            (f"epoch/{name}", value, step)
            for name, curve in curves.items()
            for step, value in enumerate(curve, 1)
        ]
        self._client.log_batch(
            run,
            [Metric(name, value, time, step) for name, value, step in points if math.isfinite(value)],
            [
                Param(re.sub(r"[^\w./-]", "_", name), str(value)[:6000])
                for name, value in parameters.items()
                if value is not None
            ],
            [RunTag(name, str(value)[:5000]) for name, value in tags.items()],
        )

    def log_report(self) -> None:
        """As the one run of an experiment of its own, so that the study's experiment has a run per cell."""
        experiment, _ = self._experiment_named(title := f"{self._manifest.name} report")
        earlier = self._runs_of(experiment, entry := self._journal.stem)
        run = (
            earlier[0]
            if earlier
            else self._client.create_run(experiment, tags={_ENTRY: entry}, run_name="report").info.run_id
        )
        self._client.set_terminated(run)
        if not served():
            # What an earlier report showed, such as pictures, must not outlive it.
            shutil.rmtree(self._artifacts(title) / run, ignore_errors=True)
        for name in ("report.html", "results.csv"):
            self._client.log_artifact(run, str(self._folder.path / name))
        if (self._folder.path / "report").is_dir():
            self._client.log_artifacts(run, str(self._folder.path / "report"), "report")

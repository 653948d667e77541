"""The study folder. docs/results.md describes its files."""

import json
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal
from urllib.parse import quote

import numpy as np
from filelock import FileLock, Timeout

from ..imagesets.atomic import PARTIAL, atomic
from ..imagesets.options import InputError

FORMAT = 1
Status = Literal["finished", "skipped", "failed"]


@dataclass
class Record:
    """How one cell ended."""

    key: str
    axes: dict[str, Any]
    status: Status
    started: float
    ended: float
    reason: str = ""
    traceback: str = ""
    values: dict[str, Any] = field(default_factory=dict)
    """The columns that a blind study may show."""
    test: dict[str, float] = field(default_factory=dict)
    curves: dict[str, list[float]] = field(default_factory=dict)
    parameters: dict[str, Any] = field(default_factory=dict)
    environment: dict[str, str] = field(default_factory=dict)
    """Versions, hardware and the data's fingerprint."""
    search: list[dict[str, Any]] = field(default_factory=list)
    model: dict[str, Any] = field(default_factory=dict)
    """The model's card, so that kept weights can be exported without the data."""

    def row(self, blind: bool) -> dict[str, Any]:
        head = {**self.axes, "key": self.key, "status": self.status, "reason": self.reason}
        return head | ({} if blind else self.test) | self.values


@dataclass
class Manifest:
    """The latest launch: which cells the study has now. Records of other cells stay, and are not reported."""

    name: str
    text: str
    path: str
    blind: bool
    axes: list[str]
    cells: list[str]
    compute: dict[str, Any]
    versions: dict[str, str]
    datasets: dict[str, Any]
    report: dict[str, Any]
    objective: str | None = None
    format: int = FORMAT


class Folder:
    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser().absolute()
        self.stages = self.path / "stages"
        self.database = self.path / "mlflow.db"
        self.searches = self.path / "optuna.db"
        self._manifest = self.path / "study.json"

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """For one launch at a time. The lock goes with its process, so a kill leaves none behind."""
        foreign = [
            name
            for name in ("results.csv", "report.html", "report", "stages", "cells")
            if (self.path / name).exists()
        ]
        if foreign and not self.exists():
            raise InputError(
                f"{self.path} holds {foreign[0]} and is not a study folder. Choose another with --out."
            )
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock = FileLock(self.path / ".lock").acquire(timeout=0)
        except Timeout:
            raise InputError(
                f"another launch is running in {self.path}. Wait for it, or use another --out."
            ) from None
        except OSError as error:
            raise InputError(f"cannot write to {self.path}: {error.strerror}") from error
        with lock:
            for pattern in ("", "cells/", "stages/*/", "weights/", "splits/*/"):
                for left_by_a_kill in self.path.glob(f"{pattern}.*{PARTIAL}*"):
                    if left_by_a_kill.is_dir():
                        shutil.rmtree(left_by_a_kill)
                    else:
                        left_by_a_kill.unlink(missing_ok=True)
            yield

    def exists(self) -> bool:
        return self._manifest.exists()

    def manifest(self) -> Manifest:
        if not self.exists():
            raise InputError(f"{self.path} is not a study folder: it has no {self._manifest.name}")
        data = json.loads(self._manifest.read_bytes())
        if data.get("format") != FORMAT:
            raise InputError(
                f"{self.path} has format {data.get('format')}, and this skewgrid reads {FORMAT}. Upgrade it."
            )
        return Manifest(**data)

    def write_manifest(self, manifest: Manifest) -> None:
        _write_json(self._manifest, manifest)

    def record(self, key: str) -> Record | None:
        try:
            return Record(**json.loads(self._cell(key, "json").read_bytes()))
        except FileNotFoundError:
            return None

    def arrays(self, key: str, kind: str = "predictions") -> Mapping[str, np.ndarray] | None:
        path = self._cell(key, f"{kind}.npz")
        if not path.exists():
            return None
        with np.load(path) as saved:
            return dict(saved)

    def write_record(self, record: Record, arrays: Mapping[str, Mapping[str, Any]]) -> None:
        """The record comes last, so that a cell is whole once it exists."""
        for kind, named in arrays.items():
            with atomic(self._cell(record.key, f"{kind}.npz")) as partial, partial.open("wb") as file:
                np.savez(file, **named)
        _write_json(self._cell(record.key, "json"), record)

    def best_weights(self, place: str) -> Path:
        return self.path / "weights" / f"{place}.safetensors"

    def _cell(self, key: str, suffix: str) -> Path:
        return self.path / "cells" / f"{key}.{suffix}"


def sqlite_url(path: Path) -> str:
    """SQLAlchemy decodes this part of a URL, so a folder may have `?` or `%` in its name."""
    return f"sqlite:///{quote(str(path))}"


def _write_json(path: Path, value: Record | Manifest) -> None:
    with atomic(path) as partial:
        partial.write_text(json.dumps(vars(value)))
